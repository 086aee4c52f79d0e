//! Lays long-lived tensors end to end, in as few buffers as their devices allow.

use crate::{
    Result,
    ggml::{Buffer, BufferType},
    sites::Site,
};
use std::sync::Arc;

/// Where a tensor will be, in a list of buffers.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub buffer: usize,
    pub offset: usize,
}

struct Shelf {
    memory: Site,
    kind: BufferType,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct Shelves(Vec<Shelf>);

impl Shelves {
    pub fn add(&mut self, memory: Site, kind: BufferType, bytes: usize) -> Slot {
        let latest = self.0.iter().rposition(|shelf| (shelf.memory, shelf.kind) == (memory, kind));
        let has_room = |&index: &usize| self.0[index].bytes.saturating_add(bytes) <= kind.largest();
        let buffer = latest.filter(has_room).unwrap_or_else(|| {
            self.0.push(Shelf { memory, kind, bytes: 0 });
            self.0.len() - 1
        });
        let offset = self.0[buffer].bytes;
        self.0[buffer].bytes = offset.saturating_add(bytes);
        Slot { buffer, offset }
    }

    pub fn bytes_in(&self, memory: Site) -> usize {
        let shelves = self.0.iter().filter(|shelf| shelf.memory == memory);
        shelves.fold(0, |sum, shelf| sum.saturating_add(shelf.bytes))
    }

    pub fn allocate(
        &self,
        buffer: fn(BufferType, usize) -> Result<Arc<Buffer>>,
    ) -> Result<Vec<Arc<Buffer>>> {
        self.0.iter().map(|shelf| buffer(shelf.kind, shelf.bytes)).collect()
    }
}
