//! Windows, paddings and scale factors, and the sides that they give.

use super::{Dim, Extent, Fixed, Minus, More, Plus, Scaled, Strided, Twice};
use std::ops::{Add, Mul, Sub};
use typenum::{Const, Diff, Prod, Sum, ToUInt, U, U0, U1, U512};

/// A window along a side: its size, its stride, the padding before the side, its dilation, and the
/// padding after the side if that differs.
///
/// On an image it is square. A pair of windows gives the rows' and then the columns'.
#[derive(Debug, Clone, Copy, Default)]
pub struct Win<
    const SIZE: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const DILATION: usize = 1,
    const END_PADDING: usize = PADDING,
>;

/// A [`Win`] past the limits of the compiler's arithmetic. Its result is a formula, not a literal.
#[derive(Debug, Clone, Copy, Default)]
pub struct BigWin<const SIZE: usize, const STRIDE: usize = 1, const PADDING: usize = 0>;

/// Steps to add before an axis and after it, up to 64 in all.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pad<const BEFORE: usize, const AFTER: usize = BEFORE>;

/// A factor to scale sides up by.
#[derive(Debug, Clone, Copy, Default)]
pub struct By<const FACTOR: usize>;

pub struct Stride<const N: usize>;

/// A change to a side.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not supported",
    note = "a factor goes up to 32 and is made of 2, 3, 5 and 7, and padding goes up to 64"
)]
pub trait Step {
    /// The side afterwards.
    type Out<Side: Extent>: Extent;
}

include!(concat!(env!("OUT_DIR"), "/steps.rs"));

/// Arithmetic for the step that adds `Gain` and takes away `Loss`.
pub trait Less<Loss> {
    type Step: Step;
}

impl<Gain: Add<U512, Output: Sub<Loss, Output: Step>>, Loss> Less<Loss> for Gain {
    type Step = Diff<Sum<Gain, U512>, Loss>;
}

#[diagnostic::do_not_recommend]
impl<const BEFORE: usize, const AFTER: usize> Step for Pad<BEFORE, AFTER>
where
    Self: Total<Number: Less<U0>>,
{
    type Out<Side: Extent> = Shifted<Side, <Self as Total>::Number, U0>;
}

type Shifted<Side, Gain, Loss> = <<Gain as Less<Loss>>::Step as Step>::Out<Side>;

pub trait Total {
    type Number;
}

impl<const BEFORE: usize, const AFTER: usize> Total for Pad<BEFORE, AFTER>
where
    Const<BEFORE>: ToUInt<Output: Add<U<AFTER>>>,
    Const<AFTER>: ToUInt,
{
    type Number = Sum<U<BEFORE>, U<AFTER>>;
}

/// The steps from a window's first tap to its last.
pub struct Overhang<const SIZE: usize, const DILATION: usize>;

impl<const SIZE: usize, const DILATION: usize> Total for Overhang<SIZE, DILATION>
where
    Const<SIZE>: ToUInt<Output: Sub<U1, Output: Mul<U<DILATION>>>>,
    Const<DILATION>: ToUInt,
{
    type Number = Prod<Diff<U<SIZE>, U1>, U<DILATION>>;
}

/// A [`Win`] whose results the compiler can work out, or a [`BigWin`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a supported window",
    label = "expected `Win<size, stride, padding>`",
    note = "use `BigWin` for a stride above 32 or with a factor above 7, or if it cuts over 64 off a side"
)]
pub trait Window: Send + Sync + 'static {
    /// The window's size.
    type Size: Dim;
    /// How many times it fits along a side.
    type Out<Side: Extent>: Extent;
    /// The side that a transposed convolution gives.
    type Back<Side: Extent>: Extent;
    #[doc(hidden)]
    const GEOMETRY: ggshape_runtime::Window;
}

// A side gives `ceil((side + padding - overhang) / stride)`, and comes back as
// `side * stride + (overhang + 1) - (padding + stride)`.
#[diagnostic::do_not_recommend]
impl<const K: usize, const S: usize, const P: usize, const D: usize, const E: usize, Over, Padding>
    Window for Win<K, S, P, D, E>
where
    Overhang<K, D>: Total<Number = Over>,
    Pad<P, E>: Total<Number = Padding>,
    Const<S>: ToUInt,
    Padding: Less<Over> + Add<U<S>>,
    Over: Add<U1, Output: Less<Sum<Padding, U<S>>>>,
    Stride<S>: Step,
    By<S>: Step,
{
    type Size = Fixed<K>;
    type Out<Side: Extent> = <Stride<S> as Step>::Out<Shifted<Side, Padding, Over>>;
    type Back<Side: Extent> =
        Shifted<<By<S> as Step>::Out<Side>, Sum<Over, U1>, Sum<Padding, U<S>>>;
    const GEOMETRY: ggshape_runtime::Window =
        ggshape_runtime::Window { size: K, stride: S, padding: [P, E], dilation: D };
}

/// `Side + 2 * P + 1`
type Roomy<Side, const P: usize> = More<Plus<Side, Twice<Fixed<P>>>, 1>;

#[diagnostic::do_not_recommend]
impl<const K: usize, const S: usize, const P: usize> Window for BigWin<K, S, P> {
    type Size = Fixed<K>;
    type Out<Side: Extent> = Strided<Minus<Roomy<Side, P>, K>, S>;
    type Back<Side: Extent> =
        Scaled<Minus<Minus<Plus<Scaled<Minus<Side, 1>, S>, Fixed<K>>, P>, P>, 1>;
    const GEOMETRY: ggshape_runtime::Window =
        ggshape_runtime::Window { size: K, stride: S, padding: [P, P], dilation: 1 };
}

/// A [`Window`] for both sides of an image, or a pair of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a supported window",
    label = "expected `Win<size, stride, padding>`, or a pair of them",
    note = "use `BigWin` for a stride above 32 or with a factor above 7, or if it cuts over 64 off a side"
)]
#[allow(missing_docs)]
pub trait Window2d: Send + Sync + 'static {
    type Rows: Window;
    type Columns: Window;
    #[doc(hidden)]
    const GEOMETRIES: [ggshape_runtime::Window; 2] =
        [Self::Rows::GEOMETRY, Self::Columns::GEOMETRY];
}

#[diagnostic::do_not_recommend]
impl<W: Window> Window2d for W {
    type Rows = W;
    type Columns = W;
}

#[diagnostic::do_not_recommend]
impl<Rows: Window, Columns: Window> Window2d for (Rows, Columns) {
    type Rows = Rows;
    type Columns = Columns;
}
