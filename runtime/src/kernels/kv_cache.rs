//! Keys and values arranged for the attention kernel.
//!
//! A block has [`KEYS`] positions of one head. Its keys are transposed, so that a lane holds a position
//! and scores need no sums across lanes. Its values follow, as rows padded to whole vectors.

use super::Level;
use crate::ggml::{Kernel, Operands, Worker};

/// Positions in a block of keys.
pub(super) const KEYS: usize = 64;
/// The attention kernel keeps its running results on the stack.
pub(super) const MAX_VALUE_DIM: usize = 512;

/// The dimensions of a cache.
#[derive(Clone, Copy)]
pub struct TiledCache {
    pub(super) level: Level,
    pub(super) batch: usize,
    pub(super) heads: usize,
    pub(super) key_dim: usize,
    pub(super) value_dim: usize,
    /// The length of a row of values.
    pub(super) padded_dim: usize,
    blocks: usize,
    /// The floats from a block to that of the next head, and to that of the next positions.
    head_stride: usize,
    pub(super) block_stride: usize,
}

impl TiledCache {
    /// Nothing, if the kernel cannot take heads this wide.
    pub fn new(
        level: Level,
        [batch, capacity, heads]: [usize; 3],
        [key_dim, value_dim]: [usize; 2],
    ) -> Option<Self> {
        let (blocks, padded_dim) = (capacity.div_ceil(KEYS), value_dim.next_multiple_of(16));
        let block_stride = KEYS * (key_dim + padded_dim);
        let head_stride = blocks * block_stride;
        let cache = Self {
            level,
            batch,
            heads,
            key_dim,
            value_dim,
            padded_dim,
            blocks,
            head_stride,
            block_stride,
        };
        (value_dim <= MAX_VALUE_DIM).then_some(cache)
    }

    /// The floats that all heads take for one block of positions.
    pub fn slab(self) -> usize {
        self.batch * self.heads * self.block_len()
    }

    /// The same cache with each slab together, and this far from the next.
    pub fn in_slabs(self, block_stride: usize) -> Self {
        Self { head_stride: self.block_len(), block_stride, ..self }
    }

    /// The floats from its start to its end.
    pub fn len(self) -> usize {
        let last = (self.blocks - 1).saturating_mul(self.block_stride);
        last.saturating_add((self.batch * self.heads - 1) * self.head_stride + self.block_len())
    }

    fn block_len(self) -> usize {
        KEYS * (self.key_dim + self.padded_dim)
    }

    pub fn value_dim(self) -> usize {
        self.value_dim
    }

    /// Where the block of keys that holds `position` starts. Heads count on through the batch.
    #[inline(always)]
    pub(super) fn keys_at(self, head: usize, position: usize) -> usize {
        head * self.head_stride + position / KEYS * self.block_stride
    }

    #[inline(always)]
    pub(super) fn values_at(self, head: usize, position: usize) -> usize {
        self.keys_at(head, position) + KEYS * self.key_dim
    }
}

/// Puts keys and values, the first two sources, into a cache.
pub enum Store {
    /// The cache is the result.
    Whole(TiledCache),
    /// The next sources are the cache and the positions.
    Append(TiledCache),
}

impl Kernel for Store {
    fn run(&self, operands: Operands, worker: Worker) {
        let (cache, store, start) = match *self {
            Self::Whole(cache) => (cache, operands.output::<f32>(), 0),
            Self::Append(cache) => (cache, operands.state(2), operands.input::<u32>(3)[0] as usize),
        };
        let TiledCache { batch, heads, key_dim, value_dim, padded_dim, .. } = cache;
        let (new_keys, new_values) = (operands.input::<f32>(0), operands.input::<f32>(1));
        let count = new_keys.len() / (batch * heads * key_dim);

        let blocks = (start + count).div_ceil(KEYS) - start / KEYS;
        for job in worker.share(batch * blocks * heads) {
            let (item, member) = (job / heads / blocks, job % heads);
            let (head, block_start) =
                (item * heads + member, (start / KEYS + job / heads % blocks) * KEYS);
            // SAFETY: this head's block of keys, and its rows of values, belong to this job alone.
            let (block, rows) = unsafe {
                let block = store.part(cache.keys_at(head, block_start), key_dim * KEYS);
                (block, store.part(cache.values_at(head, block_start), KEYS * padded_dim))
            };
            let slots = start.saturating_sub(block_start)..KEYS.min(start + count - block_start);
            let new = |slot: usize| (item * count + block_start + slot - start) * heads + member;
            let columns = block.as_chunks_mut::<KEYS>().0;
            // Four keys at a time make stores of a useful width.
            let fours = slots.start..slots.end - slots.len() % 4;
            for slot in fours.clone().step_by(4) {
                let keys: [_; 4] = std::array::from_fn(|at| {
                    &new_keys[new(slot + at) * key_dim..][..columns.len()]
                });
                for (at, column) in columns.iter_mut().enumerate() {
                    column[slot..slot + 4].copy_from_slice(&[
                        keys[0][at],
                        keys[1][at],
                        keys[2][at],
                        keys[3][at],
                    ]);
                }
            }
            for slot in fours.end..slots.end {
                let key = &new_keys[new(slot) * key_dim..];
                columns.iter_mut().zip(key).for_each(|(column, &value)| column[slot] = value);
            }
            for slot in slots {
                rows[slot * padded_dim..][..value_dim]
                    .copy_from_slice(&new_values[new(slot) * value_dim..][..value_dim]);
            }
        }
    }
}
