//! The sizes that sliding windows give, worked out by the compiler with no bounds for users to write.

use super::{
    Dim, Fixed, Named, Shape,
    size::{Size, Term},
};
use std::marker::PhantomData;

/// A square window: its size, its stride, and the padding on each side.
#[derive(Debug, Clone, Copy, Default)]
pub struct Win<const SIZE: usize, const STRIDE: usize = 1, const PADDING: usize = 0>;

/// A [`Win`] whose results the compiler can work out.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a supported window",
    label = "expected `Win<size, stride, padding>`",
    note = "size and stride go up to 32, a stride's factors are 2, 3, 5 or 7, and padding is under half the size"
)]
pub trait Window: Send + Sync + 'static {
    /// The window's side.
    type Size: Dim;
    /// How many times it fits along a side.
    type Out<Side: Extent>: Extent;
    #[doc(hidden)]
    const GEOMETRY: ggshape_runtime::Window;
}

#[diagnostic::do_not_recommend]
impl<const SIZE: usize, const STRIDE: usize, const PADDING: usize> Window
    for Win<SIZE, STRIDE, PADDING>
where
    Overhang<SIZE, PADDING>: Step,
    Stride<STRIDE>: Step,
{
    type Size = Fixed<SIZE>;
    type Out<Side: Extent> =
        <Stride<STRIDE> as Step>::Out<<Overhang<SIZE, PADDING> as Step>::Out<Side>>;
    const GEOMETRY: ggshape_runtime::Window =
        ggshape_runtime::Window { size: SIZE, stride: STRIDE, padding: PADDING };
}

pub struct Overhang<const SIZE: usize, const PADDING: usize>;
pub struct Stride<const N: usize>;

pub trait Step {
    type Out<Side: Extent>: Extent;
}

/// A dim that a window can slide along: a name, or a literal up to 1024. Divisions round up.
#[diagnostic::on_unimplemented(
    message = "a window cannot slide along `{Self}`",
    note = "bound a generic side by `Extent`, and name a literal above 1024 in `dims!`"
)]
#[allow(missing_docs)]
pub trait Extent: Dim {
    type Pred: Extent;
    type Half: Extent;
    type Third: Extent;
    type Fifth: Extent;
    type Seventh: Extent;
}

/// `D - N`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Minus<D, const N: usize>(PhantomData<D>);

/// `D / 2`, rounded up.
#[derive(Debug, Clone, Copy, Default)]
pub struct Half<D>(PhantomData<D>);

/// `D / N`, rounded up.
#[derive(Debug, Clone, Copy, Default)]
pub struct Strided<D, const N: usize>(PhantomData<D>);

macro_rules! symbolic_divisions {
    () => {
        type Half = Half<Self>;
        type Third = Strided<Self, 3>;
        type Fifth = Strided<Self, 5>;
        type Seventh = Strided<Self, 7>;
    };
}

macro_rules! symbolic_extents {
    ($([$($generics:tt)*] $dim:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Extent for $dim {
            type Pred = Minus<Self, 1>;
            symbolic_divisions!();
        }
    )*};
}

symbolic_extents!([D: Named] D, [D: Dim] Half<D>, [D: Dim, const N: usize] Strided<D, N>);
include!(concat!(env!("OUT_DIR"), "/windows.rs"));

#[diagnostic::do_not_recommend]
impl<D: Dim, const N: usize> Dim for Minus<D, N> {
    const FIXED: Option<usize> = if let Some(size) = D::FIXED { size.checked_sub(N) } else { None };
    fn size() -> Size {
        Size(Term::Minus(Box::new(D::size()), N))
    }
}

#[diagnostic::do_not_recommend]
impl<D: Dim, const N: usize> Dim for Strided<D, N> {
    const FIXED: Option<usize> =
        if let Some(size) = D::FIXED { Some(size.div_ceil(N)) } else { None };
    fn size() -> Size {
        Size(Term::Strided(Box::new(D::size()), N))
    }
}

#[diagnostic::do_not_recommend]
impl<D: Dim> Dim for Half<D> {
    const FIXED: Option<usize> = Strided::<D, 2>::FIXED;
    fn size() -> Size {
        Strided::<D, 2>::size()
    }
}

/// The shape `[Batch, Channels, Height, Width]`.
#[diagnostic::on_unimplemented(
    message = "expected images of shape `(_, {Channels}, _, _)`, found `{Self}`",
    label = "this takes [batch, channels, height, width]",
    note = "a generic height or width needs the bound `Extent`, and a literal one goes up to 1024"
)]
pub trait Image<Channels>: Shape {
    /// The shape after a window has passed over it, with other channels.
    type Slid<Out: Dim, W: Window>: Shape;
}

#[diagnostic::do_not_recommend]
impl<Batch: Dim, Channels: Dim, Height: Extent, Width: Extent> Image<Channels>
    for (Batch, Channels, Height, Width)
{
    type Slid<Out: Dim, W: Window> = (Batch, Out, W::Out<Height>, W::Out<Width>);
}

/// Faced with a trait's only impl, the compiler quotes it at length. This is a second one.
pub enum Decoy {}

#[diagnostic::do_not_recommend]
impl Image<Decoy> for () {
    type Slid<Out: Dim, W: Window> = ();
}
