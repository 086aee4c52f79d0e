//! Multiplies a run of rows by one or two panels, a tile at a time. Every product goes through here.

use super::{Panels, TILE, byte_tile, float_tile, quantise::BLOCK, quantise::Block};
use std::ops::Range;

/// The most columns of a result that a band has.
pub const WIDEST: usize = 64;

/// Rows of activations, and the panels that they are multiplied by.
pub struct Band<'a> {
    /// Floats or, for quantised panels, blocks.
    pub left: &'a [u8],
    pub left_stride: usize,
    pub rows: usize,
    /// From the start of the first panel.
    pub panels: &'a [u8],
    pub panel_stride: usize,
    /// The panels of the band that follows, which are fetched meanwhile.
    pub next: *const u8,
    pub result: *mut f32,
    pub result_stride: usize,
    /// Of the result. With more than one panel's rows, there are two panels.
    pub columns: usize,
}

/// The part of a band whose sums fit the registers. Strides of `u8` pointers are in bytes.
#[derive(Clone, Copy)]
pub struct Tile {
    pub left: *const u8,
    pub left_stride: usize,
    pub rows: usize,
    pub panel: *const u8,
    pub panel_stride: usize,
    pub panels: usize,
    pub blocks: usize,
    /// What to fetch for each panel, and how many bytes of it with each block.
    pub ahead: *const u8,
    pub pace: usize,
    /// It has room for whole panels.
    pub result: *mut f32,
    pub result_stride: usize,
    /// Whether the sums are added to what the result holds.
    pub continues: bool,
}

impl Tile {
    /// Some of its rows, against one of its panels of this height.
    #[inline(always)]
    pub fn part(self, rows: Range<usize>, panel: usize, height: usize) -> Self {
        Self {
            left: self.left.wrapping_add(rows.start * self.left_stride),
            rows: rows.len(),
            panel: self.panel.wrapping_add(panel * self.panel_stride),
            panels: 1,
            ahead: self.ahead.wrapping_add(panel * self.panel_stride),
            result: self.result.wrapping_add(rows.start * self.result_stride + panel * height),
            ..self
        }
    }
}

impl Panels {
    /// The bytes of one row of the activations that these panels take.
    pub fn left_bytes(self) -> usize {
        if self.is_quantised() {
            self.columns / BLOCK * size_of::<Block>()
        } else {
            self.columns * 4
        }
    }

    /// Fills a band's result, and calls `done` with each run of rows that is complete.
    ///
    /// # Safety
    /// The result must be writable, and nothing else may use it.
    pub(super) unsafe fn multiply(self, band: Band, mut done: impl FnMut(Range<usize>)) {
        /// Floats of the summed axis that add up apart. That keeps rounding errors small, and the panels in
        /// the cache while the tiles pass.
        const SLICE: usize = 128;
        /// With one tile no weight is read twice, so the band fetches for itself, this far ahead.
        const LEAD: usize = 2048;
        let Band { left_stride, panel_stride, result_stride, columns, .. } = band;
        let (panels, tiles) = (1 + usize::from(columns > self.height()), band.rows.div_ceil(TILE));
        assert!(columns <= 2 * self.height() && band.left.as_ptr().cast::<f32>().is_aligned());
        assert!((band.rows - 1) * left_stride + self.left_bytes() <= band.left.len());
        assert!((panels - 1) * panel_stride + self.panel_bytes() <= band.panels.len());

        let slices = if self.is_quantised() { 1 } else { self.blocks.div_ceil(SLICE) };
        let record = self.height() * self.block_bytes;
        // For one token and small weights, even the divisions count.
        let (height, taller, pace) = match tiles {
            1 => (band.rows, 0, record),
            _ => (band.rows / tiles, band.rows % tiles, record.div_ceil(tiles)),
        };
        for slice in 0..slices {
            let is_last = slice + 1 == slices;
            let blocks = slice * SLICE..if is_last { self.blocks } else { (slice + 1) * SLICE };
            let panel = band.panels[blocks.start * record..].as_ptr();
            let mut tile = Tile {
                left: band.left[blocks.start * 4..].as_ptr(),
                left_stride,
                rows: 0,
                panel,
                panel_stride,
                panels,
                blocks: blocks.len(),
                ahead: match (tiles, is_last) {
                    (1, _) => panel.wrapping_add(LEAD + record),
                    (_, true) => band.next,
                    (_, false) => band.panels[blocks.end * record..].as_ptr(),
                },
                pace,
                result: band.result,
                result_stride,
                continues: slice > 0,
            };
            let mut top = 0;
            for index in 0..tiles {
                tile.rows = height + usize::from(index < taller);
                // SAFETY: the assertions cover the operands, and the caller the result.
                unsafe {
                    match columns == panels * self.height() {
                        true => self.multiply_tile(&tile),
                        false => self.multiply_ragged_tile(&tile, columns),
                    }
                }
                if is_last {
                    done(top..top + tile.rows);
                }
                top += tile.rows;
                tile.left = tile.left.wrapping_add(tile.rows * left_stride);
                tile.result = tile.result.wrapping_add(tile.rows * result_stride);
                tile.ahead = tile.ahead.wrapping_add(pace * tile.blocks);
            }
        }
    }

    /// # Safety
    /// The tile's operands must be readable, and its result its own.
    unsafe fn multiply_tile(self, tile: &Tile) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.is_quantised() {
                true => byte_tile::multiply(self.level, self.kind, tile),
                false => float_tile::multiply(self.level, self.kind, tile),
            }
        }
    }

    /// # Safety
    /// As above, but the result needs only this many columns.
    unsafe fn multiply_ragged_tile(self, tile: &Tile, columns: usize) {
        let mut whole = std::mem::MaybeUninit::<[[f32; WIDEST]; TILE]>::uninit();
        let result = whole.as_mut_ptr().cast::<f32>();
        let rows = (0..tile.rows).map(|row| {
            (result.wrapping_add(row * WIDEST), tile.result.wrapping_add(row * tile.result_stride))
        });
        // SAFETY: the caller's promise. A tile reads its result only if it continues.
        unsafe {
            for (wide, narrow) in rows.clone().filter(|_| tile.continues) {
                wide.write_bytes(0, WIDEST);
                wide.copy_from_nonoverlapping(narrow, columns);
            }
            self.multiply_tile(&Tile { result, result_stride: WIDEST, ..*tile });
            rows.for_each(|(wide, narrow)| narrow.copy_from_nonoverlapping(wide, columns));
        }
    }
}
