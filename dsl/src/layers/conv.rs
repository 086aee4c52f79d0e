//! Convolutions, in f32. `Groups` divides the channels, in and out, into runs that do not mix.

use super::per_channel;
use crate::{
    Dim, Fixed, Image, Param, Quotient, Shape, Signal, Tensor, Window, Window2d, module,
    ops::Filters, trace::Trace,
};
use ggshape_runtime::{Binary, NodeId, Op, Result};

type Geometry = [ggshape_runtime::Window; 2];

macro_rules! convolutions {
    ($(
        $(#[$doc:meta])*
        $name:ident<W: $window:ident>($kernel:ty): $input:ident -> $output:ident = $op:ident($geometry:expr);
    )*) => {$(
        $(#[$doc])*
        #[module]
        pub struct $name<In: Dim, Out: Dim, W: $window, Groups: Dim = Fixed<1>> {
            weight: Param<$kernel>,
            bias: Option<Param![Out]>,
        }

        impl<In: Dim, Out: Dim, W: $window, Groups: Dim> $name<In, Out, W, Groups> {
            /// `[Batch, In, ..]` to `[Batch, Out, ..]`, with the sides that the window gives.
            #[track_caller]
            pub fn forward<S: $input<In>>(&self, x: Tensor<S>) -> Tensor<S::$output<Out, W>> {
                let y = convolve::<_, _, _, Groups>(x, self.weight.get(), $op, $geometry);
                per_channel(y, Binary::Add, &self.bias, 1).label(self.weight.layer())
            }
        }
    )*};
}

convolutions! {
    /// `Conv2d<3, 64, Win<7, 2, 3>>`, or `Conv2d<32, 32, Win<3, 1, 1>, 32>` for a depthwise one.
    Conv2d<W: Window2d>(Filters<Out, Quotient<In, Groups>, W>): Image -> Slid = plain(W::GEOMETRIES);
    /// `Conv1d<80, 384, Win<3, 1, 1>>`
    Conv1d<W: Window>((Out, Quotient<In, Groups>, W::Size)): Signal -> Slid = plain(along::<W>());
    /// `ConvTranspose2d<64, 32, Win<4, 2, 1>>`. The padding is cut off the result, so PyTorch's
    /// `output_padding` is that much less end padding: `Win<3, 2, 1, 1, 0>` doubles a side.
    ConvTranspose2d<W: Window2d>(Filters<In, Quotient<Out, Groups>, W>): Image -> Spread = transposed(W::GEOMETRIES);
    /// [`ConvTranspose2d`] along a signal.
    ConvTranspose1d<W: Window>((In, Quotient<Out, Groups>, W::Size)): Signal -> Spread = transposed(along::<W>());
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
fn convolve<S: Shape, K, Out, Groups: Dim>(
    x: Tensor<S>,
    kernel: Tensor<K>,
    op: fn(&mut Trace, [NodeId; 2], Geometry, usize) -> Result<NodeId>,
    windows: Geometry,
) -> Tensor<Out> {
    Tensor::record(|trace| {
        let (operands, groups) =
            (trace.nodes([x.value, kernel.value])?, trace.size::<Groups>("conv")?);
        let op = |trace: &mut Trace, operands| op(trace, operands, windows, groups);
        if S::FIXED.len() == 3 { trace.as_rows(operands, op) } else { op(trace, operands) }
    })
}
