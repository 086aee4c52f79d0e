//! Layers, with PyTorch's weight names and layouts. Each has a bias if the file does.
//!
//! ```
//! # use ggshape::{array, prelude::*};
//! model! {
//!     Up: [1, 1, 1, 1] -> [1, 1, 2, 2] { up: ConvTranspose2d<1, 1, Win<2, 2>>, norm: BatchNorm<1> }
//! }
//!
//! let weights = Checkpoint::from_tensors([
//!     ("up.weight", &[1, 1, 2, 2][..], &[1.0, 2.0, 3.0, 4.0][..]),
//!     ("norm.running_mean", &[1], &[2.0]),
//!     ("norm.running_var", &[1], &[4.0]),
//! ])?;
//! let y = Blueprint::<Up>::new(weights, Options::new())?.load()?.runner().run(&array![[[[2.0]]]])?;
//! assert!(y.is_close(&array![[[[0.0, 1.0], [2.0, 3.0]]]], 1e-4));
//! # Ok::<(), ggshape::Error>(())
//! ```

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
