//! Functions of one element. NaN goes through each of them.

use super::example;
use crate::{Below, Bool, Dim, Setting, Shape, Tensor};
use ggshape_runtime::{Op, Unary};
use serde::Deserialize;

macro_rules! functions {
    ($($(#[$doc:meta])* $method:ident($($name:ident = $value:tt),*) = $function:ident, $input:tt => $output:tt;)*) => {
        impl<S: Shape> Tensor<S> {$(
            $(#[$doc])*
            #[doc = example!(|x: Tensor![2]| x.$method($($value),*), $input => $output)]
            #[track_caller]
            pub fn $method(self $(, $name: f32)*) -> Self {
                self.apply(Op::Unary(Unary::$function { $($name),* }))
            }
        )*}
    };
}

functions! {
    /// The absolute value.
    abs() = Abs, [-2.0, 3.0] => [2.0, 3.0];
    /// The square root.
    sqrt() = Sqrt, [4.0, 9.0] => [2.0, 3.0];
    /// `e` to the power of `x`.
    exp() = Exp, [0.0, 1.0] => [1.0, 2.718];
    /// The natural logarithm.
    #[doc(alias = "ln")]
    log() = Log, [1.0, 2.0] => [0.0, 0.693];
    /// The sine.
    sin() = Sin, [0.0, 1.0] => [0.0, 0.841];
    /// The cosine.
    cos() = Cos, [0.0, 1.0] => [1.0, 0.540];
    /// `x`, held between two limits. Either may be infinite.
    #[doc(alias("clip", "hardtanh", "relu6"))]
    clamp(min = 0.0, max = 6.0) = Clamp, [-1.0, 7.0] => [0.0, 6.0];
    /// `max(x, 0)`
    relu() = Relu, [-1.0, 2.0] => [0.0, 2.0];
    /// `x` above zero, and `slope * x` below.
    leaky_relu(slope = 0.1) = LeakyRelu, [-1.0, 2.0] => [-0.1, 2.0];
    /// `1 / (1 + exp(-x))`
    sigmoid() = Sigmoid, [0.0, 1.0] => [0.5, 0.731];
    /// The hyperbolic tangent.
    tanh() = Tanh, [0.0, 1.0] => [0.0, 0.762];
    /// `x * sigmoid(x)`
    #[doc(alias = "swish")]
    silu() = Silu, [-1.0, 1.0] => [-0.269, 0.731];
    /// `x * (1 + erf(x / √2)) / 2`: PyTorch's default GELU, and BERT's.
    #[doc(alias = "gelu")]
    gelu_erf() = GeluErf, [-1.0, 1.0] => [-0.159, 0.841];
    /// `x * (1 + tanh(√(2/π) * (x + 0.044715 * x³))) / 2`: GPT-2's GELU.
    #[doc(alias("gelu", "gelu_new"))]
    gelu_tanh() = GeluTanh, [-1.0, 1.0] => [-0.159, 0.841];
    /// `x * sigmoid(1.702 * x)`: CLIP's GELU.
    #[doc(alias("gelu", "quick_gelu"))]
    gelu_quick() = GeluQuick, [-1.0, 1.0] => [-0.154, 0.846];
    /// The nearest f16, as `x.half().float()` gives in PyTorch.
    #[doc(alias("cast", "half"))]
    round_to_f16() = RoundToF16, [2049.0, 0.5] => [2048.0, 0.5];
    /// The nearest bf16, as `x.bfloat16().float()` gives in PyTorch.
    #[doc(alias("cast", "bfloat16"))]
    round_to_bf16() = RoundToBf16, [257.0, 0.5] => [256.0, 0.5];
}

macro_rules! gated {
    ($($method:ident = $activation:ident, $output:tt;)*) => {
        impl<S: Shape> Tensor<S> {$(
            #[doc = concat!("`self.", stringify!($activation), "() * up`")]
            #[doc = example!(|(gate, up): (Tensor![1], Tensor![1])| gate.$method(up), [1.0], [2.0] => $output)]
            #[track_caller]
            pub fn $method(self, up: Self) -> Self {
                self.$activation() * up
            }
        )*}
    };
}

gated! {
    glu = sigmoid, [1.462];
    reglu = relu, [2.0];
    swiglu = silu, [1.462];
    geglu_erf = gelu_erf, [1.683];
    geglu_tanh = gelu_tanh, [1.682];
    geglu_quick = gelu_quick, [1.692];
}

/// An activation that a config chooses, by the names that transformers uses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Activation {
    #[default]
    Relu,
    #[serde(alias = "swish")]
    Silu,
    #[serde(rename = "gelu", alias = "gelu_python")]
    GeluErf,
    #[serde(rename = "gelu_new", alias = "gelu_pytorch_tanh", alias = "gelu_fast")]
    GeluTanh,
    #[serde(rename = "quick_gelu")]
    GeluQuick,
}

impl Setting for Activation {}

#[diagnostic::on_unimplemented(
    message = "there are three GELUs, and a model needs the one that it was trained with",
    label = "write `gelu_erf` (PyTorch's default), `gelu_tanh` or `gelu_quick`"
)]
pub trait SaysWhichGelu {}

impl<S: Shape> Tensor<S> {
    /// The activation that a config has chosen.
    #[doc = example!(|x: Tensor![2]| x.activate(Activation::Relu), [-1.0, 2.0] => [0.0, 2.0])]
    #[track_caller]
    pub fn activate(self, activation: Activation) -> Self {
        match activation {
            Activation::Relu => self.relu(),
            Activation::Silu => self.silu(),
            Activation::GeluErf => self.gelu_erf(),
            Activation::GeluTanh => self.gelu_tanh(),
            Activation::GeluQuick => self.gelu_quick(),
        }
    }

    #[doc(hidden)]
    pub fn gelu(self) -> Self
    where
        S: SaysWhichGelu,
    {
        unreachable!("nothing implements the bound")
    }

    /// `x * x`
    #[doc = example!(|x: Tensor![2]| x.square(), [-2.0, 3.0] => [4.0, 9.0])]
    #[track_caller]
    pub fn square(self) -> Self {
        self * self
    }

    /// `1 / sqrt(x)`
    #[doc = example!(|x: Tensor![2]| x.rsqrt(), [4.0, 0.25] => [0.5, 2.0])]
    #[track_caller]
    pub fn rsqrt(self) -> Self {
        1.0 / self.sqrt()
    }

    /// Indices below a dim of up to 2²⁴. As with Rust's `as`, a value is rounded towards zero, one out
    /// of range becomes the nearest index, and NaN becomes 0.
    #[doc = example!(|x: Tensor![3]| x.to_index(Fixed::<4>), [-1.0, 2.7, 9.0] => [0, 2, 3])]
    #[doc(alias("cast", "long"))]
    #[track_caller]
    pub fn to_index<Bound: Dim>(self, _: Bound) -> Tensor<S, Below<Bound>> {
        self.then(|trace, x| trace.push(Op::ToIndex { bound: trace.size::<Bound>("cast")? }, &[x]))
    }
}

impl<S: Shape, Bound: Dim> Tensor<S, Below<Bound>> {
    /// The indices as floats.
    #[doc = example!(|x: Tensor![2; Below<9>]| x.to_float(), [3, 8] => [3.0, 8.0])]
    #[doc(alias("cast", "float"))]
    #[track_caller]
    pub fn to_float(self) -> Tensor<S> {
        self.apply(Op::ToFloat)
    }

    /// The same indices, for a table that is at least as large. That is checked once sizes are known.
    #[doc = example!(|x: Tensor![2; Below<4>]| x.widen(Fixed::<9>), [3, 0] => [3, 0])]
    #[track_caller]
    pub fn widen<Wider: Dim>(self, _: Wider) -> Tensor<S, Below<Wider>> {
        self.then(|trace, x| match (trace.size::<Bound>("widen")?, trace.size::<Wider>("widen")?) {
            (bound, wider) if bound <= wider => Ok(x),
            _ => {
                let both = trace.sizes.describe(&[Bound::size(), Wider::size()]);
                Err(trace.refuse("widen", format!("the first of {both} must not pass the second")))
            }
        })
    }
}

impl<S: Shape> Tensor<S, Bool> {
    /// 1 for true, and 0 for false.
    #[doc = example!(|x: Tensor![2; Bool]| x.to_float(), [1, 0] => [1.0, 0.0])]
    #[track_caller]
    pub fn to_float(self) -> Tensor<S> {
        self.apply(Op::ToFloat)
    }
}
