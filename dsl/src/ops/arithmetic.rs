//! Operators and matrix products.

use super::{Broadcast, Operand, example};
use crate::{Matches, Multiplies, Shape, Tensor};
use ggshape_runtime::{Binary, Op};
use std::ops;

impl<S> Tensor<S> {
    #[track_caller]
    fn combine(self, function: Binary, right: impl Operand<S>) -> Self {
        self.then(|trace, x| match (function, right.as_scalar()) {
            (Binary::Add, Some(term)) => trace.affine(x, 1.0, term),
            (Binary::Sub, Some(term)) => trace.affine(x, 1.0, -term),
            // Adding minus zero keeps the sign of every zero.
            (Binary::Mul, Some(factor)) => trace.affine(x, factor, -0.0),
            _ => right.node(trace).and_then(|right| trace.binary(function, x, right)),
        })
    }

    /// `left ∘ self`
    #[track_caller]
    fn combine_after(self, function: Binary, left: impl Operand<S>) -> Self {
        if matches!(function, Binary::Add | Binary::Mul) {
            return self.combine(function, left);
        }
        self.then(|trace, x| {
            let left = left.node(trace).and_then(|left| trace.broadcast(left, &trace.shape(x)))?;
            trace.binary(function, left, x)
        })
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $sign:tt $output:tt),*) => {$(
        #[doc = example!(|(a, b): (Tensor![2], Tensor![2])| (a $sign b) $sign 2.0, [6.0, 8.0], [3.0, 2.0] => $output)]
        impl<S, Right: Operand<S>> ops::$operator<Right> for Tensor<S> {
            type Output = Self;
            #[track_caller]
            fn $method(self, right: Right) -> Self {
                self.combine(Binary::$operator, right)
            }
        }
        operators!(@left $operator $method f32);
        operators!(@left $operator $method Broadcast<S>);
    )*};
    (@left $operator:ident $method:ident $left:ty) => {
        #[diagnostic::do_not_recommend]
        impl<S> ops::$operator<Tensor<S>> for $left {
            type Output = Tensor<S>;
            #[track_caller]
            fn $method(self, right: Tensor<S>) -> Tensor<S> {
                right.combine_after(Binary::$operator, self)
            }
        }
    };
}

operators!(Add add + [11.0, 12.0], Sub sub - [1.0, 4.0], Mul mul * [36.0, 32.0], Div div / [1.0, 2.0]);

#[doc = example!(|x: Tensor![2]| -x, [1.0, -2.0] => [-1.0, 2.0])]
impl<S> ops::Neg for Tensor<S> {
    type Output = Self;
    #[track_caller]
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl<S: Shape> Tensor<S> {
    /// The matrix product over the last two axes: `[.., M, K]` by `[.., K, N]`, or by one `[K, N]`.
    #[doc = example!(|(a, b): (Tensor![1, 2], Tensor![2, 2])| a.matmul(b), [[1.0, 2.0]], [[1.0, 0.0], [10.0, 1.0]] => [[21.0, 2.0]])]
    #[doc(alias("bmm", "mm"))]
    #[track_caller]
    pub fn matmul<R: Multiplies<S, Out = Out>, Out>(self, right: Tensor<R>) -> Tensor<Out> {
        self.then(|trace, left| {
            let (shape, rank) = (trace.shape(left), R::FIXED.len());
            let right = trace.swap(trace.node(right.value)?, rank - 2, rank - 1)?;
            let rows = &shape[rank - 2..shape.len() - 1];
            let left = trace.splice(left, rank - 2, rows.len(), &[rows.iter().product()])?;
            let product = trace.push(Op::MatMulTransposed, &[left, right])?;
            trace.splice(product, rank - 2, 1, rows)
        })
    }

    /// The sum with a branch of exactly the same shape.
    #[doc = example!(|x: Tensor![2]| x.residual(x.relu()), [-1.0, 2.0] => [-1.0, 4.0])]
    #[track_caller]
    pub fn residual<Branch: Matches<S>>(self, branch: Tensor<Branch>) -> Self {
        self + Self::of(branch.value)
    }
}
