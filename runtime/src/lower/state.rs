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
}

impl StateLayout {
    pub fn new(manifest: &Manifest, target: &Target) -> Result<Self> {
        let mut layout = Self { states: Vec::new(), bytes: 0 };
        for &state in &manifest.states {
            let (arrangement, extents) = arrange(state, target)?;
            let places = extents.into_iter().map(|extent| {
                let bytes = extent.iter().product::<usize>() * size_of::<f32>();
                let end = layout.bytes.saturating_add(BufferType::of(target.device).padded(bytes));
                (extent, std::mem::replace(&mut layout.bytes, end))
            });
            let places = places.collect();
            layout.states.push((arrangement, places));
        }
        Ok(layout)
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
            Some(cache) => (Arrangement::Tiled(cache), vec![[cache.len(), 1, 1, 1]]),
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
