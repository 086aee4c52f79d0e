//! Comparisons, and what can be done with their results.

use super::{Broadcast, Operand, example};
use crate::{Bool, Shape, Tensor};
use ggshape_runtime::{Comparison, Op};
use std::ops;

macro_rules! comparisons {
    ($($method:ident $relation:ident $sign:tt $output:tt),*) => {
        impl<S: Shape> Tensor<S> {$(
            #[doc = concat!("Where `self ", stringify!($sign), " other`, as for `f32`.")]
            #[doc = example!(|x: Tensor![3]| x.$method(2.0), [1.0, 2.0, 3.0] => $output)]
            #[track_caller]
            pub fn $method(self, other: impl Operand<S>) -> Tensor<S, Bool> {
                self.then(|trace, x| {
                    let other = other.node(trace)?;
                    trace.push(Op::Compare(Comparison::$relation), &[x, other])
                })
            }
        )*}
    };
}

comparisons!(
    lt Lt < [1, 0, 0], le Le <= [1, 1, 0], gt Gt > [0, 0, 1],
    ge Ge >= [0, 1, 1], eq Eq == [0, 1, 0], ne Ne != [1, 0, 1]
);

impl<S: Shape> Tensor<S> {
    /// Where `self` is NaN.
    #[doc = example!(|x: Tensor![2]| x.is_nan(), [1.0, f32::NAN] => [0, 1])]
    #[track_caller]
    pub fn is_nan(self) -> Tensor<S, Bool> {
        self.ne(self)
    }

    /// The larger of each pair, or NaN if either is.
    #[doc = example!(|x: Tensor![2]| x.maximum(2.0), [1.0, 3.0] => [2.0, 3.0])]
    #[track_caller]
    pub fn maximum(self, other: impl Operand<S>) -> Self {
        (self.gt(other) | self.is_nan()).select(self, other)
    }

    /// The smaller of each pair, or NaN if either is.
    #[doc = example!(|x: Tensor![2]| x.minimum(2.0), [1.0, 3.0] => [1.0, 2.0])]
    #[track_caller]
    pub fn minimum(self, other: impl Operand<S>) -> Self {
        (self.lt(other) | self.is_nan()).select(self, other)
    }

    /// `value` where the mask is true, and `self` elsewhere. The mask has this shape or its trailing
    /// axes, or is a [`Broadcast`].
    #[doc = example!(|(x, mask): (Tensor![2], Tensor![2; Bool])| x.masked_fill(mask, 9.0), [1.0, 2.0], [0, 1] => [1.0, 9.0])]
    #[track_caller]
    pub fn masked_fill(self, mask: impl Mask<S>, value: f32) -> Self {
        mask.broadcast().like(self).select(value, self)
    }
}

/// A mask for a tensor of shape `S`.
#[diagnostic::on_unimplemented(
    message = "cannot mask a tensor of shape `{S}` with `{Self}`",
    label = "expected `Bool`s of that shape or its trailing axes, or their `.broadcast()`"
)]
pub trait Mask<S> {
    fn broadcast(self) -> Broadcast<S, Bool>;
}

#[diagnostic::do_not_recommend]
impl<S: crate::Trails<Tail>, Tail> Mask<S> for Tensor<Tail, Bool> {
    fn broadcast(self) -> Broadcast<S, Bool> {
        Broadcast::of(self.value)
    }
}

#[diagnostic::do_not_recommend]
impl<S> Mask<S> for Broadcast<S, Bool> {
    fn broadcast(self) -> Self {
        self
    }
}

impl<S: Shape> Tensor<S, Bool> {
    /// `a` where this is true, and `b` elsewhere: PyTorch's `where`.
    #[doc = example!(|x: Tensor![2]| x.gt(0.0).select(x, -1.0), [5.0, -5.0] => [5.0, -1.0])]
    #[doc(alias = "where")]
    #[track_caller]
    pub fn select(self, a: impl Operand<S>, b: impl Operand<S>) -> Tensor<S> {
        self.then(|trace, mask| {
            let (a, b) = (a.node(trace)?, b.node(trace)?);
            trace.select(mask, a, b)
        })
    }
}

#[doc = example!(|x: Tensor![3]| x.gt(1.0) & x.lt(3.0), [1.0, 2.0, 3.0] => [0, 1, 0])]
impl<S: Shape> ops::BitAnd for Tensor<S, Bool> {
    type Output = Self;
    #[track_caller]
    fn bitand(self, other: Self) -> Self {
        self.then(|trace, a| trace.select(a, trace.node(other.value)?, a))
    }
}

#[doc = example!(|x: Tensor![3]| x.lt(2.0) | x.gt(2.0), [1.0, 2.0, 3.0] => [1, 0, 1])]
impl<S: Shape> ops::BitOr for Tensor<S, Bool> {
    type Output = Self;
    #[track_caller]
    fn bitor(self, other: Self) -> Self {
        self.then(|trace, a| trace.select(a, a, trace.node(other.value)?))
    }
}

#[doc = example!(|x: Tensor![2; Bool]| !x, [0, 1] => [1, 0])]
impl<S: Shape> ops::Not for Tensor<S, Bool> {
    type Output = Self;
    #[track_caller]
    fn not(self) -> Self {
        self.to_float().lt(0.5)
    }
}
