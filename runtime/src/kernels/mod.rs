//! CPU kernels in Rust. Each is written once over `rten-simd`'s vectors, and runs at the widest
//! instruction set that the CPU has, whatever the build's target.
//!
//! Everything that a kernel calls is `#[inline(always)]`: a function that is not inlined is compiled
//! without the instruction set, and is many times slower.

mod activation;
mod attention;
mod byte_dot;
mod chain;
mod conv;
mod copy;
mod float_matmul;
mod gemm;
mod kv_cache;
mod level;
mod panel_matmul;
mod panels;
mod pool;
mod rope;
mod tiles;
mod user;

pub use activation::Activation;
pub use attention::{Attention, Bias, MergeAttention};
pub use chain::{Chain, Norm, Step};
pub use conv::Conv;
pub use copy::StridedCopy;
pub use float_matmul::FloatMatMul;
pub use kv_cache::{Store, TiledCache};
pub use level::Level;
pub use panel_matmul::{PanelMatMul, QuantiseRows};
pub use panels::{PanelLookup, Panels};
pub use pool::Pooling;
pub use rope::{Rotate, RotationTable};
pub use user::UserOp;

use crate::ggml::Worker;
use rten_simd::ops::BitOps;
use std::ops::Range;

/// The first vector of a slice, with zeros past its end.
#[inline(always)]
fn load<F: BitOps<f32>>(floats: F, values: &[f32]) -> F::Simd {
    if values.len() >= floats.len() { floats.load(values) } else { floats.load_pad(values).0 }
}

/// Stores as much of a vector as the slice has room for.
#[inline(always)]
fn store<F: BitOps<f32>>(floats: F, vector: F::Simd, values: &mut [f32]) {
    if values.len() >= floats.len() {
        floats.store(vector, values);
    } else {
        // SAFETY: the mask covers only the slice.
        unsafe {
            floats.store_ptr_mask(vector, values.as_mut_ptr(), floats.first_n_mask(values.len()))
        };
    }
}

/// A worker's share of a product, as runs of tokens against panels of weights.
///
/// The tokens of a run stay in the cache while the panels pass. With many tokens, a worker keeps to
/// its own, which are also the ones that it wrote.
#[inline(always)]
fn product_jobs(
    worker: Worker,
    tokens: usize,
    panels: usize,
) -> impl Iterator<Item = (Range<usize>, usize)> {
    const MOST_TOKENS: usize = 96;
    /// A multiple of every kernel's tile.
    const TILE: usize = 6;
    let runs = tokens.div_ceil(MOST_TOKENS);
    let tiles = tokens.div_ceil(TILE);
    worker.share(runs * panels).map(move |job| {
        let [start, end] = [0, 1].map(|next| tiles * (job / panels + next) / runs * TILE);
        (start..end.min(tokens), job % panels)
    })
}

/// Expands to `$body` with the constant `$name` equal to `$count`, which is from 1 to 6.
macro_rules! with_tile_height {
    ($name:ident = $count:expr => $body:expr) => {
        match $count {
            1 => {
                const $name: usize = 1;
                $body
            }
            2 => {
                const $name: usize = 2;
                $body
            }
            3 => {
                const $name: usize = 3;
                $body
            }
            4 => {
                const $name: usize = 4;
                $body
            }
            5 => {
                const $name: usize = 5;
                $body
            }
            _ => {
                const $name: usize = 6;
                $body
            }
        }
    };
}
use with_tile_height;
