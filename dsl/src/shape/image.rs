//! The shapes that windows slide over.

use super::{Dim, Extent, Fixed, Shape, Step, Window, Window2d};

/// The shape `[Batch, Channels, Height, Width]`.
#[diagnostic::on_unimplemented(
    message = "expected images of shape `(_, {Channels}, _, _)`, found `{Self}`",
    label = "this takes [batch, channels, height, width]",
    note = "a generic height or width needs the bound `Extent`, and a literal one goes up to 1024"
)]
#[allow(missing_docs)]
pub trait Image<Channels>: Shape {
    type Batch: Dim;
    type Height: Extent;
    type Width: Extent;
    /// The shape after a window has passed over it, with other channels.
    type Slid<Out: Dim, W: Window2d>: Shape;
    /// The shape after a transposed convolution.
    type Spread<Out: Dim, W: Window2d>: Shape;
    /// The shape with both sides changed.
    type Stepped<By: Step>: Shape;
}

#[diagnostic::do_not_recommend]
impl<Batch: Dim, Channels: Dim, H: Extent, V: Extent> Image<Channels> for (Batch, Channels, H, V) {
    type Batch = Batch;
    type Height = H;
    type Width = V;
    type Slid<Out: Dim, W: Window2d> =
        (Batch, Out, <W::Rows as Window>::Out<H>, <W::Columns as Window>::Out<V>);
    type Spread<Out: Dim, W: Window2d> =
        (Batch, Out, <W::Rows as Window>::Back<H>, <W::Columns as Window>::Back<V>);
    type Stepped<By: Step> = (Batch, Channels, By::Out<H>, By::Out<V>);
}

/// The shape `[Batch, Channels, Length]`.
#[diagnostic::on_unimplemented(
    message = "expected signals of shape `(_, {Channels}, _)`, found `{Self}`",
    label = "this takes [batch, channels, length]",
    note = "a generic length needs the bound `Extent`, and a literal one goes up to 1024"
)]
pub trait Signal<Channels>: Shape {
    /// The shape after a window has passed along it, with other channels.
    type Slid<Out: Dim, W: Window>: Shape;
    /// The shape after a transposed convolution.
    type Spread<Out: Dim, W: Window>: Shape;
}

#[diagnostic::do_not_recommend]
impl<Batch: Dim, Channels: Dim, Length: Extent> Signal<Channels> for (Batch, Channels, Length) {
    type Slid<Out: Dim, W: Window> = (Batch, Out, W::Out<Length>);
    type Spread<Out: Dim, W: Window> = (Batch, Out, W::Back<Length>);
}

/// Faced with a trait's only impl, the compiler quotes it at length. This makes a second one.
pub enum Decoy {}

#[diagnostic::do_not_recommend]
impl Image<Decoy> for () {
    type Batch = Fixed<1>;
    type Height = Fixed<1>;
    type Width = Fixed<1>;
    type Slid<Out: Dim, W: Window2d> = ();
    type Spread<Out: Dim, W: Window2d> = ();
    type Stepped<By: Step> = ();
}

#[diagnostic::do_not_recommend]
impl Signal<Decoy> for () {
    type Slid<Out: Dim, W: Window> = ();
    type Spread<Out: Dim, W: Window> = ();
}

/// A shape whose axis 1 is `Channels`.
#[diagnostic::on_unimplemented(
    message = "expected `{Channels}` channels on axis 1, found shape `{Self}`",
    label = "this takes [batch, channels, ..]"
)]
pub trait HasChannels<Channels>: Shape {}

#[diagnostic::do_not_recommend]
impl<Channels, S: super::HasAxis<super::At<1>, (), Dim = Channels>> HasChannels<Channels> for S {}
