//! Arithmetic on a side, worked out by the compiler with no bounds for users to write.

use super::{
    Dim, Factors, Fixed, Named, Plus, Quotient, Times,
    size::{Size, Term},
};
use std::marker::PhantomData;

/// A dim that a window can slide along: any but a literal above 1024. Divisions round up.
#[diagnostic::on_unimplemented(
    message = "a window cannot slide along `{Self}`",
    note = "bound a generic side by `Extent`, and name a literal above 1024 in `dims!`"
)]
#[allow(missing_docs)]
pub trait Extent: Dim {
    type Pred: Extent;
    type Succ: Extent<Pred = Self>;
    type Half: Extent;
    type Third: Extent;
    type Fifth: Extent;
    type Seventh: Extent;
    type Twice: Extent<Half = Self>;
    type Thrice: Extent;
    type Fivefold: Extent;
    type Sevenfold: Extent;
}

/// Declares dims that are a function of another. Each row gives the size at run time and, for a
/// constant, at compile time.
macro_rules! derived_dims {
    ($($(#[$doc:meta])* $name:ident<D $(, $n:ident)?> = $term:expr, |$size:ident| $fixed:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default)]
        pub struct $name<D $(, const $n: usize)?>(PhantomData<D>);

        #[diagnostic::do_not_recommend]
        impl<D: Dim $(, const $n: usize)?> Dim for $name<D $(, $n)?> {
            const FIXED: Option<usize> = if let Some($size) = D::FIXED { $fixed } else { None };
            fn size() -> Size {
                $term
            }
        }
    )*};
}

derived_dims! {
    /// `D - N`.
    Minus<D, N> = Size(Term::Minus(Box::new(D::size()), N)), |size| size.checked_sub(N);
    /// `D + N`.
    More<D, N> = Plus::<D, Fixed<N>>::size(), |size| size.checked_add(N);
    /// `D / N`, rounded up.
    Strided<D, N> = Size(Term::Strided(Box::new(D::size()), N)), |size| Some(size.div_ceil(N));
    /// `D / 2`, rounded up.
    Half<D> = Strided::<D, 2>::size(), |size| Some(size.div_ceil(2));
    /// `D * N`.
    Scaled<D, N> = Times::<D, Fixed<N>>::size(), |size| size.checked_mul(N);
    /// `D * 2`. A model that takes such a side can halve it and get it back.
    Twice<D> = Scaled::<D, 2>::size(), |size| size.checked_mul(2);
    /// `D * 2 - 1`, which halves to `D` as well.
    NearlyTwice<D> = Minus::<Twice<D>, 1>::size(), |size| size.saturating_mul(2).checked_sub(1);
}

#[diagnostic::do_not_recommend]
impl<D> Factors<D, Fixed<2>> for Twice<D> {}

macro_rules! symbolic_scalings {
    ($half:ty) => {
        type Half = $half;
        type Third = Strided<Self, 3>;
        type Fifth = Strided<Self, 5>;
        type Seventh = Strided<Self, 7>;
        type Twice = Twice<Self>;
        type Thrice = Scaled<Self, 3>;
        type Fivefold = Scaled<Self, 5>;
        type Sevenfold = Scaled<Self, 7>;
    };
}

macro_rules! symbolic_extents {
    ($([$($generics:tt)*] $dim:ty => $pred:ty, $half:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Extent for $dim {
            type Pred = $pred;
            type Succ = More<Self, 1>;
            symbolic_scalings!($half);
        }
    )*};
}

symbolic_extents! {
    [D: Named] D => Minus<Self, 1>, Half<Self>;
    [D: Extent] Twice<D> => NearlyTwice<D>, D;
    [D: Extent] NearlyTwice<D> => Minus<Twice<D>, 2>, D;
    [D: Dim] Half<D> => Minus<Self, 1>, Half<Self>;
    [D: Dim, const N: usize] Strided<D, N> => Minus<Self, 1>, Half<Self>;
    [D: Dim, const N: usize] Scaled<D, N> => Minus<Self, 1>, Half<Self>;
    [A: Dim, B: Dim] Times<A, B> => Minus<Self, 1>, Half<Self>;
    [A: Dim, B: Dim] Plus<A, B> => Minus<Self, 1>, Half<Self>;
    [A: Dim, B: Dim] Quotient<A, B> => Minus<Self, 1>, Half<Self>;
}

include!(concat!(env!("OUT_DIR"), "/extents.rs"));
