use crate::{MatMul, Matches, Shape, Tensor, Trails};
use ggshape_runtime::{Binary, Op};
use std::ops;

/// What a tensor of shape `S` can be added to, multiplied by, and so on: an `f32`, or a tensor with
/// the same shape or with its trailing axes.
#[diagnostic::on_unimplemented(
    message = "cannot combine a tensor of shape `{S}` with `{Self}`",
    label = "the right side must have the left side's shape, or its trailing axes"
)]
pub trait Operand<S> {
    #[doc(hidden)]
    #[track_caller]
    fn combine(self, left: Tensor<S>, function: Binary) -> Tensor<S>;
}

#[diagnostic::do_not_recommend]
impl<S: Trails<Tail>, Tail> Operand<S> for Tensor<Tail> {
    fn combine(self, left: Tensor<S>, function: Binary) -> Tensor<S> {
        Tensor::record(|trace| trace.apply(Op::Binary(function), [left.value, self.value]))
    }
}

#[diagnostic::do_not_recommend]
impl<S> Operand<S> for f32 {
    fn combine(self, left: Tensor<S>, function: Binary) -> Tensor<S> {
        let (scale, shift) = match function {
            Binary::Add => (1.0, self),
            Binary::Sub => (1.0, -self),
            Binary::Mul => (self, 0.0),
            Binary::Div => (self.recip(), 0.0),
        };
        left.apply(Op::Affine { scale, shift })
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S, Right: Operand<S>> ops::$operator<Right> for Tensor<S> {
            type Output = Self;
            #[track_caller]
            fn $method(self, right: Right) -> Self {
                right.combine(self, Binary::$operator)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<S> ops::Neg for Tensor<S> {
    type Output = Self;
    #[track_caller]
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl<S: Shape> Tensor<S> {
    /// The matrix product over the last two axes: `[.., M, K]` by `[.., K, N]`.
    #[track_caller]
    pub fn matmul<Right, Out>(self, right: Tensor<Right>) -> Tensor<Out>
    where
        S: MatMul<Right, Out = Out>,
    {
        let rank = S::FIXED.len();
        let transposed = right.exchange::<()>(rank - 2, rank - 1);
        Tensor::record(|trace| trace.apply(Op::MatMulTransposed, [self.value, transposed.value]))
    }

    /// The sum with a branch of exactly the same shape.
    #[track_caller]
    pub fn residual<Branch: Matches<S>>(self, branch: Tensor<Branch>) -> Self {
        self + Self::of(branch.value)
    }
}
