//! Lays out the state's buffers.

use super::{Lowering, extent};
use crate::{
    Device, Error, Manifest, Result, Shape, StateDecl, StateId,
    ggml::{Buffer, Context, Extent, Tensor},
    kernels::{Level, TiledCache},
    options::Target,
    shelves::{Shelves, Slot},
    sites::{Site, Sites},
};
use ggshape_sys::{GGML_TYPE_F32, GGML_TYPE_I32};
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

struct Held {
    site: Site,
    arrangement: Arrangement,
    /// Its one or two tensors.
    tensors: Vec<(Extent, Slot)>,
}

pub(crate) struct StateLayout {
    states: Vec<Held>,
    pub shelves: Shelves,
}

fn bytes_of(floats: usize) -> usize {
    floats.saturating_mul(size_of::<f32>())
}

impl StateLayout {
    pub fn new(manifest: &Manifest, target: &Target, sites: &Sites) -> Result<Self> {
        let mut layout = Self { states: Vec::new(), shelves: Shelves::default() };
        for (id, &state) in manifest.states.iter().enumerate() {
            let mut site = sites.of(manifest.state_layers.get(id).map_or("", |layer| layer));
            let (plain, extents) = arrange(state, None)?;
            if !can_write(sites.device(site), plain, extents[0]) {
                site = Site::HOST;
            }
            let (arrangement, extents) = arrange(state, target.level_at(site))?;
            let kind = sites.buffer_type(site);
            let tensors = extents.into_iter().map(|extent| {
                let bytes = kind.padded(bytes_of(extent.iter().product()));
                (extent, layout.shelves.add(sites.memory(site), kind, bytes))
            });
            layout.states.push(Held { site, arrangement, tensors: tensors.collect() });
        }
        layout.interleave_tiled_caches(sites)?;
        Ok(layout)
    }

    /// They take turns in one run of memory, so that together they fill it from its start.
    fn interleave_tiled_caches(&mut self, sites: &Sites) -> Result<()> {
        let tiled = self.states.iter_mut().filter_map(|held| match &mut held.arrangement {
            Arrangement::Tiled(cache) => Some((cache, &mut held.tensors)),
            _ => None,
        });
        let mut tiled: Vec<_> = tiled.collect();
        let stride = tiled.iter().map(|(cache, _)| cache.slab()).fold(SKEW, usize::saturating_add);
        let (mut starts, mut end) = (vec![0usize], 0);
        for (index, (cache, _)) in tiled.iter_mut().enumerate() {
            **cache = cache.in_slabs(stride);
            if cache.len() as u64 > 4 * MAX_ELEMENTS {
                return Err(Error::Config(format!(
                    "the KV caches together pass {} values",
                    4 * MAX_ELEMENTS
                )));
            }
            end = starts[index].saturating_add(bytes_of(cache.len())).max(end);
            starts.push(starts[index].saturating_add(bytes_of(cache.slab())));
        }
        if end > 0 {
            let run = self.shelves.add(Site::HOST, sites.buffer_type(Site::HOST), end);
            for ((cache, tensors), start) in tiled.into_iter().zip(starts) {
                tensors.push((
                    [cache.len(), 1, 1, 1],
                    Slot { offset: run.offset.saturating_add(start), ..run },
                ));
            }
        }
        Ok(())
    }

    /// Huge pages are faster to read, and waste little if they are filled in order.
    pub fn allocate(&self) -> Result<Vec<Arc<Buffer>>> {
        let has_gaps =
            |held: &Held| held.site == Site::HOST && matches!(held.arrangement, Arrangement::Rows);
        self.shelves.allocate(if self.states.iter().any(has_gaps) {
            Buffer::zeroed
        } else {
            Buffer::dense
        })
    }

    pub(super) fn arrangement(&self, StateId(id): StateId) -> Arrangement {
        self.states[id].arrangement
    }

    /// Where its layer is placed or, if that device cannot write to it, the CPU.
    pub(super) fn site(&self, StateId(id): StateId) -> Site {
        self.states[id].site
    }

    /// Forgets these positions of the caches, and zeroes the state tensors if `is_reset`.
    pub fn clear(&self, buffers: &[Arc<Buffer>], positions: Range<usize>, is_reset: bool) {
        for Held { arrangement, tensors, .. } in &self.states {
            for &(extent, slot) in tensors {
                let rows = match arrangement {
                    Arrangement::Whole if is_reset => 0..extent[1..].iter().product(),
                    // ggml reads masked rows, and a NaN there would get through the mask.
                    Arrangement::Rows => positions.clone(),
                    Arrangement::Whole | Arrangement::Tiled(_) => continue,
                };
                let row_bytes = extent[0] * size_of::<f32>();
                let mut context = Context::default();
                let tensor = context.leaf(GGML_TYPE_F32, extent);
                // Only a lost device refuses a plain tensor, and the next call reports that.
                if context.bind(tensor, &buffers[slot.buffer], slot.offset).is_ok() {
                    context.zero(tensor, rows.start * row_bytes..rows.end * row_bytes);
                }
            }
        }
    }
}

fn can_write(device: Device, arrangement: Arrangement, extent: Extent) -> bool {
    device.is_cpu()
        || Context::probe(device, |ggml| {
            let state = ggml.leaf(GGML_TYPE_F32, extent);
            if let Arrangement::Whole = arrangement {
                return ggml.copy_into(state, state);
            }
            let (row, at) =
                (ggml.leaf(GGML_TYPE_F32, [extent[0], 1, 1, 1]), ggml.leaf(GGML_TYPE_I32, [1; 4]));
            ggml.set_rows(state, row, at)
        })
}

fn arrange(state: StateDecl, level: Option<Level>) -> Result<(Arrangement, Vec<Extent>)> {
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
    Ok(match level.and_then(|level| TiledCache::new(level, [1, capacity, heads], [head_dim; 2])) {
        Some(cache) => (Arrangement::Tiled(cache), Vec::new()),
        None => (Arrangement::Rows, vec![[heads * head_dim, capacity, 1, 1]; 2]),
    })
}

impl Lowering<'_> {
    /// A cache's keys and values, or one tensor and a placeholder.
    pub(super) fn state(&mut self, StateId(id): StateId) -> [Tensor; 2] {
        let mut tensors = [Tensor::default(); 2];
        let held = &self.layout.state.states[id];
        for (tensor, &(extent, slot)) in tensors.iter_mut().zip(&held.tensors) {
            *tensor = self.at(held.site, |this| this.ggml.leaf(GGML_TYPE_F32, extent));
            self.ports.state.push((*tensor, slot));
        }
        tensors
    }
}
