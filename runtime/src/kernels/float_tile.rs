//! A tile of a product with f32, f16 or bf16 weights. Activations and sums stay f32, where ggml would
//! round activations to the weights' type.

use super::{CACHE_LINE, Level, band::Tile, level::Vectorised, with_tile_height};
use crate::WeightType;
use bytemuck::Pod;
use half::{bf16, f16};
use rten_simd::{
    Isa, Simd,
    ops::{BitOps, Extend, IntOps, NumOps},
};
use std::marker::PhantomData;

/// # Safety
/// The tile's operands must be readable, and its result its own.
pub unsafe fn multiply(level: Level, kind: WeightType, tile: &Tile) {
    match kind {
        WeightType::F16 => level.run(&Multiply::<f16>(PhantomData), tile),
        WeightType::BF16 => level.run(&Multiply::<bf16>(PhantomData), tile),
        _ => level.run(&Multiply::<f32>(PhantomData), tile),
    }
}

struct Multiply<W>(PhantomData<W>);

impl<W: Float> Vectorised<&Tile> for Multiply<W> {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, tile: &Tile) {
        let lanes = isa.f32().len();
        // SAFETY: `multiply` alone calls this. AVX2 has half as many registers as the others.
        unsafe {
            if tile.panels == 2 && lanes != 8 {
                return with_tile_height!(ROWS = tile.rows => sum::<I, W, ROWS, 2>(isa, *tile));
            }
            for panel in 0..tile.panels {
                let part = tile.part(0..tile.rows, panel, 2 * lanes);
                with_tile_height!(ROWS = tile.rows => sum::<I, W, ROWS, 1>(isa, part));
            }
        }
    }
}

/// # Safety
/// As for [`multiply`].
#[inline(always)]
unsafe fn sum<I: Isa, W: Float, const ROWS: usize, const PANELS: usize>(isa: I, tile: Tile) {
    let (floats, lanes) = (isa.f32(), isa.f32().len());
    let record = 2 * lanes * size_of::<W>();
    let (lines, mut ahead) = (record.div_ceil(CACHE_LINE), tile.ahead);
    let result = |r: usize, p: usize, v: usize| {
        tile.result.wrapping_add(r * tile.result_stride + (2 * p + v) * lanes)
    };
    let mut sums = [[[floats.zero(); 2]; PANELS]; ROWS];
    // SAFETY: the caller's promise.
    unsafe {
        for r in 0..ROWS {
            for p in 0..PANELS {
                for v in 0..2 {
                    floats.prefetch(result(r, p, v));
                }
            }
        }
        for column in 0..tile.blocks {
            let mut weights = [[floats.zero(); 2]; PANELS];
            for p in 0..PANELS {
                let at = tile.panel.add(p * tile.panel_stride + column * record);
                weights[p] = W::load_pair(isa, at.cast());
                for line in 0..lines {
                    let offset = p * tile.panel_stride + line * (tile.pace / lines);
                    isa.u8().prefetch(ahead.wrapping_add(offset));
                }
            }
            ahead = ahead.wrapping_add(tile.pace);
            for r in 0..ROWS {
                let x =
                    floats.splat(*tile.left.add(r * tile.left_stride).cast::<f32>().add(column));
                for p in 0..PANELS {
                    for v in 0..2 {
                        sums[r][p][v] = floats.mul_add(x, weights[p][v], sums[r][p][v]);
                    }
                }
            }
        }
        for r in (0..ROWS).filter(|_| tile.continues) {
            for p in 0..PANELS {
                for v in 0..2 {
                    sums[r][p][v] = floats.add(sums[r][p][v], floats.load_ptr(result(r, p, v)));
                }
            }
        }
        for r in 0..ROWS {
            for p in 0..PANELS {
                for v in 0..2 {
                    floats.store_ptr(sums[r][p][v], result(r, p, v));
                }
            }
        }
    }
}

/// A type that float weights are stored in.
pub trait Float: Pod + Into<f32> {
    /// # Safety
    /// `from` points to two f32 vectors' worth of weights.
    unsafe fn load_pair<I: Isa>(isa: I, from: *const Self) -> [I::F32; 2];
}

impl Float for f32 {
    #[inline(always)]
    unsafe fn load_pair<I: Isa>(isa: I, from: *const Self) -> [I::F32; 2] {
        let floats = isa.f32();
        // SAFETY: the caller's promise.
        unsafe { [floats.load_ptr(from), floats.load_ptr(from.add(floats.len()))] }
    }
}

impl Float for f16 {
    #[inline(always)]
    unsafe fn load_pair<I: Isa>(isa: I, from: *const Self) -> [I::F32; 2] {
        // SAFETY: the caller's promise.
        let both = unsafe { isa.f16().load_ptr(from.cast()) };
        [isa.f16().extend_low(both), isa.f16().extend_high(both)]
    }
}

impl Float for bf16 {
    /// A bf16 is the upper half of its f32.
    #[inline(always)]
    unsafe fn load_pair<I: Isa>(isa: I, from: *const Self) -> [I::F32; 2] {
        let (shorts, ints) = (isa.i16(), isa.i32());
        // SAFETY: the caller's promise.
        let both = unsafe { shorts.load_ptr(from.cast()) };
        [
            ints.shift_left::<16>(shorts.extend_low(both)).reinterpret_cast(),
            ints.shift_left::<16>(shorts.extend_high(both)).reinterpret_cast(),
        ]
    }
}
