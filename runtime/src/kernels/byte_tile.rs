//! A tile of a product with quantised weights.

use super::{
    CACHE_LINE, Level,
    band::Tile,
    byte_dot::ByteDot,
    byte_formats::{Format, Record, with_format},
    level::ByteVectorised,
    quantise::{BLOCK, Block},
    with_tile_height,
};
use crate::WeightType;
use rten_simd::ops::{BitOps, NumOps, ToFloat};
use std::{
    marker::PhantomData,
    sync::atomic::{Ordering, compiler_fence},
};

/// # Safety
/// The tile's operands must be readable, and its result its own.
pub unsafe fn multiply(level: Level, kind: WeightType, tile: &Tile) {
    with_format!(F = kind => level.run_on_bytes(&Multiply::<F>(PhantomData), tile));
}

struct Multiply<F>(PhantomData<F>);

impl<F: Format> ByteVectorised<&Tile> for Multiply<F> {
    #[inline(always)]
    fn run_with<I: ByteDot>(&self, isa: I, tile: &Tile) {
        let lanes = isa.f32().len();
        // As many rows as the registers hold.
        let most = if lanes == 16 { 6 } else { 3 };
        for panel in 0..tile.panels {
            for top in (0..tile.rows).step_by(most) {
                let rows = most.min(tile.rows - top);
                let part = tile.part(top..top + rows, panel, 2 * lanes);
                // SAFETY: `multiply` alone calls this.
                with_tile_height!(ROWS = rows.max(1) => unsafe { sum::<I, F, ROWS>(isa, part) });
            }
        }
    }
}

/// # Safety
/// As for [`multiply`].
#[inline(always)]
unsafe fn sum<I: ByteDot, F: Format, const ROWS: usize>(isa: I, tile: Tile) {
    let (floats, ints, lanes) = (isa.f32(), isa.i32(), isa.f32().len());
    let (record_bytes, words) = (2 * lanes * F::BYTES, BLOCK / 4 / F::SCALES);
    let (mut ahead, pace) = (tile.ahead, tile.pace / F::GROUPS);
    let result = |r: usize, v: usize| tile.result.wrapping_add(r * tile.result_stride + v * lanes);
    let mut totals = [[floats.zero(); 2]; ROWS];
    for r in 0..ROWS {
        for v in 0..2 {
            floats.prefetch(result(r, v));
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        for step in 0..tile.blocks * F::GROUPS {
            let (block, group) = (step / F::GROUPS, step % F::GROUPS);
            let start = tile.panel.add(block * record_bytes);
            let halves = [Record::new(isa, start, 0), Record::new(isa, start, 1)];
            let of_row = |r: usize| &*tile.left.add(r * tile.left_stride).cast::<Block>().add(step);
            if ROWS == 1 {
                for line in (0..record_bytes / F::GROUPS).step_by(CACHE_LINE) {
                    isa.u8().prefetch(ahead.wrapping_add(line));
                }
            } else {
                let mut line = 0;
                while line < pace {
                    isa.u8().prefetch(ahead.wrapping_add(line));
                    compiler_fence(Ordering::SeqCst);
                    line += CACHE_LINE;
                }
            }
            ahead = ahead.wrapping_add(pace);

            for part in 0..F::SCALES {
                let mut sums = [[ints.zero(); 2]; ROWS];
                for r in (0..ROWS).filter(|_| !F::HAS_FLOOR) {
                    sums[r] = [ints.splat(of_row(r).sums[part]); 2];
                }
                for word in part * words..(part + 1) * words {
                    // Otherwise the compiler loads far ahead, and has no registers left for the sums.
                    compiler_fence(Ordering::SeqCst);
                    let weights =
                        [F::word(halves[0], group, word), F::word(halves[1], group, word)];
                    for r in 0..ROWS {
                        let four = ints.splat(of_row(r).words[word]);
                        for v in 0..2 {
                            sums[r][v] = isa.add_products(F::SPAN, sums[r][v], weights[v], four);
                        }
                    }
                }
                compiler_fence(Ordering::SeqCst);
                let index = group * F::SCALES + part;
                let scales = [F::scale(halves[0], index), F::scale(halves[1], index)];
                for r in 0..ROWS {
                    for v in 0..2 {
                        let scale = floats.mul(scales[v], floats.splat(of_row(r).scale));
                        let sum = ints.to_float(isa.totals(F::SPAN, sums[r][v]));
                        totals[r][v] = floats.mul_add(sum, scale, totals[r][v]);
                    }
                }
            }
            if F::HAS_FLOOR {
                let floors = [F::floor(halves[0], group), F::floor(halves[1], group)];
                for r in 0..ROWS {
                    let sum = floats.splat(f32::from_bits(of_row(r).sums[0] as u32));
                    for v in 0..2 {
                        totals[r][v] = floats.mul_add(floors[v], sum, totals[r][v]);
                    }
                }
            }
        }
        for r in 0..ROWS {
            for v in 0..2 {
                floats.store_ptr(totals[r][v], result(r, v));
            }
        }
    }
}
