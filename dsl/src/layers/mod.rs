//! Layers, with PyTorch's weight names and layouts. Each has a bias if the file does.

mod attention;
mod basic;
mod conv;
mod norm;

pub use attention::{KvCache, MultiheadAttention, RopeBase};
pub use basic::{Embedding, Linear};
pub use conv::{Conv1d, Conv2d, ConvTranspose1d, ConvTranspose2d};
pub use norm::{BatchNorm, GroupNorm, LayerNorm, NormEps, RmsNorm};

use crate::{Dim, Param, Shape, Tensor};
use ggshape_runtime::Binary;

/// `x ∘ weight`, where the weight, if there is one, runs along an axis.
#[track_caller]
fn per_channel<S: Shape, D: Dim>(
    x: Tensor<S>,
    function: Binary,
    weight: &Option<Param![D]>,
    axis: usize,
) -> Tensor<S> {
    let Some(weight) = weight else { return x };
    let weight = weight.get().value;
    x.then(|trace, x| trace.binary_along(function, x, trace.node(weight)?, axis))
}
