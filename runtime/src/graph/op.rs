use super::{Constant, Custom, Native};
use crate::{Element, Shape, StateId, WeightId};

/// A primitive operation. Each variant's text lists its operands.
///
/// NaN and infinity go through each op as they do in PyTorch.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the variants document their fields")]
pub enum Op {
    /// The call's next input.
    Input(Shape, Element),
    /// Values that are part of the graph.
    Constant(Constant),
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
    /// The index 1 where `a ∘ b` holds, and 0 elsewhere. `b` is as for [`Op::Binary`].
    Compare(Comparison),
    /// Where `mask` is 1, `a`, and elsewhere `b`. All three have one shape.
    Select,
    /// The indices `x` as floats.
    ToFloat,
    /// `x` rounded towards zero and held within `0..bound`. NaN gives 0.
    ToIndex { bound: usize },

    /// The sums along an axis of `x`, which stays with size 1.
    Sum { axis: usize },
    /// The first place of the largest value along an axis of `x`, which stays with size 1.
    /// NaN is the largest.
    Argmax { axis: usize },
    /// The places of the `k` largest values along the last axis of `x`, from the largest down.
    TopK { k: usize },
    /// Softmax of `x` over its last axis.
    Softmax,
    /// `x / sqrt(mean(x²) + eps)` over the last axis, after its mean is taken out if `centred`.
    Norm { eps: f32, centred: bool },

    /// `x`'s elements in another shape.
    Reshape(Shape),
    /// `x` with axis `order[i]` as its axis `i`.
    Permute { order: Shape },
    /// `len` steps of one axis of `x`, from `start`.
    Narrow { axis: usize, start: usize, len: usize },
    /// `x` stretched to a shape, as the right side of an [`Op::Binary`] is.
    Broadcast(Shape),
    /// `a` and then `b` along an axis.
    Concat { axis: usize },
    /// `x` with the steps of an axis that `indices[k]` name.
    IndexSelect { axis: usize },
    /// For each of `indices`, the element of `x` at that step of an axis. The other axes agree.
    Gather { axis: usize },

    /// `x[.., in]` times the transpose of a weight `[out, in]`.
    Project(WeightId),
    /// The rows of a weight that the indices `x` name.
    Lookup(WeightId),
    /// `a[.., m, k]` times the transpose of `b[.., n, k]`.
    MatMulTransposed,

    /// `x[n, in, h, w]` convolved with `kernel[out, in / groups, kh, kw]`.
    Conv { windows: [Window; 2], groups: usize },
    /// One value for each window of `x[n, c, h, w]`.
    Pool(Pool, [Window; 2]),

    /// `x[.., seq, heads, dim]` with its first pairs turned by `positions[seq]` times
    /// `frequencies[pairs]`, and multiplied by `scale`.
    Rope { pairing: Pairing, scale: f32 },
    /// Attention of `q[batch, seq, heads, dim]` over `k[batch, keys, kv_heads, dim]` and
    /// `v[batch, keys, kv_heads, value_dim]`. A fourth operand that stretches to
    /// `[batch, heads, seq, keys]` is a bias to add, or a mask that is 1 for visible keys.
    Attention(Scoring),
    /// Causal attention of `q[seq, heads, dim]` over a cache, once `k` and `v`, both
    /// `[seq, kv_heads, dim]`, have joined it at the call's `positions[seq]`.
    Attend(StateId, Scoring),

    /// The user's code, on up to six operands.
    Custom(Custom),
    /// What only a pass can make.
    #[doc(hidden)]
    Native(Native),
}

/// A function of one value.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Unary {
    Affine { scale: f32, shift: f32 },
    Clamp { min: f32, max: f32 },
    Abs,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Relu,
    LeakyRelu { slope: f32 },
    Sigmoid,
    Tanh,
    Silu,
    GeluErf,
    GeluTanh,
    GeluQuick,
    RoundToF16,
    RoundToBf16,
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

/// A relation between two values. With a NaN, only `Ne` holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Comparison {
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
}

/// What a window of values becomes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    /// The largest. Padding does not take part.
    Max,
    /// The mean. Padding counts as zeros.
    Average,
}

/// Which two values of a head a rotary embedding turns together. Weights trained for one pairing
/// give plausible nonsense with the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    /// Values `2i` and `2i + 1`, as in Llama's GGUF files.
    Adjacent,
    /// Values `i` and `i + pairs`, as in transformers.
    Halves,
}

/// How a window slides along one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    /// Before the first step and after the last.
    pub padding: [usize; 2],
    pub dilation: usize,
}

impl Window {
    /// The window that leaves an axis as it is.
    pub const POINT: Self = Self { size: 1, stride: 1, padding: [0; 2], dilation: 1 };

    /// The steps from its first tap to its last, both included.
    pub const fn reach(self) -> usize {
        self.size.saturating_sub(1).saturating_mul(self.dilation).saturating_add(1)
    }
}

/// Which keys a query sees, and how it scores them. The queries stand at the last of the keys'
/// positions. One that sees no key gives zeros.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Scoring {
    /// The factor on each dot product. The default is `1 / sqrt(dim)`.
    pub scale: Option<f32>,
    /// Whether later keys are hidden.
    pub is_causal: bool,
    /// Keys this far away or further are hidden.
    pub window: Option<usize>,
    /// Whether scores fall with distance, at ALiBi's slope for each head.
    pub has_alibi: bool,
}

impl Scoring {
    pub(crate) fn scale(self, dim: usize) -> f32 {
        self.scale.unwrap_or((dim as f32).sqrt().recip())
    }

    /// Heads past the largest power of two take the slopes halfway between the others'.
    pub(crate) fn slope(self, head: usize, heads: usize) -> f32 {
        let whole = 1 << heads.ilog2();
        let step = if head < whole { head as f32 + 1.0 } else { (head - whole) as f32 + 0.5 };
        if self.has_alibi { (-8.0 * step / whole as f32).exp2() } else { 0.0 }
    }
}

impl Op {
    /// The name that errors use.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Input(..) => "input",
            Self::Constant(_) => "constant",
            Self::Weight(_) => "weight",
            Self::ReadState(_) | Self::WriteState(_) => "state",
            Self::Positions { .. } => "positions",
            Self::Unary(Unary::Clamp { .. }) => "clamp",
            Self::Unary(_) => "element-wise op",
            Self::Binary(Binary::Add) => "add",
            Self::Binary(Binary::Sub) => "sub",
            Self::Binary(Binary::Mul) => "mul",
            Self::Binary(Binary::Div) => "div",
            Self::Compare(_) => "compare",
            Self::Select => "select",
            Self::ToFloat | Self::ToIndex { .. } => "cast",
            Self::Sum { .. } => "sum",
            Self::Argmax { .. } => "argmax",
            Self::TopK { .. } => "topk",
            Self::Softmax => "softmax",
            Self::Norm { .. } => "norm",
            Self::Reshape(_) => "reshape",
            Self::Permute { .. } => "permute",
            Self::Narrow { .. } => "narrow",
            Self::Broadcast(_) => "broadcast",
            Self::Concat { .. } => "concat",
            Self::IndexSelect { .. } => "index_select",
            Self::Gather { .. } => "gather",
            Self::Project(_) => "linear",
            Self::Lookup(_) => "embedding",
            Self::MatMulTransposed => "matmul",
            Self::Conv { .. } => "conv",
            Self::Pool(..) => "pool",
            Self::Rope { .. } => "rope",
            Self::Attention(_) | Self::Attend(..) => "attention",
            Self::Custom(_) => "custom op",
            Self::Native(op) => op.name(),
        }
    }
}
