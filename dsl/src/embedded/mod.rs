//! Weights inside the binary, and the check that the compiler makes of them.

mod fit;
mod header;
mod outline;
mod place;
mod text;

pub use fit::misfit;
pub use header::{Entry, Header};
pub use outline::{Field, NoModule, Outline, OutlineOf};

use crate::{Blueprint, Checkpoint, Model, Module, Options, Result};
use std::marker::PhantomData;

/// A weight file for `M` that [`include_weights!`](crate::include_weights) has put in the binary.
pub struct Embedded<M> {
    name: &'static str,
    bytes: &'static [u8],
    config: Option<&'static str>,
    model: PhantomData<fn() -> M>,
}

impl<M: Module> Embedded<M> {
    #[doc(hidden)]
    pub const fn new(
        name: &'static str,
        bytes: &'static [u8],
        config: Option<&'static str>,
    ) -> Self {
        Self { name, bytes, config, model: PhantomData }
    }

    /// Loads the model with the default [`Options`].
    pub fn load(&self) -> Result<Model<M>> {
        self.blueprint(Options::new())?.load()
    }

    /// The step before loading, which takes options and measures memory.
    pub fn blueprint(&self, options: Options) -> Result<Blueprint<M>> {
        Blueprint::new(self.checkpoint()?, options)
    }

    /// The whole file.
    pub fn bytes(&self) -> &'static [u8] {
        self.bytes
    }

    /// The file's header and config. A GGUF file's tokenizer is read from this.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let checkpoint = Checkpoint::from_named_bytes(self.name, self.bytes)?;
        match self.config {
            Some(json) => checkpoint.with_config(json),
            None => Ok(checkpoint),
        }
    }
}

/// A file's bytes, `LEAD` bytes after the start of a cache line.
#[repr(C, align(64))]
pub struct Aligned<const LEAD: usize, const LEN: usize>(pub [u8; LEAD], pub [u8; LEN]);
