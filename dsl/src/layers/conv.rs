use crate::{Dim, Image, Param, Tensor, Window, module};
use ggshape_runtime::{Binary, Op};

/// A convolution, in f32: `Conv2d<3, 64, Win<7, 2, 3>>`. It has a bias if the file does.
#[module]
pub struct Conv2d<In: Dim, Out: Dim, W: Window> {
    weight: Param![Out, In, W::Size, W::Size],
    bias: Option<Param![Out]>,
}

impl<In: Dim, Out: Dim, W: Window> Conv2d<In, Out, W> {
    /// `[Batch, In, Height, Width]` to `[Batch, Out, ..]`, with the sides that the window gives.
    #[track_caller]
    pub fn forward<S: Image<In>>(&self, x: Tensor<S>) -> Tensor<S::Slid<Out, W>> {
        let kernel = self.weight.get().value;
        let mut y = Tensor::record(|trace| trace.apply(Op::Conv2d(W::GEOMETRY), [x.value, kernel]));
        if let Some(bias) = &self.bias {
            let bias = bias.get().value;
            y = Tensor::record(|trace| {
                let by_channel = Op::Reshape([trace.size::<Out>("conv2d")?, 1, 1].into());
                let bias = trace.apply(by_channel, [bias])?;
                trace.push(Op::Binary(Binary::Add), &[trace.node(y.value)?, bias])
            });
        }
        y.label(self.weight.layer())
    }
}
