use crate::{Element, Shape, StateId, WeightId};

/// A primitive operation. Each variant's text lists its operands.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "the variants document their fields")]
pub enum Op {
    /// The call's next input.
    Input(Shape, Element),
    /// A weight's values.
    Weight(WeightId),
    /// A state tensor's value at this point of the call.
    ReadState(StateId),
    /// `x` becomes a state tensor's value.
    WriteState(StateId),
    /// The next `count` positions of a context of `capacity`. The call takes them up.
    Positions { count: usize, capacity: usize },

    /// `f(x)`, element by element.
    Unary(Unary),
    /// `a ∘ b`. Aligned at the last axis, each axis of `b` is that of `a`, or 1, or absent.
    Binary(Binary),
    /// `x * scale + shift`.
    Affine { scale: f32, shift: f32 },
    /// `silu(gate) * up`. A pass makes it from that plain form.
    SwiGlu,
    /// Softmax of `x` over its last axis.
    Softmax,
    /// `x / sqrt(mean(x²) + eps)` over the last axis.
    RmsNorm { eps: f32 },

    /// `x`'s elements in another shape.
    Reshape(Shape),
    /// `x` with axis `order[i]` as its axis `i`.
    Permute { order: Shape },
    /// `len` steps of one axis of `x`, from `start`.
    Narrow { axis: usize, start: usize, len: usize },

    /// `x[.., in]` times the transpose of a weight `[out, in]`.
    Project(WeightId),
    /// The rows of a weight that the indices `x` name.
    Lookup(WeightId),
    /// `a[.., m, k]` times the transpose of `b[.., n, k]`.
    MatMulTransposed,

    /// `x[n, in, h, w]` convolved with `kernel[out, in, size, size]`.
    Conv2d(Window),
    /// The largest value of each window of `x[n, c, h, w]`.
    MaxPool2d(Window),

    /// `x[seq, heads, dim]` rotated by `positions[seq]`.
    Rope { base: f32, pairing: Pairing },
    /// Causal attention of `q[seq, heads, dim]` over a cache, once `k` and `v`, both
    /// `[seq, kv_heads, dim]`, have joined it at the call's `positions[seq]`.
    Attend(StateId),
}

/// A function of one value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Unary {
    Relu,
    Silu,
    Sigmoid,
    Tanh,
}

/// A function of two values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
}

/// Which two values of a head a rotary embedding turns together. Weights trained for one pairing
/// give plausible nonsense with the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    /// Values `2i` and `2i + 1`, as in Llama's GGUF files.
    Adjacent,
    /// Values `i` and `i + dim / 2`, as in transformers.
    Halves,
}

/// A square window that slides over an image.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub padding: usize,
}

impl Op {
    /// The name that errors use.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Input(..) => "input",
            Self::Weight(_) => "weight",
            Self::ReadState(_) | Self::WriteState(_) => "state",
            Self::Positions { .. } => "positions",
            Self::Unary(Unary::Relu) => "relu",
            Self::Unary(Unary::Silu) => "silu",
            Self::Unary(Unary::Sigmoid) => "sigmoid",
            Self::Unary(Unary::Tanh) => "tanh",
            Self::Binary(Binary::Add) => "add",
            Self::Binary(Binary::Sub) => "sub",
            Self::Binary(Binary::Mul) => "mul",
            Self::Binary(Binary::Div) => "div",
            Self::Affine { .. } => "scale",
            Self::SwiGlu => "swiglu",
            Self::Softmax => "softmax",
            Self::RmsNorm { .. } => "rms_norm",
            Self::Reshape(_) => "reshape",
            Self::Permute { .. } => "permute",
            Self::Narrow { .. } => "narrow",
            Self::Project(_) => "linear",
            Self::Lookup(_) => "embedding",
            Self::MatMulTransposed => "matmul",
            Self::Conv2d(_) => "conv2d",
            Self::MaxPool2d(_) => "max_pool",
            Self::Rope { .. } => "rope",
            Self::Attend(_) => "attend",
        }
    }
}
