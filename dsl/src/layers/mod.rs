//! Layers, with PyTorch's weight names and layouts.

mod attention;
mod basic;
mod conv;

pub use attention::{KvCache, RopeBase};
pub use basic::{Embedding, Linear, NormEps, RmsNorm};
pub use conv::Conv2d;
