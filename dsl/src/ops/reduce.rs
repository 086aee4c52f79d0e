//! Ops that take an axis away.

use super::example;
use crate::{Below, HasAxis, Shape, Tensor, trace::Trace};
use ggshape_runtime::{Binary, NodeId, Op, Result};

// These are written out, as the compiler would quote a macro in each error about their bounds.
impl<S: Shape> Tensor<S> {
    /// The sums along an axis.
    #[doc = example!(|x: Tensor![2, 3]| x.sum(Last), [[1.0, 4.0, 4.0], [3.0, 2.0, 1.0]] => [9.0, 6.0])]
    #[track_caller]
    pub fn sum<A, I>(self, _: A) -> Tensor<S::Without>
    where
        S: HasAxis<A, I>,
    {
        self.reduce(S::AT, sum)
    }

    /// The means along an axis.
    #[doc = example!(|x: Tensor![2, 3]| x.mean(Last), [[1.0, 4.0, 4.0], [3.0, 2.0, 1.0]] => [3.0, 2.0])]
    #[track_caller]
    pub fn mean<A, I>(self, _: A) -> Tensor<S::Without>
    where
        S: HasAxis<A, I>,
    {
        self.reduce(S::AT, mean)
    }

    /// The variances along an axis, with no correction: PyTorch's `var(unbiased=False)`.
    #[doc = example!(|x: Tensor![2, 3]| x.var(Last), [[1.0, 4.0, 4.0], [3.0, 2.0, 1.0]] => [2.0, 0.667])]
    #[track_caller]
    pub fn var<A, I>(self, _: A) -> Tensor<S::Without>
    where
        S: HasAxis<A, I>,
    {
        self.reduce(S::AT, variance)
    }

    /// The largest values along an axis, or NaN where there is one.
    #[doc = example!(|x: Tensor![2, 3]| x.max(Last), [[1.0, 4.0, 4.0], [3.0, 2.0, 1.0]] => [4.0, 3.0])]
    #[track_caller]
    pub fn max<A, I>(self, _: A) -> Tensor<S::Without>
    where
        S: HasAxis<A, I>,
    {
        self.reduce(S::AT, Trace::max)
    }

    /// The smallest values along an axis, or NaN where there is one.
    #[doc = example!(|x: Tensor![2, 3]| x.min(Last), [[1.0, 4.0, 4.0], [3.0, 2.0, 1.0]] => [1.0, 1.0])]
    #[track_caller]
    pub fn min<A, I>(self, _: A) -> Tensor<S::Without>
    where
        S: HasAxis<A, I>,
    {
        self.reduce(S::AT, min)
    }

    /// The first place of the largest value along an axis, or of the first NaN.
    #[doc = example!(|x: Tensor![2, 3]| x.argmax(Last), [[1.0, 4.0, 4.0], [3.0, 2.0, 1.0]] => [1, 0])]
    #[track_caller]
    pub fn argmax<A, I>(self, _: A) -> Tensor<S::Without, Below<S::Dim>>
    where
        S: HasAxis<A, I>,
    {
        self.reduce(S::AT, argmax)
    }

    /// The first place of the smallest value along an axis, or of the first NaN.
    #[doc = example!(|x: Tensor![2, 3]| x.argmin(Last), [[1.0, 4.0, 4.0], [3.0, 2.0, 1.0]] => [0, 2])]
    #[track_caller]
    pub fn argmin<A, I>(self, _: A) -> Tensor<S::Without, Below<S::Dim>>
    where
        S: HasAxis<A, I>,
    {
        self.reduce(S::AT, argmin)
    }

    /// `op` leaves the axis with size 1.
    #[track_caller]
    fn reduce<Out, E>(
        self,
        axis: usize,
        op: fn(&mut Trace, NodeId, usize) -> Result<NodeId>,
    ) -> Tensor<Out, E> {
        self.then(|trace, x| {
            op(trace, x, axis).and_then(|reduced| trace.splice(reduced, axis, 1, &[]))
        })
    }
}

fn sum(trace: &mut Trace, x: NodeId, axis: usize) -> Result<NodeId> {
    trace.push(Op::Sum { axis }, &[x])
}

fn mean(trace: &mut Trace, x: NodeId, axis: usize) -> Result<NodeId> {
    let (sums, count) = (sum(trace, x, axis)?, trace.scalar(trace.shape(x)[axis] as f32)?);
    trace.binary(Binary::Div, sums, count)
}

fn variance(trace: &mut Trace, x: NodeId, axis: usize) -> Result<NodeId> {
    let centre = mean(trace, x, axis)?;
    let centred = trace.binary(Binary::Sub, x, centre)?;
    trace.binary(Binary::Mul, centred, centred).and_then(|squares| mean(trace, squares, axis))
}

fn min(trace: &mut Trace, x: NodeId, axis: usize) -> Result<NodeId> {
    argmin(trace, x, axis).and_then(|places| trace.push(Op::Gather { axis }, &[x, places]))
}

fn argmax(trace: &mut Trace, x: NodeId, axis: usize) -> Result<NodeId> {
    trace.push(Op::Argmax { axis }, &[x])
}

fn argmin(trace: &mut Trace, x: NodeId, axis: usize) -> Result<NodeId> {
    trace.affine(x, -1.0, 0.0).and_then(|negated| argmax(trace, negated, axis))
}
