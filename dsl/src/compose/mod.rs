//! Ops that are made of the runtime's primitives. Shapes here are sizes, not types.

mod einsum;
mod image;
mod layout;

pub use einsum::{Pattern, Term};
pub use image::Resize;
pub use layout::Fill;

use crate::trace::Trace;
use ggshape_runtime::{Binary, Constant, MAX_RANK, NodeId, Op, Result, Unary};

/// A constant is held on the host and uploaded for each call.
const MAX_CONSTANT: usize = 1 << 26;

impl Trace {
    pub fn scalar(&mut self, value: f32) -> Result<NodeId> {
        self.push(Op::Constant(Constant::floats([].into(), [value])), &[])
    }

    pub fn floats(&mut self, values: impl ExactSizeIterator<Item = f32>) -> Result<NodeId> {
        let shape = [self.constant_len(values.len())?].into();
        self.push(Op::Constant(Constant::floats(shape, values)), &[])
    }

    pub fn indices(&mut self, values: impl ExactSizeIterator<Item = usize>) -> Result<NodeId> {
        let shape = [self.constant_len(values.len())?].into();
        self.push(Op::Constant(Constant::indices(shape, values.map(|index| index as u32))), &[])
    }

    fn constant_len(&self, len: usize) -> Result<usize> {
        let problem = || format!("it needs a table of {len} values; the limit is {MAX_CONSTANT}");
        if len <= MAX_CONSTANT { Ok(len) } else { Err(self.refuse("constant", problem())) }
    }

    pub fn unary(&mut self, function: Unary, x: NodeId) -> Result<NodeId> {
        self.push(Op::Unary(function), &[x])
    }

    pub fn affine(&mut self, x: NodeId, scale: f32, shift: f32) -> Result<NodeId> {
        self.unary(Unary::Affine { scale, shift }, x)
    }

    pub fn binary(&mut self, function: Binary, a: NodeId, b: NodeId) -> Result<NodeId> {
        self.push(Op::Binary(function), &[a, b])
    }

    pub fn reshape(&mut self, x: NodeId, sizes: &[usize]) -> Result<NodeId> {
        let shape = self.checked_shape(sizes)?;
        if shape == self.shape(x) { Ok(x) } else { self.push(Op::Reshape(shape), &[x]) }
    }

    pub fn broadcast(&mut self, x: NodeId, sizes: &[usize]) -> Result<NodeId> {
        let shape = self.checked_shape(sizes)?;
        if shape == self.shape(x) { Ok(x) } else { self.push(Op::Broadcast(shape), &[x]) }
    }

    pub fn permute(&mut self, x: NodeId, order: &[usize]) -> Result<NodeId> {
        let order = self.checked_shape(order)?;
        if order.is_sorted() { Ok(x) } else { self.push(Op::Permute { order }, &[x]) }
    }

    pub fn swap(&mut self, x: NodeId, a: usize, b: usize) -> Result<NodeId> {
        let mut order: Vec<usize> = (0..self.shape(x).len()).collect();
        order.swap(a, b);
        self.permute(x, &order)
    }

    pub fn narrow(&mut self, x: NodeId, axis: usize, start: usize, len: usize) -> Result<NodeId> {
        let is_whole = start == 0 && len == self.shape(x)[axis];
        if is_whole { Ok(x) } else { self.push(Op::Narrow { axis, start, len }, &[x]) }
    }

    /// Reshapes `count` axes, from `at`, to other sizes.
    pub fn splice(
        &mut self,
        x: NodeId,
        at: usize,
        count: usize,
        sizes: &[usize],
    ) -> Result<NodeId> {
        let old = self.shape(x);
        self.reshape(x, &[&old[..at], sizes, &old[at + count..]].concat())
    }

    /// `x` with its axes at these places of a shape of this rank, and 1 at the others.
    pub fn place(&mut self, x: NodeId, places: &[usize], rank: usize) -> Result<NodeId> {
        let mut sizes = vec![1; rank];
        places.iter().zip(&*self.shape(x)).for_each(|(&place, &size)| sizes[place] = size);
        self.reshape(x, &sizes)
    }

    /// `a ∘ b`, where `b` is a vector along one of `a`'s axes.
    pub fn binary_along(
        &mut self,
        function: Binary,
        a: NodeId,
        b: NodeId,
        axis: usize,
    ) -> Result<NodeId> {
        let b = self.place(b, &[axis], self.shape(a).len())?;
        self.binary(function, a, b)
    }

    /// `a` and `b` may be smaller than the mask.
    pub fn select(&mut self, mask: NodeId, a: NodeId, b: NodeId) -> Result<NodeId> {
        let shape = self.shape(mask);
        let (a, b) = (self.broadcast(a, &shape)?, self.broadcast(b, &shape)?);
        self.push(Op::Select, &[mask, a, b])
    }

    /// The largest values along an axis, which stays with size 1.
    pub fn max(&mut self, x: NodeId, axis: usize) -> Result<NodeId> {
        let places = self.push(Op::Argmax { axis }, &[x])?;
        self.push(Op::Gather { axis }, &[x, places])
    }

    fn checked_shape(&self, sizes: &[usize]) -> Result<ggshape_runtime::Shape> {
        let problem = || format!("{sizes:?} has over {MAX_RANK} axes");
        let fits = sizes.len() <= MAX_RANK;
        fits.then(|| sizes.iter().copied().collect())
            .ok_or_else(|| self.refuse("reshape", problem()))
    }
}
