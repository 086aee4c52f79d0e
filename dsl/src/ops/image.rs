//! Ops on `[Batch, Channels, Height, Width]` images and `[Batch, Channels, Length]` signals.

use super::example;
use crate::{At, By, Dim, Fill, Image, Pad, Resize, Shape, Signal, Step, Tensor, Window, Window2d};
use ggshape_runtime::{Op, Pool};

const POINT: ggshape_runtime::Window = ggshape_runtime::Window::POINT;

/// The shape of `Out` filters over `In` channels, for the window `W`.
pub type Filters<Out, In, W> =
    (Out, In, <<W as Window2d>::Rows as Window>::Size, <<W as Window2d>::Columns as Window>::Size);

impl<S: Shape> Tensor<S> {
    /// The largest value in each window. For PyTorch's `ceil_mode`, add `stride - 1` to the end padding.
    #[doc = example!(|x: Tensor![1, 1, 2, 2]| x.max_pool(Win::<2, 2>), [[[[1.0, 3.0], [5.0, 7.0]]]] => [[[[7.0]]]])]
    #[doc(alias = "max_pool2d")]
    #[track_caller]
    pub fn max_pool<W: Window2d, Channels: Dim>(self, _: W) -> Tensor<S::Slid<Channels, W>>
    where
        S: Image<Channels>,
    {
        self.apply(Op::Pool(Pool::Max, W::GEOMETRIES))
    }

    /// [`Self::max_pool`] along a signal.
    #[doc = example!(|x: Tensor![1, 1, 4]| x.max_pool1d(Win::<2, 2>), [[[1.0, 3.0, 5.0, 7.0]]] => [[[3.0, 7.0]]])]
    #[track_caller]
    pub fn max_pool1d<W: Window, Channels: Dim>(self, _: W) -> Tensor<S::Slid<Channels, W>>
    where
        S: Signal<Channels>,
    {
        let op = Op::Pool(Pool::Max, [POINT, W::GEOMETRY]);
        self.then(|trace, x| trace.as_rows([x], |trace, x| trace.push(op, &x)))
    }

    /// The largest value of each channel of each image.
    #[doc = example!(|x: Tensor![1, 1, 2, 2]| x.global_max_pool(), [[[[1.0, 3.0], [5.0, 7.0]]]] => [[7.0]])]
    #[track_caller]
    pub fn global_max_pool<Channels: Dim>(self) -> Tensor<(S::Batch, Channels)>
    where
        S: Image<Channels>,
    {
        self.unite::<(S::Batch, Channels, S::Width)>(2, 2).max(At::<2>)
    }

    /// The mean of each window. Padding counts as zeros, as it does by default in PyTorch.
    #[doc = example!(|x: Tensor![1, 1, 2, 2]| x.avg_pool(Win::<2, 2>), [[[[1.0, 3.0], [5.0, 7.0]]]] => [[[[4.0]]]])]
    #[doc(alias = "avg_pool2d")]
    #[track_caller]
    pub fn avg_pool<W: Window2d, Channels: Dim>(self, _: W) -> Tensor<S::Slid<Channels, W>>
    where
        S: Image<Channels>,
    {
        self.apply(Op::Pool(Pool::Average, W::GEOMETRIES))
    }

    /// [`Self::avg_pool`] along a signal.
    #[doc = example!(|x: Tensor![1, 1, 4]| x.avg_pool1d(Win::<2, 2>), [[[1.0, 3.0, 5.0, 7.0]]] => [[[2.0, 6.0]]])]
    #[track_caller]
    pub fn avg_pool1d<W: Window, Channels: Dim>(self, _: W) -> Tensor<S::Slid<Channels, W>>
    where
        S: Signal<Channels>,
    {
        let op = Op::Pool(Pool::Average, [POINT, W::GEOMETRY]);
        self.then(|trace, x| trace.as_rows([x], |trace, x| trace.push(op, &x)))
    }

    /// The mean of each channel of each image.
    #[doc = example!(|x: Tensor![1, 1, 2, 2]| x.global_avg_pool(), [[[[1.0, 3.0], [5.0, 7.0]]]] => [[4.0]])]
    #[track_caller]
    pub fn global_avg_pool<Channels: Dim>(self) -> Tensor<(S::Batch, Channels)>
    where
        S: Image<Channels>,
    {
        self.unite::<(S::Batch, Channels, S::Width)>(2, 2).mean(At::<2>)
    }

    /// A convolution with a kernel that is a tensor. [`Conv2d`](crate::layers::Conv2d) and its
    /// kin have biases, groups and transposed forms.
    #[doc = example!(|(x, kernel): (Tensor![1, 1, 2, 2], Tensor![1, 1, 2, 2])| x.conv2d(Win::<2>, kernel), [[[[1.0, 2.0], [3.0, 4.0]]]], [[[[1.0, 0.0], [0.0, 10.0]]]] => [[[[41.0]]]])]
    #[track_caller]
    pub fn conv2d<W: Window2d, In: Dim, Out: Dim>(
        self,
        _: W,
        kernel: Tensor<Filters<Out, In, W>>,
    ) -> Tensor<S::Slid<Out, W>>
    where
        S: Image<In>,
    {
        let op = Op::Conv { windows: W::GEOMETRIES, groups: 1 };
        Tensor::record(|trace| trace.apply(op, [self.value, kernel.value]))
    }

    /// [`Self::conv2d`] along a signal.
    #[doc = example!(|(x, kernel): (Tensor![1, 1, 3], Tensor![1, 1, 2])| x.conv1d(Win::<2>, kernel), [[[1.0, 2.0, 3.0]]], [[[1.0, 10.0]]] => [[[21.0, 32.0]]])]
    #[track_caller]
    pub fn conv1d<W: Window, In: Dim, Out: Dim>(
        self,
        _: W,
        kernel: Tensor<(Out, In, W::Size)>,
    ) -> Tensor<S::Slid<Out, W>>
    where
        S: Signal<In>,
    {
        let op = Op::Conv { windows: [POINT, W::GEOMETRY], groups: 1 };
        self.then(|trace, x| {
            trace.as_rows([x, trace.node(kernel.value)?], |trace, both| trace.push(op, &both))
        })
    }

    /// [`Self::pad`] on both sides of an image.
    #[doc = example!(|x: Tensor![1, 1, 1, 1]| x.pad2d(Pad::<0, 1>, Fill::Zeros), [[[[7.0]]]] => [[[[7.0, 0.0], [0.0, 0.0]]]])]
    #[track_caller]
    pub fn pad2d<Channels, const BEFORE: usize, const AFTER: usize>(
        self,
        _: Pad<BEFORE, AFTER>,
        fill: Fill,
    ) -> Tensor<S::Stepped<Pad<BEFORE, AFTER>>>
    where
        S: Image<Channels>,
        Pad<BEFORE, AFTER>: Step,
    {
        self.then(|trace, x| {
            [3, 2].into_iter().try_fold(x, |x, axis| trace.pad(x, axis, [BEFORE, AFTER], fill))
        })
    }

    /// Images with sides `N` times as long.
    #[doc = example!(|x: Tensor![1, 1, 1, 1]| x.upsample(By::<2>, Resize::Nearest), [[[[7.0]]]] => [[[[7.0, 7.0], [7.0, 7.0]]]])]
    #[doc(alias = "interpolate")]
    #[track_caller]
    pub fn upsample<Channels, const N: usize>(
        self,
        _: By<N>,
        mode: Resize,
    ) -> Tensor<S::Stepped<By<N>>>
    where
        S: Image<Channels>,
        By<N>: Step,
    {
        self.then(|trace, x| trace.resize(x, [2, 3].map(|axis| trace.shape(x)[axis] * N), mode))
    }

    /// Images with these sides.
    #[doc = example!(|x: Tensor![1, 1, 1, 2]| x.resize(Fixed::<1>, Fixed::<4>, Resize::Bilinear), [[[[0.0, 4.0]]]] => [[[[0.0, 1.0, 3.0, 4.0]]]])]
    #[doc(alias = "interpolate")]
    #[track_caller]
    pub fn resize<Channels, H: Dim, W: Dim>(
        self,
        _: H,
        _: W,
        mode: Resize,
    ) -> Tensor<(S::Batch, Channels, H, W)>
    where
        S: Image<Channels>,
    {
        self.then(|trace, x| {
            trace.resize(x, [trace.size::<H>("resize")?, trace.size::<W>("resize")?], mode)
        })
    }

    /// Images with the sides of others, as a skip connection needs after a side that was odd.
    #[doc = example!(|(x, skip): (Tensor![1, 1, 1, 2], Tensor![1, 1, 1, 3])| x.resize_like(skip, Resize::Nearest), [[[[1.0, 2.0]]]], [[[[0.0, 0.0, 0.0]]]] => [[[[1.0, 1.0, 2.0]]]])]
    #[track_caller]
    pub fn resize_like<Channels, B, C, H, W>(
        self,
        other: Tensor<(B, C, H, W)>,
        mode: Resize,
    ) -> Tensor<(S::Batch, Channels, H, W)>
    where
        S: Image<Channels>,
    {
        self.then(|trace, x| {
            let other = trace.shape(trace.node(other.value)?);
            trace.resize(x, [other[2], other[3]], mode)
        })
    }
}
