//! A KV cache arranged for the attention kernel.
//!
//! Each head's keys are in blocks of [`KEYS`] positions, transposed, so that a lane holds a position
//! and scores need no sums across lanes. Its values are rows, padded to whole vectors.

use super::Level;
use crate::ggml::{Kernel, Operands, Worker};

/// Positions in a block of keys.
pub(super) const KEYS: usize = 64;
/// The attention kernel keeps its running results on the stack.
pub(super) const MAX_HEAD_DIM: usize = 256;

/// The dimensions of a cache.
#[derive(Clone, Copy)]
pub struct TiledCache {
    pub(super) level: Level,
    pub(super) heads: usize,
    pub(super) head_dim: usize,
    /// The length of a row of values.
    pub(super) padded_dim: usize,
    /// A whole number of blocks.
    capacity: usize,
}

impl TiledCache {
    /// Nothing, if the kernel cannot take heads this wide.
    pub fn new(level: Level, capacity: usize, heads: usize, head_dim: usize) -> Option<Self> {
        let (capacity, padded_dim) =
            (capacity.next_multiple_of(KEYS), head_dim.next_multiple_of(16));
        (head_dim <= MAX_HEAD_DIM).then_some(Self { level, heads, head_dim, padded_dim, capacity })
    }

    /// The floats that the keys and the values take.
    pub fn lens(self) -> [usize; 2] {
        [self.keys_at(self.heads, 0), self.values_at(self.heads, 0)]
    }

    /// Where the block of keys that holds `position` starts.
    #[inline(always)]
    pub(super) fn keys_at(self, head: usize, position: usize) -> usize {
        (head * self.capacity + position - position % KEYS) * self.head_dim
    }

    #[inline(always)]
    pub(super) fn values_at(self, head: usize, position: usize) -> usize {
        (head * self.capacity + position) * self.padded_dim
    }
}

/// Sources: the cache's keys and values, the positions, and the new keys and values.
pub struct AppendToCache(pub TiledCache);

impl Kernel for AppendToCache {
    fn run(&self, operands: Operands, worker: Worker) {
        let cache @ TiledCache { heads, head_dim, .. } = self.0;
        let (keys, values) = (operands.state::<f32>(0), operands.state::<f32>(1));
        let positions = operands.input::<u32>(2);
        let (start, end) = (positions[0] as usize, positions[0] as usize + positions.len());
        let (new_keys, new_values) = (operands.input::<f32>(3), operands.input::<f32>(4));

        let blocks = end.div_ceil(KEYS) - start / KEYS;
        for job in worker.share(blocks * heads) {
            let (head, block_start) = (job % heads, (start / KEYS + job / heads) * KEYS);
            // SAFETY: this head's block of keys, and its rows of values, belong to this job alone.
            let (block, rows) = unsafe {
                let block = keys.part(cache.keys_at(head, block_start), head_dim * KEYS);
                (block, values.part(cache.values_at(head, block_start), KEYS * cache.padded_dim))
            };
            for position in start.max(block_start)..end.min(block_start + KEYS) {
                let (new, slot) = (((position - start) * heads + head) * head_dim, position % KEYS);
                let columns = block.as_chunks_mut::<KEYS>().0.iter_mut();
                columns.zip(&new_keys[new..]).for_each(|(column, &key)| column[slot] = key);
                rows[slot * cache.padded_dim..][..head_dim]
                    .copy_from_slice(&new_values[new..][..head_dim]);
            }
        }
    }
}
