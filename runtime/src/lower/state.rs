//! Lays out the state buffer.

use super::{Lowering, extent};
use crate::{
    Error, Manifest, Result, Shape, StateDecl, StateId,
    ggml::{Buffer, BufferType, Context, Extent, Tensor},
    kernels::TiledCache,
    options::Target,
};
use ggshape_sys::GGML_TYPE_F32;
use std::{ops::Range, sync::Arc};

/// Four terabytes: above any real cache, and far below where byte counts overflow.
const MAX_ELEMENTS: u64 = 1 << 40;

/// Floats between slabs, so that a head's blocks do not compete for the same places in the cache.
const SKEW: usize = 1024;

/// How one piece of state is held.
#[derive(Clone, Copy)]
pub(super) enum Arrangement {
    /// One tensor.
    Whole,
    /// Keys and values with a row for each position, for ggml's kernels.
    Rows,
    /// Keys and values for the Rust kernel.
    Tiled(TiledCache),
}

pub(crate) struct StateLayout {
    /// Each state's arrangement, and the extent and offset of its one or two tensors.
    states: Vec<(Arrangement, Vec<(Extent, usize)>)>,
    pub bytes: usize,
    fills_in_order: bool,
}

impl StateLayout {
    pub fn new(manifest: &Manifest, target: &Target) -> Result<Self> {
        let arranged = manifest.states.iter().map(|&state| arrange(state, target));
        let arranged = arranged.collect::<Result<Vec<_>>>()?;
        // Tiled caches take turns in one run of memory, so that together they fill it from its start.
        let slabs = arranged.iter().map(|(arrangement, _)| match arrangement {
            Arrangement::Tiled(cache) => cache.slab(),
            _ => 0,
        });
        let stride = slabs.fold(SKEW, usize::saturating_add);
        let fills_in_order =
            arranged.iter().all(|(arrangement, _)| !matches!(arrangement, Arrangement::Rows));
        let mut layout = Self { states: Vec::new(), bytes: 0, fills_in_order };
        let bytes_of = |floats: usize| floats.saturating_mul(size_of::<f32>());

        for (arrangement, extents) in arranged {
            let places = extents.into_iter().map(|extent| {
                let bytes = BufferType::of(target.device).padded(bytes_of(extent.iter().product()));
                let end = layout.bytes.saturating_add(bytes);
                (extent, std::mem::replace(&mut layout.bytes, end))
            });
            let places = places.collect();
            layout.states.push((arrangement, places));
        }
        let mut start = layout.bytes;
        for (arrangement, places) in &mut layout.states {
            if let Arrangement::Tiled(cache) = arrangement {
                *cache = cache.in_slabs(stride);
                if cache.len() as u64 > 4 * MAX_ELEMENTS {
                    return Err(Error::Config(format!(
                        "the KV caches together pass {} values",
                        4 * MAX_ELEMENTS
                    )));
                }
                places.push(([cache.len(), 1, 1, 1], start));
                layout.bytes = layout.bytes.max(start.saturating_add(bytes_of(cache.len())));
                start = start.saturating_add(bytes_of(cache.slab()));
            }
        }
        Ok(layout)
    }

    /// Huge pages are faster to read, and waste little if they are filled in order.
    pub fn allocate(&self, kind: BufferType) -> Result<Arc<Buffer>> {
        if self.fills_in_order {
            Buffer::dense(kind, self.bytes)
        } else {
            Buffer::zeroed(kind, self.bytes)
        }
    }

    pub(super) fn arrangement(&self, StateId(id): StateId) -> Arrangement {
        self.states[id].0
    }

    /// Forgets these positions of the caches, and zeroes the state tensors if `is_reset`.
    pub fn clear(&self, buffer: &Arc<Buffer>, positions: Range<usize>, is_reset: bool) {
        for (arrangement, places) in &self.states {
            for &(extent, offset) in places {
                let rows = match arrangement {
                    Arrangement::Whole if is_reset => 0..extent[1..].iter().product(),
                    // ggml reads masked rows, and a NaN there would get through the mask.
                    Arrangement::Rows => positions.clone(),
                    Arrangement::Whole | Arrangement::Tiled(_) => continue,
                };
                let row_bytes = extent[0] * size_of::<f32>();
                let mut context = Context::default();
                let tensor = context.leaf(GGML_TYPE_F32, extent);
                context.bind(tensor, buffer, offset).expect("a plain tensor needs no set-up");
                context.zero(tensor, rows.start * row_bytes..rows.end * row_bytes);
            }
        }
    }
}

fn arrange(state: StateDecl, target: &Target) -> Result<(Arrangement, Vec<Extent>)> {
    let shape = match state {
        StateDecl::Tensor(shape) => shape,
        StateDecl::KvCache { capacity, heads, head_dim } => {
            Shape::from([capacity, heads, head_dim])
        }
    };
    if !(1..=MAX_ELEMENTS).contains(&(shape.elements() as u64)) {
        return Err(Error::Config(format!(
            "state has from 1 to {MAX_ELEMENTS} values, so it cannot be {shape:?}"
        )));
    }
    let StateDecl::KvCache { capacity, heads, head_dim } = state else {
        return Ok((Arrangement::Whole, vec![extent(&shape)]));
    };
    Ok(
        match target
            .level
            .and_then(|level| TiledCache::new(level, [1, capacity, heads], [head_dim; 2]))
        {
            Some(cache) => (Arrangement::Tiled(cache), Vec::new()),
            None => (Arrangement::Rows, vec![[heads * head_dim, capacity, 1, 1]; 2]),
        },
    )
}

impl Lowering<'_> {
    /// A cache's keys and values, or one tensor and a placeholder.
    pub(super) fn state(&mut self, StateId(id): StateId) -> [Tensor; 2] {
        let mut tensors = [Tensor::default(); 2];
        for (tensor, &(extent, offset)) in tensors.iter_mut().zip(&self.layout.state.states[id].1) {
            *tensor = self.ggml.leaf(GGML_TYPE_F32, extent);
            self.ports.state.push((*tensor, offset));
        }
        tensors
    }
}
