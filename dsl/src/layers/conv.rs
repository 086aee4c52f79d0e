//! Convolutions, in f32. `Groups` divides the channels, in and out, into runs that do not mix.

use super::per_channel;
use crate::{
    Dim, Fixed, Image, Param, Quotient, Shape, Signal, Tensor, Window, Window2d, module,
    ops::Filters, trace::Trace,
};
use ggshape_runtime::{Binary, NodeId, Op, Result};

type Geometry = [ggshape_runtime::Window; 2];

/// `Conv2d<3, 64, Win<7, 2, 3>>`, or `Conv2d<32, 32, Win<3, 1, 1>, 32>` for a depthwise one.
#[module]
pub struct Conv2d<In: Dim, Out: Dim, W: Window2d, Groups: Dim = Fixed<1>> {
    weight: Param<Filters<Out, Quotient<In, Groups>, W>>,
    bias: Option<Param![Out]>,
}

impl<In: Dim, Out: Dim, W: Window2d, Groups: Dim> Conv2d<In, Out, W, Groups> {
    /// `[Batch, In, ..]` to `[Batch, Out, ..]`, with the sides that the window gives.
    #[track_caller]
    pub fn forward<S: Image<In>>(&self, x: Tensor<S>) -> Tensor<S::Slid<Out, W>> {
        convolve(x, (&self.weight, &self.bias), Groups::default(), plain, W::GEOMETRIES)
    }
}

/// `Conv1d<80, 384, Win<3, 1, 1>>`
#[module]
pub struct Conv1d<In: Dim, Out: Dim, W: Window, Groups: Dim = Fixed<1>> {
    weight: Param<(Out, Quotient<In, Groups>, W::Size)>,
    bias: Option<Param![Out]>,
}

impl<In: Dim, Out: Dim, W: Window, Groups: Dim> Conv1d<In, Out, W, Groups> {
    /// `[Batch, In, ..]` to `[Batch, Out, ..]`, with the length that the window gives.
    #[track_caller]
    pub fn forward<S: Signal<In>>(&self, x: Tensor<S>) -> Tensor<S::Slid<Out, W>> {
        convolve(x, (&self.weight, &self.bias), Groups::default(), plain, along::<W>())
    }
}

/// `ConvTranspose2d<64, 32, Win<4, 2, 1>>`. The padding is cut off the result, so PyTorch's
/// `output_padding` is that much less end padding: `Win<3, 2, 1, 1, 0>` doubles a side.
#[module]
pub struct ConvTranspose2d<In: Dim, Out: Dim, W: Window2d, Groups: Dim = Fixed<1>> {
    weight: Param<Filters<In, Quotient<Out, Groups>, W>>,
    bias: Option<Param![Out]>,
}

impl<In: Dim, Out: Dim, W: Window2d, Groups: Dim> ConvTranspose2d<In, Out, W, Groups> {
    /// `[Batch, In, ..]` to `[Batch, Out, ..]`, with the sides that the window gives.
    #[track_caller]
    pub fn forward<S: Image<In>>(&self, x: Tensor<S>) -> Tensor<S::Spread<Out, W>> {
        convolve(x, (&self.weight, &self.bias), Groups::default(), transposed, W::GEOMETRIES)
    }
}

/// [`ConvTranspose2d`] along a signal.
#[module]
pub struct ConvTranspose1d<In: Dim, Out: Dim, W: Window, Groups: Dim = Fixed<1>> {
    weight: Param<(In, Quotient<Out, Groups>, W::Size)>,
    bias: Option<Param![Out]>,
}

impl<In: Dim, Out: Dim, W: Window, Groups: Dim> ConvTranspose1d<In, Out, W, Groups> {
    /// `[Batch, In, ..]` to `[Batch, Out, ..]`, with the length that the window gives.
    #[track_caller]
    pub fn forward<S: Signal<In>>(&self, x: Tensor<S>) -> Tensor<S::Spread<Out, W>> {
        convolve(x, (&self.weight, &self.bias), Groups::default(), transposed, along::<W>())
    }
}

fn along<W: Window>() -> Geometry {
    [ggshape_runtime::Window::POINT, W::GEOMETRY]
}

fn plain(
    trace: &mut Trace,
    operands: [NodeId; 2],
    windows: Geometry,
    groups: usize,
) -> Result<NodeId> {
    trace.push(Op::Conv { windows, groups }, &operands)
}

fn transposed(
    trace: &mut Trace,
    [x, kernel]: [NodeId; 2],
    windows: Geometry,
    groups: usize,
) -> Result<NodeId> {
    trace.conv_transpose(x, kernel, windows, groups)
}

#[track_caller]
fn convolve<S: Shape, K: Shape, Channels: Dim, Groups: Dim, Out: Shape>(
    x: Tensor<S>,
    (weight, bias): (&Param<K>, &Option<Param![Channels]>),
    _: Groups,
    op: fn(&mut Trace, [NodeId; 2], Geometry, usize) -> Result<NodeId>,
    windows: Geometry,
) -> Tensor<Out> {
    let kernel = weight.get();
    let y = Tensor::record(|trace| {
        let (operands, groups) =
            (trace.nodes([x.value, kernel.value])?, trace.size::<Groups>("conv")?);
        let op = |trace: &mut Trace, operands| op(trace, operands, windows, groups);
        if S::FIXED.len() == 3 { trace.as_rows(operands, op) } else { op(trace, operands) }
    });
    per_channel(y, Binary::Add, bias, 1).label(weight.layer())
}
