//! Multiplies many rows of floats by a small panel that a kernel has laid out on its stack.
#![allow(clippy::needless_range_loop, reason = "indexed tiles unroll into registers")]

use super::{load, store, tiles::Product};
use crate::ggml::Shared;
use rten_simd::{
    Isa,
    ops::{BitOps, NumOps},
};
use std::ops::Range;

/// A panel's columns, and its most rows.
pub const WIDTH: usize = 64;
const DEPTH: usize = 288;
/// Rows of the result in a tile.
pub const TILE: usize = 6;

#[repr(align(64))]
pub struct Panel(pub [[f32; WIDTH]; DEPTH]);

/// Even slices of the axis that is summed over, each of which fits a panel.
#[inline(always)]
pub fn slices(depth: usize) -> impl Iterator<Item = Range<usize>> {
    let len = depth.div_ceil(depth.div_ceil(DEPTH)).next_multiple_of(32);
    (0..depth).step_by(len).map(move |from| from..depth.min(from + len))
}

/// The `index`th of `count` even runs of `0..len`, which start at multiples of `unit`.
#[inline(always)]
pub fn run(len: usize, unit: usize, index: usize, count: usize) -> Range<usize> {
    let start = |index: usize| len.min(len.div_ceil(unit) * index / count * unit);
    start(index)..start(index + 1)
}

/// A rectangle of a row-major result.
pub struct Block<'a> {
    pub matrix: Shared<'a, f32>,
    pub stride: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Panel {
    pub const ZEROS: Self = Self([[0.0; WIDTH]; DEPTH]);

    /// Adds to a block one slice of each row of `left`, which are `depth` long, times this panel. The
    /// first slice replaces what is there.
    ///
    /// # Safety
    /// Nothing else may use the block.
    #[inline(always)]
    pub unsafe fn multiply<I: Isa>(
        &self,
        isa: I,
        left: &[f32],
        depth: usize,
        slice: Range<usize>,
        block: &Block,
    ) {
        let (lanes, width, height) = (isa.f32().len(), block.columns.len(), block.rows.len());
        for top in (0..height).step_by(TILE) {
            // Past the last row, it is multiplied again and the result dropped.
            let mut rows = [left; TILE];
            for r in 0..TILE {
                rows[r] = &left[(top + r).min(height - 1) * depth..][slice.clone()];
                // The hardware does not foresee a jump to the next rows.
                for line in (0..slice.len().min(64)).step_by(16) {
                    isa.f32().prefetch(rows[r].as_ptr().wrapping_add(TILE * depth + line));
                }
            }
            let mut column = 0;
            while column < width {
                let product =
                    Product { left: rows, right: &self.0.as_flattened()[column..], stride: WIDTH };
                let (corner, is_new) = ([top, column], slice.start == 0);
                // SAFETY: the caller's promise. AVX2 has half as many registers as the others.
                column += unsafe {
                    match (width - column).div_ceil(lanes).min(if lanes == 8 { 2 } else { 4 }) {
                        1 => block.add::<I, 1>(isa, corner, is_new, product),
                        2 => block.add::<I, 2>(isa, corner, is_new, product),
                        3 => block.add::<I, 3>(isa, corner, is_new, product),
                        _ => block.add::<I, 4>(isa, corner, is_new, product),
                    }
                };
            }
        }
    }
}

impl Block<'_> {
    /// Adds the product's first `V` vectors of columns. Returns how many columns that is.
    ///
    /// # Safety
    /// Nothing else may use the block.
    #[inline(always)]
    unsafe fn add<I: Isa, const V: usize>(
        &self,
        isa: I,
        [top, left]: [usize; 2],
        is_new: bool,
        product: Product<TILE>,
    ) -> usize {
        let (floats, lanes) = (isa.f32(), isa.f32().len());
        let (rows, start) = (
            self.rows.len() - top,
            (self.rows.start + top) * self.stride + self.columns.start + left,
        );
        for r in 0..TILE {
            for line in (0..V * lanes).step_by(16) {
                floats.prefetch(self.matrix.address(start + r * self.stride + line));
            }
        }
        let sums = product.add_to::<I, V>(isa, [[floats.zero(); V]; TILE]);
        for r in (0..TILE).filter(|&r| r < rows) {
            // SAFETY: the caller's promise.
            let row =
                unsafe { self.matrix.part(start + r * self.stride, self.columns.len() - left) };
            for v in 0..V {
                let results = &mut row[v * lanes..];
                store(
                    floats,
                    if is_new { sums[r][v] } else { floats.add(sums[r][v], load(floats, results)) },
                    results,
                );
            }
        }
        V * lanes
    }
}
