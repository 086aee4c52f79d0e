//! How one shape can stand to another. The build script implements these for every rank.
//!
//! Each is a bound on a method's last argument. On an earlier one, the compiler would guess the later
//! arguments from it, and report a mere mismatch in place of the trait's message.

use super::{At, Dim, Factors, Fixed, HasAxis, Plus, Shape, Times};

/// A shape that has all of `Part`'s axes, in their order.
#[diagnostic::on_unimplemented(
    message = "cannot broadcast shape `{Part}` to `{Self}`",
    label = "each of its axes must be there, in the same order"
)]
pub trait Contains<Part, Found>: Shape {
    /// Where they are.
    const PLACES: &[usize];
}

/// A shape that is `Target` but for axes of size 1.
pub trait StretchesTo<Target, Found> {}

pub trait Stretches<Target, How> {}
impl<D> Stretches<D, Whole> for D {}
impl<D> Stretches<D, Product> for Fixed<1> {}

/// A shape that a pattern of [`rearrange!`](crate::rearrange) or [`einsum!`](crate::einsum) describes.
#[diagnostic::on_unimplemented(
    message = "expected shape `{Pattern}`, found `{Self}`",
    label = "the tensor does not match its pattern"
)]
pub trait Fits<Pattern, Kinds> {}

#[doc(hidden)]
pub struct Whole;
#[doc(hidden)]
pub struct Product;

pub trait Is<Pattern, Kind> {}
impl<D> Is<D, Whole> for D {}
impl<D: Factors<A, B>, A, B> Is<Times<A, B>, Product> for D {}

/// A shape whose axes `Order` names, each once.
#[diagnostic::on_unimplemented(
    message = "`{Order}` is not an order of the axes of `{Self}`",
    label = "this must name each axis once"
)]
pub trait Permute<Order, Found>: Shape {
    /// Their positions.
    const ORDER: &[usize];
    /// Their dims.
    type Out: Shape;
}

pub trait Differs<Place> {}

/// A tuple that names each axis of `S` once.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an order of the axes of `{S}`",
    label = "this must name each axis once"
)]
pub trait Orders<S, Found> {
    /// Their positions.
    const ORDER: &[usize];
    /// Their dims.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<Order, S: Permute<Order, Found>, Found> Orders<S, Found> for Order {
    const ORDER: &[usize] = S::ORDER;
    type Out = S::Out;
}

/// A shape that differs from `Other` on the axis at `Place` alone, if at all.
#[diagnostic::on_unimplemented(
    message = "shapes `{Other}` and `{Self}` must agree on all axes but `{Place}`",
    note = "halving rounds up, so doubling does not undo it: use `resize_like`, or take sides of `Twice<..>`"
)]
pub trait Beside<Other, Place>: Shape {
    /// The two, end to end.
    type Joined: Shape;
}

/// The shape `[.., K, N]` or `[K, N]`, where `Left` is `[.., M, K]`.
#[diagnostic::on_unimplemented(
    message = "cannot multiply shape `{Left}` by `{Self}`",
    label = "[.., M, K] takes [.., K, N] with the same leading axes, or [K, N]"
)]
pub trait Multiplies<Left>: Shape {
    /// `[.., M, N]`
    type Out: Shape;
}

/// The same shape as `Expected`.
#[diagnostic::on_unimplemented(
    message = "expected shape `{Expected}`, found `{Self}`",
    label = "the steps give `{Self}`"
)]
pub trait Matches<Expected> {}

#[diagnostic::do_not_recommend]
impl<S> Matches<S> for S {}

include!(concat!(env!("OUT_DIR"), "/relations.rs"));
