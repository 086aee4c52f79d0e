//! Activations, norms, pooling and rotary positions.

use crate::{Below, Dim, HasAxis, Image, Pairing, Shape, Tensor, Window};
use ggshape_runtime::{Op, Unary};

macro_rules! activations {
    ($($(#[$doc:meta])* $method:ident = $function:ident;)*) => {
        impl<S: Shape> Tensor<S> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $method(self) -> Self {
                self.apply(Op::Unary(Unary::$function))
            }
        )*}
    };
}

activations! {
    /// `max(x, 0)`
    relu = Relu;
    /// `x * sigmoid(x)`
    silu = Silu;
    /// `1 / (1 + exp(-x))`
    sigmoid = Sigmoid;
    /// The hyperbolic tangent.
    tanh = Tanh;
}

impl<S: Shape> Tensor<S> {
    /// Exponentials that sum to 1 along an axis.
    #[track_caller]
    pub fn softmax<A, I>(self, _: A) -> Self
    where
        S: HasAxis<A, I>,
    {
        let last = S::FIXED.len() - 1;
        self.exchange::<()>(S::AT, last).apply::<()>(Op::Softmax).exchange(S::AT, last)
    }

    /// `x / sqrt(mean(x²) + eps)` along the last axis.
    #[track_caller]
    pub fn rms_norm(self, eps: f32) -> Self {
        self.apply(Op::RmsNorm { eps })
    }

    /// The largest value in each window: `x.max_pool(Win::<2, 2>)`.
    #[track_caller]
    pub fn max_pool<W: Window, Channels: Dim>(self, _: W) -> Tensor<S::Slid<Channels, W>>
    where
        S: Image<Channels>,
    {
        self.apply(Op::MaxPool2d(W::GEOMETRY))
    }
}

impl<Seq: Dim, Heads: Dim, HeadDim: Dim> Tensor<(Seq, Heads, HeadDim)> {
    /// Turns pair `i` of each head by `position / base^(2i / HeadDim)`.
    #[track_caller]
    pub fn rope<Context>(
        self,
        positions: Tensor<(Seq,), Below<Context>>,
        base: f32,
        pairing: Pairing,
    ) -> Self {
        Self::record(|trace| trace.apply(Op::Rope { base, pairing }, [self.value, positions.value]))
    }
}
