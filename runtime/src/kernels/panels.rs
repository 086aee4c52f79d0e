//! Matrices rearranged so that each lane of a vector holds another row.
//!
//! A panel is two vectors' worth of rows. It has one record for each of a row's blocks, which for
//! floats is each column. A record holds the block's first field for every row, then its second, and
//! so on. A field is a 16-bit float or four bytes, so a panel is as large as the rows were.

use super::{Level, level::Vectorised};
use crate::{
    WeightType,
    ggml::{Kernel, Operands, Worker},
};
use ggshape_sys::*;
use rten_simd::{Isa, ops::BitOps};

/// The dimensions of a matrix in panels.
#[derive(Clone, Copy, PartialEq)]
pub struct Panels {
    pub(super) level: Level,
    pub(super) kind: WeightType,
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// Blocks in a row.
    pub(super) blocks: usize,
    pub(super) block_bytes: usize,
}

/// Expands to `$body` with constants for the fields of a type's block: its 16-bit floats at the
/// start, its words, and its 16-bit floats at the end.
macro_rules! with_fields {
    ($names:tt = $kind:expr => $body:expr, else $other:expr) => {
        with_fields!($names = $kind => $body, else $other;
            GGML_TYPE_F32 => (0, 1, 0),
            GGML_TYPE_F16 | GGML_TYPE_BF16 => (1, 0, 0),
            GGML_TYPE_Q4_0 => (1, 4, 0),
            GGML_TYPE_Q4_1 => (2, 4, 0),
            GGML_TYPE_Q5_0 => (1, 5, 0),
            GGML_TYPE_Q5_1 => (2, 5, 0),
            GGML_TYPE_Q8_0 => (1, 8, 0),
            GGML_TYPE_Q4_K => (2, 35, 0),
            GGML_TYPE_Q5_K => (2, 43, 0),
            GGML_TYPE_Q6_K => (0, 52, 1))
    };
    (($a:ident, $b:ident, $c:ident) = $kind:expr => $body:expr, else $other:expr;
        $($id:pat => ($before:expr, $words:expr, $after:expr)),*) => {
        match $kind.0 {
            $($id => {
                const $a: usize = $before;
                const $b: usize = $words;
                const $c: usize = $after;
                $body
            })*
            _ => $other,
        }
    };
}

impl Panels {
    /// With fewer, a panel of floats is mostly padding.
    pub const FEWEST_ROWS: usize = 8;

    /// Nothing, if there is no kernel for this type.
    pub fn new(level: Level, kind: WeightType, [rows, columns]: [usize; 2]) -> Option<Self> {
        let block_bytes = with_fields!((A, B, C) = kind => 2 * (A + C) + 4 * B, else return None);
        assert!(block_bytes == kind.block_bytes());
        let panels =
            Self { level, kind, rows, columns, blocks: columns / kind.block_len(), block_bytes };
        (Level::MULTIPLIES_BYTES || !panels.is_quantised()).then_some(panels)
    }

    pub fn of_floats(level: Level, [rows, columns]: [usize; 2]) -> Self {
        Self { level, kind: WeightType::F32, rows, columns, blocks: columns, block_bytes: 4 }
    }

    pub fn is_quantised(self) -> bool {
        self.blocks != self.columns
    }

    /// The rows in a panel.
    pub fn height(self) -> usize {
        2 * self.level.lanes()
    }

    pub fn bytes(self) -> usize {
        self.count() * self.panel_bytes()
    }

    pub fn count(self) -> usize {
        self.rows.div_ceil(self.height())
    }

    pub(super) fn panel_bytes(self) -> usize {
        self.height() * self.row_bytes()
    }

    fn row_bytes(self) -> usize {
        self.blocks * self.block_bytes
    }

    /// Rearranges rows of ggml's blocks. A last, partial panel is filled with zeros.
    pub fn pack(self, rows: &[u8]) -> Vec<u8> {
        let mut packed = vec![0; rows.len().next_multiple_of(self.panel_bytes())];
        let panels = packed.chunks_exact_mut(self.panel_bytes());
        panels
            .zip(rows.chunks(self.panel_bytes()))
            .for_each(|(panel, rows)| self.fill(panel, rows));
        packed
    }

    fn fill(self, panel: &mut [u8], rows: &[u8]) {
        self.level.run(&self, (panel, rows));
    }

    #[inline(always)]
    fn fill_with<const BEFORE: usize, const WORDS: usize, const AFTER: usize>(
        self,
        height: usize,
        panel: &mut [u8],
        rows: &[u8],
    ) {
        let block_bytes = 2 * (BEFORE + AFTER) + 4 * WORDS;
        assert!(panel.len() == height * self.row_bytes() && rows.len() <= panel.len());
        // A short piece of each row at a time, so that the records fill while they are in the cache.
        let piece = 256usize.div_ceil(block_bytes);
        for first in (0..self.blocks).step_by(piece) {
            for (lane, row) in rows.chunks_exact(self.row_bytes()).enumerate() {
                for block in first..self.blocks.min(first + piece) {
                    for_each_field([BEFORE, WORDS, AFTER], |offset, size| {
                        let from = block * block_bytes + offset;
                        // SAFETY: the field lies in the row, and `height` of them in its record.
                        unsafe {
                            let to = panel.as_mut_ptr().add(from * height + lane * size);
                            to.copy_from_nonoverlapping(row.as_ptr().add(from), size);
                        }
                    });
                }
            }
        }
    }

    fn decode_row(self, matrix: &[u8], row: usize, values: &mut [f32]) {
        /// A whole number of blocks of any type.
        const PIECE: usize = 256;
        let (height, mut words) = (self.height(), [0u32; PIECE]);
        let panel = &matrix[row / height * self.panel_bytes()..][..self.panel_bytes()];
        let (lane, piece_bytes) = (row % height, self.kind.row_bytes(PIECE));
        for (records, values) in panel.chunks(piece_bytes * height).zip(values.chunks_mut(PIECE)) {
            let blocks = &mut bytemuck::cast_slice_mut(&mut words)[..records.len() / height];
            with_fields!((A, B, C) = self.kind => {
                for start in (0..blocks.len()).step_by(self.block_bytes) {
                    for_each_field([A, B, C], |offset, size| {
                        let field = &records[(start + offset) * height + lane * size..][..size];
                        blocks[start + offset..][..size].copy_from_slice(field);
                    });
                }
            }, else ());
            self.kind.decode_into(blocks, values);
        }
    }
}

impl Vectorised<(&mut [u8], &[u8])> for Panels {
    /// It is here for a constant height, which makes constants of the fields' places.
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, (panel, rows): (&mut [u8], &[u8])) {
        let height = 2 * isa.f32().len();
        with_fields!((A, B, C) = self.kind => self.fill_with::<A, B, C>(height, panel, rows), else ());
    }
}

/// Visits each field's offset in its block, and its size.
#[inline(always)]
fn for_each_field([before, words, after]: [usize; 3], mut visit: impl FnMut(usize, usize)) {
    (0..before).for_each(|field| visit(2 * field, 2));
    (0..words).for_each(|field| visit(2 * before + 4 * field, 4));
    (0..after).for_each(|field| visit(2 * (before + field) + 4 * words, 2));
}

/// Puts matrices into panels. Source: one or more matrices.
pub struct Pack(pub Panels);

impl Kernel for Pack {
    fn run(&self, operands: Operands, worker: Worker) {
        let (panels, matrices) = (self.0, operands.input::<u8>(0));
        let (matrix_bytes, bytes) = (panels.rows * panels.row_bytes(), panels.panel_bytes());
        for job in worker.share(matrices.len() / matrix_bytes * panels.count()) {
            let matrix = &matrices[job / panels.count() * matrix_bytes..][..matrix_bytes];
            let rows = &matrix[job % panels.count() * bytes..];
            // SAFETY: this panel is in this worker's share.
            let panel = unsafe { operands.output().part(job * bytes, bytes) };
            if rows.len() < bytes {
                panel.fill(0);
            }
            panels.fill(panel, &rows[..bytes.min(rows.len())]);
        }
    }
}

/// Rows of a matrix in panels, so that a tied embedding needs no second copy.
/// Sources: the matrix and the indices.
pub struct PanelLookup(pub Panels);

impl Kernel for PanelLookup {
    fn run(&self, operands: Operands, worker: Worker) {
        let (indices, width) = (operands.input::<u32>(1), self.0.columns);
        for at in worker.share(indices.len()) {
            // SAFETY: this row of the result is in this worker's share.
            let values = unsafe { operands.output().part(at * width, width) };
            self.0.decode_row(operands.input(0), indices[at] as usize, values);
        }
    }
}
