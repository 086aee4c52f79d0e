//! Ops that reorder, split, merge and name axes.

use super::example;
use crate::{
    AmountsTo, Completes, Dim, Fixed, Flatten, Fold, Follows, HasAxis, Insert, Matches, Matrices,
    Orders, Shape, Split, Swap, Tensor, Times,
};

impl<S: Shape, E> Tensor<S, E> {
    /// The size of an axis in this call.
    #[doc = example!(dims!(Seq); |x: Tensor![Seq]| x / x.size(Seq) as f32, [2.0, 4.0] => [1.0, 2.0])]
    #[track_caller]
    pub fn size<A, I>(self, _: A) -> usize
    where
        S: HasAxis<A, I>,
    {
        // Once an op has failed nothing else is recorded, so any size will do.
        let mut size = 1;
        let _: Self = self.then(|trace, x| {
            size = trace.shape(x)[S::AT];
            Ok(x)
        });
        size
    }

    /// Exchanges two axes.
    #[doc = example!(dims!(Rows, Columns); |x: Tensor![Rows, Columns]| x.swap(Rows, Columns), [[1.0, 2.0]] => [[1.0], [2.0]])]
    #[doc(alias("transpose", "swapaxes"))]
    #[track_caller]
    pub fn swap<A, B, I, J, P, Q, Out>(self, _: A, _: B) -> Tensor<Out, E>
    where
        S: HasAxis<A, I, Place = P> + HasAxis<B, J, Place = Q> + Swap<P, Q, Out = Out>,
    {
        self.then(|trace, x| trace.swap(x, <S as HasAxis<A, I>>::AT, <S as HasAxis<B, J>>::AT))
    }

    /// Exchanges the last two axes.
    #[doc = example!(|x: Tensor![1, 2]| x.transpose(), [[1.0, 2.0]] => [[1.0], [2.0]])]
    #[track_caller]
    pub fn transpose<Out>(self) -> Tensor<Out, E>
    where
        S: Matrices<Transposed = Out>,
    {
        self.then(|trace, x| trace.swap(x, S::FIXED.len() - 2, S::FIXED.len() - 1))
    }

    /// Puts the axes in the order of a tuple.
    #[doc = example!(dims!(H, W, C); |x: Tensor![H, W, C]| x.permute((C, H, W)), [[[1.0, 2.0], [3.0, 4.0]]] => [[[1.0, 3.0]], [[2.0, 4.0]]])]
    #[track_caller]
    pub fn permute<Order: Orders<S, I, Out = Out>, I, Out>(self, _: Order) -> Tensor<Out, E> {
        self.then(|trace, x| trace.permute(x, Order::ORDER))
    }

    /// Makes two axes of the axis `Outer * Inner`.
    #[doc = example!(dims!(Heads = 2, HeadDim); |x: Tensor![Heads * HeadDim]| x.split(Heads, HeadDim), [1.0, 2.0, 3.0, 4.0] => [[1.0, 2.0], [3.0, 4.0]])]
    #[doc(alias("view", "reshape", "unflatten"))]
    #[track_caller]
    pub fn split<Outer: Dim, Inner: Dim, I, P>(
        self,
        _: Outer,
        _: Inner,
    ) -> Tensor<S::Out<Outer, Inner>, E>
    where
        S: HasAxis<Times<Outer, Inner>, I, Place = P> + Split<P>,
    {
        self.divide::<Outer, Inner, _>(S::AT)
    }

    /// [`Self::split`] for `dyn` dims, which have no size of their own: `Outer` gets `size` steps.
    #[doc = example!(dims!(dyn Heads, dyn HeadDim); |x: Tensor![Heads * HeadDim]| x.split_sized(Heads, 2, HeadDim), [1.0, 2.0, 3.0, 4.0] => [[1.0, 2.0], [3.0, 4.0]])]
    #[track_caller]
    pub fn split_sized<Outer: Dim, Inner: Dim, I, P>(
        self,
        _: Outer,
        size: usize,
        _: Inner,
    ) -> Tensor<S::Out<Outer, Inner>, E>
    where
        S: HasAxis<Times<Outer, Inner>, I, Place = P> + Split<P>,
    {
        self.then(|trace, x| {
            let (total, outer) = (trace.shape(x)[S::AT], Outer::size());
            if !total.is_multiple_of(size) {
                let problem = format!("an axis of {total} does not split into {size} `{outer}`");
                return Err(trace.refuse("split", problem));
            }
            trace.equate("split", &outer, size)?;
            trace.equate("split", &Inner::size(), total / size)?;
            trace.splice(x, S::AT, 1, &[size, total / size])
        })
    }

    /// Makes two axes of one that is declared to be their product, or of a literal that is.
    #[doc = example!(dims!(Heads = 2, HeadDim, Embed = Heads * HeadDim); |x: Tensor![Embed]| x.split_axis(Embed, Heads, HeadDim), [1.0, 2.0] => [[1.0], [2.0]])]
    #[track_caller]
    pub fn split_axis<A, Outer: Dim, Inner: Dim + Completes<D, Outer>, I, P, D>(
        self,
        _: A,
        _: Outer,
        _: Inner,
    ) -> Tensor<S::Out<Outer, Inner>, E>
    where
        S: HasAxis<A, I, Place = P, Dim = D> + Split<P>,
    {
        self.divide::<Outer, Inner, _>(S::AT)
    }

    /// Makes the axis `Outer * Inner` of two neighbours.
    #[doc = example!(dims!(Heads, HeadDim); |x: Tensor![Heads, HeadDim]| x.merge(Heads, HeadDim), [[1.0], [2.0]] => [1.0, 2.0])]
    #[doc(alias("view", "reshape"))]
    #[track_caller]
    pub fn merge<A, B: Follows<A, S, Times<A, B>, I, Out = Out>, I, Out>(
        self,
        _: A,
        _: B,
    ) -> Tensor<Out, E> {
        self.unite(B::AT, 2)
    }

    /// Makes one axis, `D`, of two neighbours whose product it is declared to be.
    #[doc = example!(dims!(Heads, HeadDim, Embed = Heads * HeadDim); |x: Tensor![Heads, HeadDim]| x.merge_into(Embed, Heads, HeadDim), [[1.0], [2.0]] => [1.0, 2.0])]
    #[track_caller]
    pub fn merge_into<D, A, B: Follows<A, S, D, I, Out = Out> + Completes<D, A>, I, Out>(
        self,
        _: D,
        _: A,
        _: B,
    ) -> Tensor<Out, E> {
        self.unite(B::AT, 2)
    }

    /// Makes one axis of all but the first.
    #[doc = example!(|x: Tensor![1, 2, 1]| x.flatten(), [[[1.0], [2.0]]] => [[1.0, 2.0]])]
    #[track_caller]
    pub fn flatten<Out>(self) -> Tensor<Out, E>
    where
        S: Flatten<Out = Out>,
    {
        self.unite(1, S::FIXED.len() - 1)
    }

    /// Adds an axis of size 1.
    #[doc = example!(|x: Tensor![2]| x.unsqueeze(Last), [1.0, 2.0] => [[1.0], [2.0]])]
    #[track_caller]
    pub fn unsqueeze<Place>(self, place: Place) -> Tensor<S::Out<Fixed<1>>, E>
    where
        S: Insert<Place>,
    {
        self.expand(place, Fixed)
    }

    /// Adds an axis, along which the tensor is repeated.
    #[doc = example!(|x: Tensor![2]| x.expand(At::<0>, Fixed::<2>), [1.0, 2.0] => [[1.0, 2.0], [1.0, 2.0]])]
    #[track_caller]
    pub fn expand<Place, New: Dim>(self, _: Place, _: New) -> Tensor<S::Out<New>, E>
    where
        S: Insert<Place>,
    {
        self.then(|trace, x| {
            let x = trace.splice(x, S::AT, 0, &[1])?;
            trace.broadcast(x, &trace.shape(x).with(S::AT, trace.size::<New>("expand")?))
        })
    }

    /// Takes away an axis of size 1.
    #[doc = example!(|x: Tensor![1, 2]| x.squeeze(At::<0>), [[1.0, 2.0]] => [1.0, 2.0])]
    #[track_caller]
    pub fn squeeze<A: NamesOne<S, I, Without = Out>, I, Out>(self, _: A) -> Tensor<Out, E> {
        self.then(|trace, x| trace.splice(x, A::AT, 1, &[]))
    }

    /// Gives an axis another dim. This declares an equality that types cannot prove: it is checked
    /// once sizes are known, and gives the dim its size if it has none.
    #[doc = example!(dims!(Seq, Past); |x: Tensor![Seq]| x.rename(Seq, Past).expand(At::<0>, Seq), [1.0, 2.0] => [[1.0, 2.0], [1.0, 2.0]])]
    #[track_caller]
    pub fn rename<A, I, New: Dim>(self, _: A, _: New) -> Tensor<S::Replace<New>, E>
    where
        S: HasAxis<A, I>,
    {
        self.then(|trace, x| {
            trace.equate("rename", &New::size(), trace.shape(x)[S::AT]).map(|()| x)
        })
    }

    /// Works out an axis that is a sum or product of literals, up to 1024: `16 * 5 * 5` becomes `400`.
    #[doc = example!(|(x, y): (Tensor![1 + 1], Tensor![2])| x.literal(Last) + y, [1.0, 2.0], [3.0, 3.0] => [4.0, 5.0])]
    pub fn literal<A, I, D: Fold<Out = Size>, Size: Dim>(self, _: A) -> Tensor<S::Replace<Size>, E>
    where
        S: HasAxis<A, I, Dim = D>,
    {
        Tensor::of(self.value)
    }

    /// This tensor, with an error in words if its shape is not the expected one.
    #[doc(hidden)]
    pub fn declared_as<Expected>(self) -> Tensor<Expected, E>
    where
        S: Matches<Expected>,
    {
        Tensor::of(self.value)
    }

    #[track_caller]
    pub(crate) fn divide<Outer: Dim, Inner: Dim, Out>(self, at: usize) -> Tensor<Out, E> {
        self.then(|trace, x| {
            let sizes = trace.factorise(trace.shape(x)[at], &[Outer::size(), Inner::size()])?;
            trace.splice(x, at, 1, &sizes)
        })
    }

    #[track_caller]
    pub(crate) fn unite<Out>(self, at: usize, count: usize) -> Tensor<Out, E> {
        self.then(|trace, x| {
            trace.splice(x, at, count, &[trace.shape(x)[at..at + count].iter().product()])
        })
    }
}

/// What `model!` does between `flatten` and a layer that takes `N` values.
pub fn fold<const N: usize, Spelling, Batch, D: AmountsTo<N, Spelling>>(
    x: Tensor<(Batch, D)>,
) -> Tensor<(Batch, Fixed<N>)> {
    Tensor::of(x.value)
}

/// An axis of `S` whose size is the literal 1.
#[diagnostic::on_unimplemented(
    message = "shape `{S}` has no axis `{Self}` of size `1`",
    note = "`get` takes one step of any axis"
)]
pub trait NamesOne<S, Found> {
    const AT: usize;
    type Without;
}

#[diagnostic::do_not_recommend]
impl<A, S: HasAxis<A, Found, Dim: Matches<Fixed<1>>>, Found> NamesOne<S, Found> for A {
    const AT: usize = S::AT;
    type Without = S::Without;
}
