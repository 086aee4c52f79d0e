//! Ops that take some steps of an axis.

use super::example;
use crate::{Below, Beside, By, Dim, Extent, HasAxis, Shape, Step, Tensor, shape::Stride};
use ggshape_runtime::Op;
use std::ops::{Bound, RangeBounds};

impl<S: Shape, E> Tensor<S, E> {
    /// `Len` steps of an axis, from `start`. A `Len` with no size yet takes all the rest.
    #[doc = example!(|x: Tensor![4]| x.narrow(Last, 1, Fixed::<2>), [1.0, 2.0, 3.0, 4.0] => [2.0, 3.0])]
    #[doc(alias = "slice")]
    #[track_caller]
    pub fn narrow<A, I, Len: Dim>(self, _: A, start: usize, _: Len) -> Tensor<S::Replace<Len>, E>
    where
        S: HasAxis<A, I>,
    {
        self.then(|trace, x| {
            let rest = trace.shape(x)[S::AT].saturating_sub(start);
            let len = trace.sizes.eval(&Len::size()).unwrap_or(rest);
            let part = trace.narrow(x, S::AT, start, len)?;
            trace.equate("narrow", &Len::size(), len).map(|()| part)
        })
    }

    /// A range of an axis, as the dim `Len`. That gets its size from the range, or must agree with it.
    #[doc = example!(dims!(Kept); |x: Tensor![4]| x.slice(Last, 2.., Kept), [1.0, 2.0, 3.0, 4.0] => [3.0, 4.0])]
    #[track_caller]
    pub fn slice<A, I, Len: Dim>(
        self,
        _: A,
        range: impl RangeBounds<usize>,
        _: Len,
    ) -> Tensor<S::Replace<Len>, E>
    where
        S: HasAxis<A, I>,
    {
        self.then(|trace, x| {
            let start = match range.start_bound() {
                Bound::Included(&start) => start,
                Bound::Excluded(&before) => before.saturating_add(1),
                Bound::Unbounded => 0,
            };
            let end = match range.end_bound() {
                Bound::Included(&last) => last.saturating_add(1),
                Bound::Excluded(&end) => end,
                Bound::Unbounded => trace.shape(x)[S::AT],
            };
            let part = trace.narrow(x, S::AT, start, end.saturating_sub(start))?;
            trace.equate("slice", &Len::size(), end - start).map(|()| part)
        })
    }

    /// Every `N`th step of an axis, from the first: `x[::N]`.
    #[doc = example!(|x: Tensor![3]| x.step_by(Last, By::<2>), [1.0, 2.0, 3.0] => [1.0, 3.0])]
    #[track_caller]
    pub fn step_by<A, I, const N: usize>(
        self,
        _: A,
        _: By<N>,
    ) -> Tensor<S::Replace<<Stride<N> as Step>::Out<S::Dim>>, E>
    where
        S: HasAxis<A, I, Dim: Extent>,
        Stride<N>: Step,
    {
        self.then(|trace, x| {
            trace.rearrange_axis(x, S::AT, trace.shape(x)[S::AT].div_ceil(N), |at| at * N)
        })
    }

    /// One step of an axis, without that axis: PyTorch's `select`.
    #[doc = example!(|x: Tensor![2, 2]| x.get(At::<0>, 1), [[1.0, 2.0], [3.0, 4.0]] => [3.0, 4.0])]
    #[track_caller]
    pub fn get<A, I>(self, _: A, step: usize) -> Tensor<S::Without, E>
    where
        S: HasAxis<A, I>,
    {
        self.step(S::AT, |_| step)
    }

    /// The last step of an axis, without that axis.
    #[doc = example!(|x: Tensor![2, 2]| x.last(Last), [[1.0, 2.0], [3.0, 4.0]] => [2.0, 4.0])]
    #[track_caller]
    pub fn last<A, I>(self, _: A) -> Tensor<S::Without, E>
    where
        S: HasAxis<A, I>,
    {
        self.step(S::AT, |len| len - 1)
    }

    /// An axis from its end to its start.
    #[doc = example!(|x: Tensor![3]| x.flip(Last), [1.0, 2.0, 3.0] => [3.0, 2.0, 1.0])]
    #[track_caller]
    pub fn flip<A, I>(self, _: A) -> Self
    where
        S: HasAxis<A, I>,
    {
        self.reorder(S::AT, |at, len| len - 1 - at)
    }

    /// An axis moved along by `shift` steps, with what falls off one end coming in at the other.
    #[doc = example!(|x: Tensor![3]| x.roll(Last, 1), [1.0, 2.0, 3.0] => [3.0, 1.0, 2.0])]
    #[track_caller]
    pub fn roll<A, I>(self, _: A, shift: isize) -> Self
    where
        S: HasAxis<A, I>,
    {
        self.reorder(S::AT, |at, len| (at + len - shift.rem_euclid(len as isize) as usize) % len)
    }

    /// The steps of an axis that the indices name.
    #[doc = example!(|(x, at): (Tensor![3], Tensor![2; Below<3>])| x.index_select(Last, at), [1.0, 2.0, 3.0], [2, 0] => [3.0, 1.0])]
    #[track_caller]
    pub fn index_select<A, I, Count: Dim>(
        self,
        _: A,
        indices: Tensor<(Count,), Below<S::Dim>>,
    ) -> Tensor<S::Replace<Count>, E>
    where
        S: HasAxis<A, I>,
    {
        Tensor::record(|trace| {
            trace.apply(Op::IndexSelect { axis: S::AT }, [self.value, indices.value])
        })
    }

    /// For each index, the element at that step of an axis. The other axes agree.
    #[doc = example!(|(x, at): (Tensor![2, 2], Tensor![2, 1; Below<2>])| x.gather(Last, at), [[1.0, 2.0], [3.0, 4.0]], [[1], [0]] => [[2.0], [3.0]])]
    #[doc(alias = "take_along_dim")]
    #[track_caller]
    pub fn gather<A, I, P, T: Beside<S, P>>(
        self,
        _: A,
        indices: Tensor<T, Below<S::Dim>>,
    ) -> Tensor<T, E>
    where
        S: HasAxis<A, I, Place = P>,
    {
        Tensor::record(|trace| trace.apply(Op::Gather { axis: S::AT }, [self.value, indices.value]))
    }

    /// This tensor with other values at the steps that the indices name. Of two for one step, the
    /// later wins. It compares each index with each step.
    #[doc = example!(|(x, at, new): (Tensor![3], Tensor![1; Below<3>], Tensor![1])| x.index_copy(Last, at, new), [1.0, 2.0, 3.0], [1], [9.0] => [1.0, 9.0, 3.0])]
    #[doc(alias = "scatter")]
    #[track_caller]
    pub fn index_copy<A, I, Count: Dim>(
        self,
        _: A,
        indices: Tensor<(Count,), Below<S::Dim>>,
        values: Tensor<S::Replace<Count>, E>,
    ) -> Self
    where
        S: HasAxis<A, I>,
    {
        Self::record(|trace| {
            let [x, indices, values] = trace.nodes([self.value, indices.value, values.value])?;
            trace.index_copy(x, S::AT, indices, values)
        })
    }

    /// The step of an axis that `choose` gives for its length.
    #[track_caller]
    pub(super) fn step<Out>(self, axis: usize, choose: impl Fn(usize) -> usize) -> Tensor<Out, E> {
        self.then(|trace, x| {
            let step = trace.narrow(x, axis, choose(trace.shape(x)[axis]), 1)?;
            trace.splice(step, axis, 1, &[])
        })
    }

    #[track_caller]
    fn reorder(self, axis: usize, source: impl Fn(usize, usize) -> usize) -> Self {
        self.then(|trace, x| {
            let len = trace.shape(x)[axis];
            trace.rearrange_axis(x, axis, len, |at| source(at, len))
        })
    }
}
