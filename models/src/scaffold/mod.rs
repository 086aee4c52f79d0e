//! Turns a checkpoint's header into the Rust that loads it.

mod identifiers;
mod layers;
mod sizes;
mod source;
mod tree;

use crate::{Error, Result};
use ggshape::Checkpoint;

/// Rust source that loads a checkpoint as the module `Net`, with all but `forward`.
///
/// Numbered blocks that are alike fold into a `Repeat`, and sizes that the config explains get names.
/// A header has shapes and no code, so the kinds of layer are guesses, and every convolution has a
/// stride of 1 and no padding. Names from the file appear only in string literals, or as
/// identifiers of ASCII letters, digits and underscores.
pub fn scaffold(checkpoint: &Checkpoint) -> Result<String> {
    let refuse = |problem| Error::Scaffold { model: checkpoint.name().into(), problem };
    Ok(source::write(checkpoint, &tree::read(checkpoint).map_err(refuse)?))
}
