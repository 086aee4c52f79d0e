//! Data and code that an op carries.

use crate::{Element, Input, Shape};
use std::{fmt, sync::Arc};

/// Values that are part of a graph.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Constant {
    pub(crate) shape: Shape,
    pub(crate) is_index: bool,
    /// The bits of each value.
    pub(crate) words: Arc<[u32]>,
}

impl Constant {
    /// Floats, one for each element of the shape.
    pub fn floats(shape: Shape, values: impl IntoIterator<Item = f32>) -> Self {
        Self { shape, is_index: false, words: values.into_iter().map(f32::to_bits).collect() }
    }

    /// Indices, one for each element of the shape. Their bound is just above the largest.
    pub fn indices(shape: Shape, values: impl IntoIterator<Item = u32>) -> Self {
        Self { shape, is_index: true, words: values.into_iter().collect() }
    }

    pub(crate) fn element(&self) -> Element {
        let largest = self.words.iter().max().filter(|_| self.is_index);
        largest.map_or(Element::F32, |&largest| Element::Index { bound: largest as usize + 1 })
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {:?}", self.shape, self.element())
    }
}

type Body = dyn Fn(&[Input], usize, &mut [f32]) + Send + Sync;

/// An op whose code is the user's. It runs on the CPU's threads.
#[derive(Clone)]
pub struct Custom {
    pub(crate) shape: Shape,
    pub(crate) grain: usize,
    pub(crate) body: Arc<Body>,
}

impl Custom {
    /// Each thread calls `body` with the operands, the offset of its part of the result, and that
    /// part, which starts as zeros and is a whole number of `grain` elements.
    pub fn new(
        shape: Shape,
        grain: usize,
        body: impl Fn(&[Input], usize, &mut [f32]) + Send + Sync + 'static,
    ) -> Self {
        Self { shape, grain, body: Arc::new(body) }
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.body, &other.body)
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.fmt(f)
    }
}
