//! Arithmetic on literal dims, by way of typenum. Its types stay behind these traits' messages.

use super::{Dim, Factors, Fixed, Plus, Times};
use std::ops::{Add, Mul};
use typenum::{Const, Prod, Sum, ToUInt};

/// A dim made of literals alone, each up to 1024 or a power of two.
pub trait Literal {
    /// Its size, as a typenum number.
    type Number;
}

impl<const N: usize> Literal for Fixed<N>
where
    Const<N>: ToUInt,
{
    type Number = typenum::U<N>;
}

impl<A: Literal<Number: Mul<B::Number>>, B: Literal> Literal for Times<A, B> {
    type Number = Prod<A::Number, B::Number>;
}

impl<A: Literal<Number: Add<B::Number>>, B: Literal> Literal for Plus<A, B> {
    type Number = Sum<A::Number, B::Number>;
}

/// A typenum number from 1 to 1024.
pub trait Numeral {
    /// The dim of that size.
    type Dim: Dim;
}

include!(concat!(env!("OUT_DIR"), "/literals.rs"));

/// A sum or product of literals that can be written as one.
#[diagnostic::on_unimplemented(
    message = "cannot write `{Self}` as one literal",
    label = "it has a name in it, or is above 1024",
    note = "drop `literal` and give the next layer the product, as in `Linear<{{ 64 * 7 * 7 }}, 128>`"
)]
pub trait Fold {
    /// That literal.
    type Out: Dim;
}

#[diagnostic::do_not_recommend]
impl<D: Literal<Number: Numeral>> Fold for D {
    type Out = <D::Number as Numeral>::Dim;
}

/// A dim whose literals multiply to `N`, which `Spelling` has as a typenum number.
#[diagnostic::on_unimplemented(
    message = "`flatten` gives `{Self}` values, not {N}",
    label = "this must be the product of the flattened axes"
)]
pub trait AmountsTo<const N: usize, Spelling> {}

pub trait Equals<Other> {}
impl<T> Equals<T> for T {}

#[diagnostic::do_not_recommend]
impl<const N: usize, Spelling: Literal, D: Literal<Number: Equals<Spelling::Number>>>
    AmountsTo<N, Spelling> for D
{
}

#[diagnostic::do_not_recommend]
impl<const N: usize, const A: usize, const B: usize> Factors<Fixed<A>, Fixed<B>> for Fixed<N> where
    Times<Fixed<A>, Fixed<B>>: AmountsTo<N, Self>
{
}

#[diagnostic::do_not_recommend]
impl<const N: usize, const A: usize, const B: usize, const C: usize>
    Factors<Times<Fixed<A>, Fixed<B>>, Fixed<C>> for Fixed<N>
where
    Times<Times<Fixed<A>, Fixed<B>>, Fixed<C>>: AmountsTo<N, Self>,
{
}
