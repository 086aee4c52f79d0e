//! What can stand beside a tensor in an element-wise op. Sizes must be equal, or 1.

use super::example;
use crate::{
    Contains, Dim, HasAxis, Shape, StretchesTo, Tensor, Trails,
    trace::{Trace, Value},
};
use ggshape_runtime::{NodeId, Result};
use std::marker::PhantomData;

/// What a tensor of shape `S` can be added to, compared with, and so on: an `f32`, a tensor with the
/// same shape or with its trailing axes, or a [`Broadcast`].
#[diagnostic::on_unimplemented(
    message = "cannot combine a tensor of shape `{S}` with `{Self}`",
    label = "the right side must have the left side's shape, or its trailing axes",
    note = "`.broadcast()` matches other axes by name, and `.stretch()` repeats axes of size 1"
)]
pub trait Operand<S>: Copy {
    #[doc(hidden)]
    fn node(self, trace: &mut Trace) -> Result<NodeId>;
    #[doc(hidden)]
    fn as_scalar(self) -> Option<f32> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<S: Trails<Tail>, Tail> Operand<S> for Tensor<Tail> {
    fn node(self, trace: &mut Trace) -> Result<NodeId> {
        trace.node(self.value)
    }
}

#[diagnostic::do_not_recommend]
impl<S> Operand<S> for f32 {
    fn node(self, trace: &mut Trace) -> Result<NodeId> {
        trace.scalar(self)
    }
    fn as_scalar(self) -> Option<f32> {
        Some(self)
    }
}

/// A tensor that stands for the larger shape `S`, which is inferred from the op that it is given to.
#[must_use]
pub struct Broadcast<S, E = f32>(Value, PhantomData<fn() -> (S, E)>);

impl<S, E> Clone for Broadcast<S, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, E> Copy for Broadcast<S, E> {}

#[diagnostic::do_not_recommend]
impl<S> Operand<S> for Broadcast<S> {
    fn node(self, trace: &mut Trace) -> Result<NodeId> {
        trace.node(self.0)
    }
}

impl<S, E> Broadcast<S, E> {
    pub(super) fn of(value: Value) -> Self {
        Self(value, PhantomData)
    }

    /// The whole tensor, with the shape of another.
    #[doc = example!(dims!(Rows, Columns); |(x, like): (Tensor![Rows], Tensor![Rows, Columns])| x.broadcast().like(like), [7.0], [[0.0, 0.0]] => [[7.0, 7.0]])]
    #[doc(alias("expand", "expand_as", "broadcast_to"))]
    #[track_caller]
    pub fn like<F>(self, other: Tensor<S, F>) -> Tensor<S, E> {
        other.then(|trace, other| trace.broadcast(trace.node(self.0)?, &trace.shape(other)))
    }
}

impl<S: Shape, E> Tensor<S, E> {
    /// Matches this tensor's axes by name with those of the other side of an op.
    #[doc = example!(dims!(Rows, Columns); |(x, by): (Tensor![Rows, Columns], Tensor![Rows])| x * by.broadcast(), [[1.0, 2.0], [3.0, 4.0]], [10.0, 100.0] => [[10.0, 20.0], [300.0, 400.0]])]
    #[track_caller]
    pub fn broadcast<Target: Contains<S, I>, I>(self) -> Broadcast<Target, E> {
        self.placed(Target::PLACES)
    }

    /// Repeats this tensor's axes of size 1 to match the other side of an op, as NumPy does.
    #[doc = example!(|(x, by): (Tensor![2, 2], Tensor![2, 1])| x * by.stretch(), [[1.0, 2.0], [3.0, 4.0]], [[10.0], [100.0]] => [[10.0, 20.0], [300.0, 400.0]])]
    pub fn stretch<Target: Stretched<S, I>, I>(self) -> Broadcast<Target, E> {
        Broadcast::of(self.value)
    }

    #[track_caller]
    fn placed<Target: Shape>(self, places: &[usize]) -> Broadcast<Target, E> {
        let placed: Self = self.then(|trace, x| trace.place(x, places, Target::FIXED.len()));
        Broadcast::of(placed.value)
    }
}

impl<D: Dim, E> Tensor<(D,), E> {
    /// Lays this vector along one axis of the other side of an op, for when two have its dim.
    #[doc = example!(|(x, by): (Tensor![2, 2], Tensor![2])| x * by.along(At::<0>), [[1.0, 2.0], [3.0, 4.0]], [10.0, 100.0] => [[10.0, 20.0], [300.0, 400.0]])]
    #[track_caller]
    pub fn along<Target: HasDimAt<D, A, I>, A, I>(self, _: A) -> Broadcast<Target, E> {
        self.placed(&[Target::AT])
    }
}

/// A shape that `S` stretches to.
#[diagnostic::on_unimplemented(
    message = "cannot stretch shape `{S}` to `{Self}`",
    label = "each axis must be the same, or `1`"
)]
pub trait Stretched<S, Found> {}

#[diagnostic::do_not_recommend]
impl<Target, S: StretchesTo<Target, Found>, Found> Stretched<S, Found> for Target {}

/// A shape whose axis `A` has the dim `D`.
#[diagnostic::on_unimplemented(message = "axis `{A}` of shape `{Self}` is not `{D}`")]
pub trait HasDimAt<D, A, Found>: Shape {
    const AT: usize;
}

#[diagnostic::do_not_recommend]
impl<S: HasAxis<A, Found, Dim: crate::Matches<D>>, D, A, Found> HasDimAt<D, A, Found> for S {
    const AT: usize = S::AT;
}
