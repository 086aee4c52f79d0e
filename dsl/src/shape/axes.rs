//! What can be asked of a shape. The build script implements these for every rank and axis.
//!
//! A parameter named `Found` is for the compiler to infer: it keeps the impls for each axis apart.

use super::{Dim, Size, Times};

/// A tuple of up to six [`Dim`]s, outermost first.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "a shape is a tuple of up to six dims"
)]
pub trait Shape: 'static {
    /// `[usize; rank]`
    type Sizes: Copy + Default + AsRef<[usize]> + AsMut<[usize]> + Send + Sync;
    /// Each axis's size, if it is a constant.
    const FIXED: &[Option<usize>];
    /// How each axis's size is worked out at run time.
    fn sizes() -> Vec<Size>;
}

/// The last axis, whatever its dim.
#[derive(Debug, Clone, Copy, Default)]
pub struct Last;

/// The axis at a position, for when two have the same dim: `At::<1>`.
#[derive(Debug, Clone, Copy, Default)]
pub struct At<const INDEX: usize>;

/// A shape with the axis `A`: a dim, [`Last`] or an [`At`].
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` has no axis `{A}`",
    label = "no such axis"
)]
pub trait HasAxis<A, Found>: Shape {
    /// Its position.
    const AT: usize;
    /// Its position, as an [`At`].
    type Place;
    /// Its dim.
    type Dim: Dim;
    /// The other axes.
    type Without: Shape;
    /// The shape with another dim there.
    type Replace<New: Dim>: Shape;
}

/// A shape that has room for another axis.
#[diagnostic::on_unimplemented(message = "shape `{Self}` has no room for another axis")]
pub trait Lead: Shape {
    /// The shape with that axis at its end.
    type Then<New: Dim>: EndsWith<New, Lead = Self>;
}

/// A shape of any rank whose last axis is `D`. It is the one bound that most layers need.
#[diagnostic::on_unimplemented(
    message = "expected a last axis of `{D}`, found shape `{Self}`",
    label = "this takes a last axis of `{D}`"
)]
pub trait EndsWith<D: Dim>: Trails<(D,)> + HasAxis<Last, Last, Dim = D> {
    /// The other axes.
    type Lead: Lead<Then<D> = Self>;
}

/// `S` with its last axis changed from `In` to `Out`.
pub type With<S, In, Out> = <<S as EndsWith<In>>::Lead as Lead>::Then<Out>;

/// A shape that is `Tail`, or ends with it.
pub trait Trails<Tail> {}

#[diagnostic::do_not_recommend]
impl<S> Trails<S> for S {}

/// A shape in which `Inner` comes straight after `Outer`.
pub trait Adjacent<Outer, Inner, Found>: Shape {
    /// The position of `Outer`.
    const AT: usize;
    /// The shape with one axis in place of the two.
    type Merged<New: Dim>: Shape;
}

/// A dim that comes straight after `Outer` in the shape `S`.
///
/// The bound is on the method's last argument, or the compiler would guess that argument from the
/// shape and report a mere mismatch.
#[diagnostic::on_unimplemented(
    message = "shape `{S}` does not have `{Outer}` and then `{Self}` side by side",
    label = "only neighbours merge",
    note = "bring them together with `swap` first"
)]
pub trait Follows<Outer, S, New, Found> {
    /// The position of `Outer`.
    const AT: usize;
    /// The shape with `New` in place of the two.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl<Inner, Outer, S: Adjacent<Outer, Inner, I>, New: Dim, I> Follows<Outer, S, New, I> for Inner {
    const AT: usize = S::AT;
    type Out = S::Merged<New>;
}

/// A shape whose axis at `Place` can become two.
#[diagnostic::on_unimplemented(message = "shape `{Self}` has no room for another axis")]
pub trait Split<Place> {
    /// The result.
    type Out<Outer: Dim, Inner: Dim>: Shape;
}

/// A shape with axes at both places.
pub trait Swap<Place, OtherPlace> {
    /// The shape with them exchanged.
    type Out: Shape;
}

/// A shape with axes after its first.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` has nothing to flatten",
    label = "this needs two axes or more"
)]
pub trait Flatten: Shape {
    /// The first axis, and the product of the others.
    type Out: Shape;
}

/// A shape `[.., M, N]`.
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` holds no matrices",
    label = "this needs two axes or more"
)]
pub trait Matrices: Shape {
    /// `[.., N, M]`
    type Transposed: Shape;
}

/// A shape that can have another axis at `Place`: an [`At`], or [`Last`].
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` cannot have a new axis at `{Place}`",
    label = "expected `Last` or `At::<N>`, in a shape of up to five axes"
)]
pub trait Insert<Place>: Shape {
    /// Its position.
    const AT: usize;
    /// The shape with it.
    type Out<New: Dim>: Shape;
}

include!(concat!(env!("OUT_DIR"), "/axes.rs"));
