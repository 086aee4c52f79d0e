//! Ready-made models, written against `ggshape`'s public API, and what it takes to use them.
//!
//! ```no_run
//! use ggshape::prelude::*;
//! use ggshape_models::{Decoder, Generation, Sampling, Tokenizer};
//!
//! let checkpoint = ggshape_models::open("SmolLM2-135M-Instruct-Q8_0.gguf")?;
//! let tokenizer = Tokenizer::of(&checkpoint)?;
//! let mut runner = Blueprint::<Decoder>::new(checkpoint, Options::new())?.load()?.runner();
//!
//! let prompt = tokenizer.encode("Once upon a time")?;
//! for piece in Generation::new(&mut runner, &tokenizer, &prompt, Sampling::GREEDY)?.take(64) {
//!     print!("{}", piece?.text);
//! }
//! # Ok::<(), ggshape_models::Error>(())
//! ```
#![forbid(unsafe_code)]

mod bert;
mod chat;
mod convert;
mod decoder;
pub mod dims;
mod embedding;
mod error;
mod generation;
mod gpt2;
#[cfg(feature = "hub")]
mod hub;
mod inspect;
mod llama;
mod plan;
mod rotary;
mod sampling;
mod scaffold;
mod source;
mod tokenizer;
pub mod vision;
mod whole_file;
mod windows;

pub use bert::Bert;
pub use chat::{Chat, ChatTemplate, Message, Reply};
pub use convert::Conversion;
pub use decoder::Decoder;
pub use embedding::Embedder;
pub use error::{Error, Result};
pub use generation::{Generation, LanguageModel, Piece, feed};
pub use gpt2::Gpt2;
pub use inspect::{Inspection, printable};
pub use llama::Llama;
pub use plan::Workload;
pub use sampling::{Sampler, Sampling};
pub use scaffold::scaffold;
pub use source::{open, open_with_progress};
pub use tokenizer::Tokenizer;
