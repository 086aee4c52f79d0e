//! CPU kernels in Rust. Each is written once over `rten-simd`'s vectors, and runs at the widest
//! instruction set that the CPU has, whatever the build's target.
//!
//! Everything that vectorised code calls is `#[inline(always)]`: a function that is not inlined is
//! compiled without the instruction set, and is many times slower.
#![allow(clippy::needless_range_loop, reason = "indexed tiles unroll into registers")]

mod activation;
mod attention;
mod attention_tile;
mod band;
mod byte_dot;
mod byte_formats;
mod byte_tile;
mod chain;
mod copy;
mod dot_matmul;
mod float_tile;
mod jobs;
mod kv_cache;
mod level;
mod norm;
mod panels;
mod patches;
mod product;
mod quantise;
mod rope;
mod slide;
mod steps;
mod user;
mod winograd;

pub use activation::Activation;
pub use attention::{Attention, Bias};
pub use chain::{Chain, Head, Stretch};
pub use copy::StridedCopy;
pub use dot_matmul::DotMatMul;
pub use kv_cache::{Store, TiledCache};
pub use level::Level;
pub use norm::{ChannelMoments, GroupMoments, Norm, Values};
pub use panels::{Pack, PanelLookup, Panels};
pub use patches::Patches;
pub use product::Product;
pub use quantise::Quantise;
pub use rope::{Rotate, RotationTable};
pub use slide::Slide;
pub use user::UserOp;
pub use winograd::{Winograd, WinogradFilters};

use rten_simd::ops::BitOps;
use std::ops::Range;

/// The most rows in a tile of any kernel.
const TILE: usize = 6;
const CACHE_LINE: usize = 64;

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

/// The `index`th of `count` even runs of `0..len`, which start at multiples of `unit`.
#[inline(always)]
fn run(len: usize, unit: usize, index: usize, count: usize) -> Range<usize> {
    let start = |index: usize| len.min(len.div_ceil(unit) * index / count * unit);
    if count == 1 { 0..len } else { start(index)..start(index + 1) }
}

/// Expands to `$body` with the constant `$name` equal to `$count`, which is from 1 to 6.
macro_rules! with_tile_height {
    ($name:ident = $count:expr => $body:expr) => {
        with_tile_height!($name = $count => $body; 1 2 3 4 5)
    };
    ($name:ident = $count:expr => $body:expr; $($height:literal)*) => {
        match $count {
            $($height => {
                const $name: usize = $height;
                $body
            })*
            _ => {
                const $name: usize = 6;
                $body
            }
        }
    };
}
use with_tile_height;
