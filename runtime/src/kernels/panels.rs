//! Q8_0 and Q4_0 matrices, rearranged so that each lane of a vector holds another row.
//!
//! A panel is two vectors' worth of rows. For each block of 32 columns it has one record: the rows'
//! f16 scales, then their first four bytes of values, then their next four, and so on.

use super::Level;
use crate::{
    Shape, WeightType,
    ggml::{Kernel, Operands, Worker},
};
use half::f16;

pub(super) const BLOCK: usize = 32;
const SCALE_BYTES: usize = size_of::<f16>();
const WORD: usize = 4;

/// The dimensions of a matrix in panels.
#[derive(Clone, Copy, PartialEq)]
pub struct Panels {
    pub(super) level: Level,
    pub(super) is_nibbles: bool,
    pub(super) rows: usize,
    /// Blocks in a row.
    pub(super) blocks: usize,
    height: usize,
}

impl Panels {
    /// Nothing, if there is no kernel for this type.
    pub fn new(level: Level, kind: WeightType, shape: Shape) -> Option<Self> {
        let (&[rows, columns], WeightType::Q8_0 | WeightType::Q4_0) = (&*shape, kind) else {
            return None;
        };
        let (is_nibbles, height) = (kind == WeightType::Q4_0, 2 * level.byte_lanes()?);
        Some(Self { level, is_nibbles, rows, blocks: columns / BLOCK, height })
    }

    /// The rows in a panel.
    pub fn height(self) -> usize {
        self.height
    }

    pub fn bytes(self) -> usize {
        self.count() * self.panel_bytes()
    }

    pub(super) fn count(self) -> usize {
        self.rows.div_ceil(self.height)
    }

    pub(super) fn panel_bytes(self) -> usize {
        self.blocks * self.record_bytes()
    }

    fn record_bytes(self) -> usize {
        self.height * self.block_bytes()
    }

    fn block_bytes(self) -> usize {
        SCALE_BYTES + if self.is_nibbles { BLOCK / 2 } else { BLOCK }
    }

    /// Where, in a record, a row has its `word`th four bytes.
    fn word_at(self, lane: usize, word: usize) -> usize {
        self.height * SCALE_BYTES + (word * self.height + lane) * WORD
    }

    /// Rearranges rows of ggml's blocks. A last, partial panel is filled with zeros.
    pub fn pack(self, rows: &[u8]) -> Vec<u8> {
        let mut packed = vec![0; rows.len().next_multiple_of(self.panel_bytes())];
        let panels =
            packed.chunks_exact_mut(self.panel_bytes()).zip(rows.chunks(self.panel_bytes()));
        for (panel, rows) in panels {
            for (lane, row) in rows.chunks_exact(self.blocks * self.block_bytes()).enumerate() {
                let records = panel.chunks_exact_mut(self.record_bytes());
                for (record, block) in records.zip(row.chunks_exact(self.block_bytes())) {
                    let (scale, values) = block.split_at(SCALE_BYTES);
                    record[lane * SCALE_BYTES..][..SCALE_BYTES].copy_from_slice(scale);
                    for (word, bytes) in values.as_chunks::<WORD>().0.iter().enumerate() {
                        record[self.word_at(lane, word)..][..WORD].copy_from_slice(bytes);
                    }
                }
            }
        }
        packed
    }

    fn decode_row(self, matrix: &[u8], row: usize, values: &mut [f32]) {
        let (panel, lane) = (&matrix[row / self.height * self.panel_bytes()..], row % self.height);
        for (record, values) in panel.chunks(self.record_bytes()).zip(values.chunks_mut(BLOCK)) {
            let scale = f16::from_le_bytes(record.as_chunks().0[lane]).to_f32();
            let byte = |index: usize| record[self.word_at(lane, index / WORD) + index % WORD];
            for (index, value) in values.iter_mut().enumerate() {
                let step = match self.is_nibbles {
                    true => (byte(index % 16) >> (index / 16 * 4) & 15) as i8 - 8,
                    false => byte(index) as i8,
                };
                *value = scale * f32::from(step);
            }
        }
    }
}

/// Rows of a matrix in panels, so that a tied embedding needs no second copy.
/// Sources: the matrix and the indices.
pub struct PanelLookup(pub Panels);

impl Kernel for PanelLookup {
    fn run(&self, operands: Operands, worker: Worker) {
        let (indices, width) = (operands.input::<u32>(1), self.0.blocks * BLOCK);
        for at in worker.share(indices.len()) {
            // SAFETY: this row of the result is in this worker's share.
            let values = unsafe { operands.output().part(at * width, width) };
            self.0.decode_row(operands.input(0), indices[at] as usize, values);
        }
    }
}
