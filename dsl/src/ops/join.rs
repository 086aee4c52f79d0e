//! Ops that join tensors, take them apart, and make an axis longer.

use super::example;
use crate::{
    Beside, Dim, Extent, Fill, Fixed, HasAxis, Insert, Pad, Plus, Shape, Step, Tensor, Times,
};
use ggshape_runtime::Op;

/// The two parts that [`Tensor::cut`] gives.
pub type Parts<A, B, E> = (Tensor<A, E>, Tensor<B, E>);

impl<S: Shape, E> Tensor<S, E> {
    /// This tensor and then another, along an axis whose dim becomes their sum.
    #[doc = example!(|(a, b): (Tensor![1], Tensor![2])| a.concat(Last, b), [1.0], [2.0, 3.0] => [1.0, 2.0, 3.0])]
    #[doc(alias = "cat")]
    #[track_caller]
    pub fn concat<A, I, P, T: Beside<S, P, Joined = Out>, Out>(
        self,
        _: A,
        other: Tensor<T, E>,
    ) -> Tensor<Out, E>
    where
        S: HasAxis<A, I, Place = P>,
    {
        Tensor::record(|trace| trace.apply(Op::Concat { axis: S::AT }, [self.value, other.value]))
    }

    /// The two parts of an axis `First + Second`.
    #[doc = example!(|x: Tensor![1 + 2]| x.cut(Last).1, [1.0, 2.0, 3.0] => [2.0, 3.0])]
    #[doc(alias = "split_with_sizes")]
    #[track_caller]
    pub fn cut<A, I, First: Dim, Second: Dim>(
        self,
        _: A,
    ) -> Parts<S::Replace<First>, S::Replace<Second>, E>
    where
        S: HasAxis<A, I, Dim = Plus<First, Second>>,
    {
        let first = self.then(|trace, x| trace.narrow(x, S::AT, 0, trace.size::<First>("cut")?));
        let second = self.then(|trace, x| {
            let start = trace.size::<First>("cut")?;
            trace.narrow(x, S::AT, start, trace.shape(x)[S::AT] - start)
        });
        (first, second)
    }

    /// The `N` equal parts of an axis `N * Part`.
    #[doc = example!(dims!(Embed); |qkv: Tensor![3 * Embed]| qkv.chunk(Last)[1], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0] => [3.0, 4.0])]
    #[track_caller]
    pub fn chunk<A, I, Part: Dim, const N: usize>(self, _: A) -> [Tensor<S::Replace<Part>, E>; N]
    where
        S: HasAxis<A, I, Dim = Times<Fixed<N>, Part>>,
    {
        let mut parts = [Tensor::of(self.value); N];
        for (index, part) in parts.iter_mut().enumerate() {
            *part = self.then(|trace, x| {
                let len = trace.shape(x)[S::AT] / N;
                trace.narrow(x, S::AT, index * len, len)
            });
        }
        parts
    }

    /// A tensor for each step of a literal axis.
    #[doc = example!(|x: Tensor![2, 1]| x.unbind(At::<0>)[1], [[1.0], [2.0]] => [2.0])]
    #[track_caller]
    pub fn unbind<A, I, const N: usize>(self, _: A) -> [Tensor<S::Without, E>; N]
    where
        S: HasAxis<A, I, Dim = Fixed<N>>,
    {
        let mut steps = [Tensor::of(self.value); N];
        for (index, step) in steps.iter_mut().enumerate() {
            *step = self.step(S::AT, |_| index);
        }
        steps
    }

    /// Tensors of one shape, side by side along a new axis.
    #[doc = example!(|x: Tensor![2]| Tensor::stack(Last, [x, -x]), [1.0, 2.0] => [[1.0, -1.0], [2.0, -2.0]])]
    #[track_caller]
    pub fn stack<Place, const N: usize>(_: Place, parts: [Self; N]) -> Tensor<S::Out<Fixed<N>>, E>
    where
        S: Insert<Place>,
    {
        Tensor::record(|trace| {
            let mut parts = trace.nodes(parts.map(|part| part.value))?;
            for part in &mut parts {
                *part = trace.splice(*part, S::AT, 0, &[1])?;
            }
            trace.concat(&parts, S::AT)
        })
    }

    /// A whole axis, `Count` times over.
    #[doc = example!(|x: Tensor![2]| x.repeat(Last, Fixed::<2>), [1.0, 2.0] => [1.0, 2.0, 1.0, 2.0])]
    #[doc(alias = "tile")]
    #[track_caller]
    pub fn repeat<A, I, Count: Dim>(
        self,
        _: A,
        _: Count,
    ) -> Tensor<S::Replace<Times<Count, S::Dim>>, E>
    where
        S: HasAxis<A, I>,
    {
        self.then(|trace, x| trace.repeat(x, S::AT, trace.size::<Count>("repeat")?, true))
    }

    /// Each step of an axis, `Count` times in a row.
    #[doc = example!(|x: Tensor![2]| x.repeat_interleave(Last, Fixed::<2>), [1.0, 2.0] => [1.0, 1.0, 2.0, 2.0])]
    #[track_caller]
    pub fn repeat_interleave<A, I, Count: Dim>(
        self,
        _: A,
        _: Count,
    ) -> Tensor<S::Replace<Times<S::Dim, Count>>, E>
    where
        S: HasAxis<A, I>,
    {
        self.then(|trace, x| trace.repeat(x, S::AT, trace.size::<Count>("repeat")?, false))
    }
}

impl<S: Shape> Tensor<S> {
    /// Adds steps before an axis and after it.
    #[doc = example!(|x: Tensor![3]| x.pad(Last, Pad::<2, 1>, Fill::Reflect), [1.0, 2.0, 3.0] => [3.0, 2.0, 1.0, 2.0, 3.0, 2.0])]
    #[track_caller]
    pub fn pad<A, I, const BEFORE: usize, const AFTER: usize>(
        self,
        _: A,
        _: Pad<BEFORE, AFTER>,
        fill: Fill,
    ) -> Tensor<S::Replace<<Pad<BEFORE, AFTER> as Step>::Out<S::Dim>>>
    where
        S: HasAxis<A, I, Dim: Extent>,
        Pad<BEFORE, AFTER>: Step,
    {
        self.then(|trace, x| trace.pad(x, S::AT, [BEFORE, AFTER], fill))
    }

    /// Adds `before` steps before an axis, and enough after it to make it `Len` long.
    #[doc = example!(|x: Tensor![1]| x.pad_to(Last, 1, Fixed::<4>, Fill::Zeros), [7.0] => [0.0, 7.0, 0.0, 0.0])]
    #[track_caller]
    pub fn pad_to<A, I, Len: Dim>(
        self,
        _: A,
        before: usize,
        _: Len,
        fill: Fill,
    ) -> Tensor<S::Replace<Len>>
    where
        S: HasAxis<A, I>,
    {
        self.then(|trace, x| {
            let (used, len) =
                (trace.shape(x)[S::AT].saturating_add(before), trace.size::<Len>("pad")?);
            let too_long = || trace.refuse("pad", format!("{used} steps do not fit in {len}"));
            trace.pad(x, S::AT, [before, len.checked_sub(used).ok_or_else(too_long)?], fill)
        })
    }
}
