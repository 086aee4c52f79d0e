//! Ops that rearrange axes. An axis is named by its dim, by [`Last`](crate::Last) or by
//! [`At`](crate::At).

use crate::{
    AmountsTo, Completes, Dim, Fixed, Flatten, Fold, Follows, HasAxis, Last, Matches, Shape, Split,
    Swap, Tensor, Times, shape::Solved, trace::Trace,
};
use ggshape_runtime::{Op, Result};

impl<S: Shape, E> Tensor<S, E> {
    /// Exchanges two axes.
    #[track_caller]
    pub fn swap<A, B, I, J, P, Q, Out>(self, _: A, _: B) -> Tensor<Out, E>
    where
        S: HasAxis<A, I, Place = P> + HasAxis<B, J, Place = Q> + Swap<P, Q, Out = Out>,
    {
        self.exchange(<S as HasAxis<A, I>>::AT, <S as HasAxis<B, J>>::AT)
    }

    /// Makes two axes of the axis `Outer * Inner`.
    #[track_caller]
    pub fn split<Outer: Dim, Inner: Dim, I, P>(
        self,
        outer: Outer,
        inner: Inner,
    ) -> Tensor<S::Out<Outer, Inner>, E>
    where
        S: HasAxis<Times<Outer, Inner>, I, Place = P> + Split<P>,
    {
        self.divide(S::AT, outer, inner)
    }

    /// Makes two axes of one that is declared to be their product, or of a literal that is.
    #[track_caller]
    pub fn split_axis<A, Outer: Dim, Inner: Dim + Completes<D, Outer>, I, P, D>(
        self,
        _: A,
        outer: Outer,
        inner: Inner,
    ) -> Tensor<S::Out<Outer, Inner>, E>
    where
        S: HasAxis<A, I, Place = P, Dim = D> + Split<P>,
    {
        self.divide(S::AT, outer, inner)
    }

    /// Makes the axis `Outer * Inner` of two neighbours.
    #[track_caller]
    pub fn merge<Outer, Inner, I, Out>(self, _: Outer, _: Inner) -> Tensor<Out, E>
    where
        Inner: Follows<Outer, S, Times<Outer, Inner>, I, Out = Out>,
    {
        self.replace_axes(Inner::AT, 2, |_, sizes| Ok(vec![sizes.iter().product()]))
    }

    /// Makes one axis, `D`, of two neighbours whose product it is declared to be.
    #[track_caller]
    pub fn merge_into<D: Dim, Outer, Inner, I, Out>(
        self,
        _: D,
        _: Outer,
        _: Inner,
    ) -> Tensor<Out, E>
    where
        Inner: Follows<Outer, S, D, I, Out = Out> + Completes<D, Outer>,
    {
        self.replace_axes(Inner::AT, 2, |trace, _| Ok(vec![trace.size::<D>("merge")?]))
    }

    /// Makes one axis of all but the first.
    #[track_caller]
    pub fn flatten<Out>(self) -> Tensor<Out, E>
    where
        S: Flatten<Out = Out>,
    {
        self.replace_axes(1, S::FIXED.len() - 1, |_, sizes| Ok(vec![sizes.iter().product()]))
    }

    /// Works out a last axis that is a product of literals, up to 1024: `16 * 5 * 5` becomes `400`.
    pub fn literal<D: Fold<Out = Size>, Size: Dim>(self) -> Tensor<S::Replace<Size>, E>
    where
        S: HasAxis<Last, Last, Dim = D>,
    {
        Tensor::of(self.value)
    }

    /// The last step of an axis, without that axis.
    #[track_caller]
    pub fn last<A, I>(self, _: A) -> Tensor<S::Without, E>
    where
        S: HasAxis<A, I>,
    {
        let step = Self::record(|trace| {
            let start = trace.shape(trace.node(self.value)?)[S::AT] - 1;
            trace.apply(Op::Narrow { axis: S::AT, start, len: 1 }, [self.value])
        });
        step.replace_axes(S::AT, 1, |_, _| Ok(Vec::new()))
    }

    /// This tensor, with an error in words if its shape is not the expected one.
    #[doc(hidden)]
    pub fn declared_as<Expected>(self) -> Tensor<Expected, E>
    where
        S: Matches<Expected>,
    {
        Tensor::of(self.value)
    }
}

impl<S, E> Tensor<S, E> {
    #[track_caller]
    pub(crate) fn exchange<Out>(self, a: usize, b: usize) -> Tensor<Out, E> {
        Tensor::record(|trace| {
            let mut order: Vec<usize> = (0..trace.shape(trace.node(self.value)?).len()).collect();
            order.swap(a, b);
            trace.apply(Op::Permute { order: order.into_iter().collect() }, [self.value])
        })
    }

    /// One of the two sizes may still be unknown, and then follows from the other.
    #[track_caller]
    fn divide<Outer: Dim, Inner: Dim, Out>(self, at: usize, _: Outer, _: Inner) -> Tensor<Out, E> {
        self.replace_axes(at, 1, |trace, sizes| {
            if let Solved::Gives(binding) =
                trace.sizes.solve(&Times::<Outer, Inner>::size(), sizes[0])
            {
                trace.sizes.bind(binding)?;
            }
            Ok(vec![trace.size::<Outer>("split")?, trace.size::<Inner>("split")?])
        })
    }

    /// Reshapes `count` axes, from `at`, to the sizes that `new` gives for theirs.
    #[track_caller]
    fn replace_axes<Out>(
        self,
        at: usize,
        count: usize,
        new: impl FnOnce(&mut Trace, &[usize]) -> Result<Vec<usize>>,
    ) -> Tensor<Out, E> {
        Tensor::record(|trace| {
            let old = trace.shape(trace.node(self.value)?);
            let new = [&old[..at], &new(trace, &old[at..at + count])?, &old[at + count..]].concat();
            trace.apply(Op::Reshape(new.into_iter().collect()), [self.value])
        })
    }
}

/// What `model!` does between `flatten` and a layer that takes `N` values.
pub fn fold<const N: usize, Spelling, Batch, D: AmountsTo<N, Spelling>>(
    x: Tensor<(Batch, D)>,
) -> Tensor<(Batch, Fixed<N>)> {
    Tensor::of(x.value)
}
