//! Packs a graph's tensors into one buffer on each device, reusing memory as soon as its tensor is dead.
//!
//! ggml's own allocator aborts on a graph that leaves more than 256 holes.

use crate::{
    ggml::{Schedule, Tensor},
    shelves::Slot,
    sites::Sites,
};
use range_alloc::RangeAllocator;
use std::ops::Range;

/// How long a tensor's contents matter. By default that is from its op to its last reader.
#[derive(Clone, Copy, Default)]
pub struct Life {
    /// It is filled before the first op.
    pub from_start: bool,
    /// It is read after the last op.
    pub to_end: bool,
    /// It lives in another buffer.
    pub external: bool,
}

/// Where each tensor goes in the compute buffers. Each site has one.
pub struct Arena {
    pub slots: Vec<(Tensor, Slot)>,
    pub bytes: Vec<usize>,
}

/// `lives` has an entry for each tensor. A view's entry is ignored: it shares its owner's life.
pub fn plan(schedule: &Schedule, lives: &[Life], sites: &Sites) -> Arena {
    let (context, order) = (&schedule.context, schedule.order());
    let memory = |tensor| sites.memory(context.site_of(tensor)).0;
    let kinds: Vec<_> = sites.all().map(|site| sites.buffer_type(site)).collect();
    let owners_read_by =
        |tensor| context.sources(tensor).iter().map(|&source| context.owner(source));
    let mut last_use: Vec<Tensor> = context.tensors().collect();
    for &tensor in &order {
        owners_read_by(tensor).for_each(|owner| last_use[owner.0] = tensor);
    }
    let dies_at = |owner: Tensor, tensor| last_use[owner.0] == tensor && !lives[owner.0].to_end;

    let mut free: Vec<_> = sites.all().map(|_| RangeAllocator::new(0..usize::MAX)).collect();
    let mut held: Vec<Option<Range<usize>>> = vec![None; lives.len()];
    let mut arena = Arena { slots: Vec::new(), bytes: vec![0; kinds.len()] };
    let is_input = |tensor: &Tensor| lives[tensor.0].from_start;
    let inputs_first =
        context.tensors().filter(is_input).chain(order.into_iter().filter(|t| !is_input(t)));
    for tensor in inputs_first {
        if context.owner(tensor) == tensor && !lives[tensor.0].external {
            let buffer = memory(tensor);
            let bytes = context.footprint(tensor, kinds[buffer]);
            let overwritten = (owners_read_by(tensor).next())
                .filter(|&first| context.works_in_place(tensor) && dies_at(first, tensor))
                .and_then(|first| held[first.0].take_if(|range| range.len() == bytes));
            let range = overwritten.unwrap_or_else(|| {
                free[buffer].allocate_range(bytes).expect("no graph fills the address space")
            });
            arena.slots.push((tensor, Slot { buffer, offset: range.start }));
            arena.bytes[buffer] = arena.bytes[buffer].max(range.end);
            held[tensor.0] = Some(range);
        }
        // An input that nothing reads is still uploaded, so it keeps its place.
        let unread = Some(tensor).filter(|tensor| !is_input(tensor));
        for owner in owners_read_by(tensor).chain(unread).filter(|&owner| dies_at(owner, tensor)) {
            if let Some(range) = held[owner.0].take() {
                free[memory(owner)].free_range(range);
            }
        }
    }
    arena
}
