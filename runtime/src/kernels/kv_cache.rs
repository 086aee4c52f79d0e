//! Keys and values arranged for the attention kernel.
//!
//! Each head's keys are in blocks of [`KEYS`] positions, transposed, so that a lane holds a position
//! and scores need no sums across lanes. After all the keys come the values, as rows padded to whole
//! vectors.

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
    /// A whole number of blocks.
    capacity: usize,
}

impl TiledCache {
    /// Nothing, if the kernel cannot take heads this wide.
    pub fn new(
        level: Level,
        [batch, capacity, heads]: [usize; 3],
        [key_dim, value_dim]: [usize; 2],
    ) -> Option<Self> {
        let (capacity, padded_dim) =
            (capacity.next_multiple_of(KEYS), value_dim.next_multiple_of(16));
        let cache = Self { level, batch, heads, key_dim, value_dim, padded_dim, capacity };
        (value_dim <= MAX_VALUE_DIM).then_some(cache)
    }

    /// The floats that it takes.
    pub fn len(self) -> usize {
        self.values_at(self.batch * self.heads, 0)
    }

    pub fn value_dim(self) -> usize {
        self.value_dim
    }

    /// Where the block of keys that holds `position` starts. Heads count on through the batch.
    #[inline(always)]
    pub(super) fn keys_at(self, head: usize, position: usize) -> usize {
        (head * self.capacity + position - position % KEYS) * self.key_dim
    }

    #[inline(always)]
    pub(super) fn values_at(self, head: usize, position: usize) -> usize {
        self.keys_at(self.batch * self.heads, 0)
            + (head * self.capacity + position) * self.padded_dim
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
            for position in start.max(block_start)..(start + count).min(block_start + KEYS) {
                let (new, slot) =
                    ((item * count + position - start) * heads + member, position % KEYS);
                let columns = block.as_chunks_mut::<KEYS>().0.iter_mut();
                columns
                    .zip(&new_keys[new * key_dim..])
                    .for_each(|(column, &key)| column[slot] = key);
                rows[slot * padded_dim..][..value_dim]
                    .copy_from_slice(&new_values[new * value_dim..][..value_dim]);
            }
        }
    }
}
