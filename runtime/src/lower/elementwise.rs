//! Ops on single elements.
//!
//! ggml's relu, clamp and comparisons turn NaN into a number, and its GELUs round to f16, so those are
//! composed here from ops that do neither.

use super::{Lowering, extent};
use crate::{Binary, Comparison, Shape, Unary, ggml::Tensor};
use ggshape_sys::*;
use std::f32::consts::FRAC_2_PI;

impl Lowering<'_> {
    pub(super) fn unary(&mut self, function: Unary, x: Tensor) -> Tensor {
        if function == Unary::Tanh && self.has_rough_tanh() {
            return self.composed_tanh(x);
        }
        let ggml = &mut self.ggml;
        match function {
            Unary::Affine { scale, shift } => ggml.affine(x, scale, shift),
            Unary::Abs => ggml.unary(x, GGML_UNARY_OP_ABS),
            Unary::Sqrt => ggml.sqrt(x),
            Unary::Exp => ggml.unary(x, GGML_UNARY_OP_EXP),
            Unary::Log => ggml.log(x),
            Unary::Sin => ggml.sin(x),
            Unary::Cos => ggml.cos(x),
            Unary::Sigmoid => ggml.unary(x, GGML_UNARY_OP_SIGMOID),
            Unary::Tanh => ggml.unary(x, GGML_UNARY_OP_TANH),
            Unary::Silu => ggml.unary(x, GGML_UNARY_OP_SILU),
            Unary::GeluErf => ggml.unary(x, GGML_UNARY_OP_GELU_ERF),
            Unary::RoundToF16 | Unary::RoundToBf16 => {
                let kind =
                    if function == Unary::RoundToF16 { GGML_TYPE_F16 } else { GGML_TYPE_BF16 };
                let narrowed = ggml.cast(x, kind);
                ggml.cast(narrowed, GGML_TYPE_F32)
            }
            Unary::Relu | Unary::LeakyRelu { .. } | Unary::Clamp { .. } => {
                let numbers = match function {
                    Unary::LeakyRelu { slope } => ggml.leaky_relu(x, slope),
                    Unary::Clamp { min, max } => ggml.clamp(x, min, max),
                    _ => ggml.unary(x, GGML_UNARY_OP_RELU),
                };
                let nans = self.nans(x);
                self.ggml.add(numbers, nans)
            }
            Unary::GeluQuick | Unary::GeluTanh => {
                // Both are `x * sigmoid(..)`, since `(1 + tanh(u)) / 2` is `sigmoid(2u)`.
                let argument = if function == Unary::GeluQuick {
                    ggml.affine(x, 1.702, 0.0)
                } else {
                    let (square, slope) = (ggml.mul(x, x), 2.0 * FRAC_2_PI.sqrt());
                    let factor = ggml.affine(square, slope * 0.044715, slope);
                    ggml.mul(factor, x)
                };
                let gate = ggml.unary(argument, GGML_UNARY_OP_SIGMOID);
                ggml.mul(gate, x)
            }
        }
    }

    pub(super) fn binary(
        &mut self,
        function: Binary,
        a: Tensor,
        b: Tensor,
        [to, from]: [Shape; 2],
    ) -> Tensor {
        let b = self.broadcast(b, from, to);
        match function {
            Binary::Add => self.ggml.add(a, b),
            Binary::Sub => self.ggml.sub(a, b),
            // Vulkan would fuse an activation into the product, and then read its unwritten result.
            Binary::Mul if a == b => self.ggml.square(a),
            Binary::Mul => self.ggml.mul(a, b),
            Binary::Div => self.ggml.div(a, b),
        }
    }

    pub(super) fn compare(
        &mut self,
        relation: Comparison,
        a: Tensor,
        b: Tensor,
        [to, from]: [Shape; 2],
    ) -> Tensor {
        let b = self.broadcast(b, from, to);
        let difference = self.ggml.sub(a, b);
        let excess = match relation {
            Comparison::Gt | Comparison::Le => difference,
            Comparison::Lt | Comparison::Ge => self.ggml.affine(difference, -1.0, 0.0),
            Comparison::Eq | Comparison::Ne => self.ggml.unary(difference, GGML_UNARY_OP_ABS),
        };
        let mut holds = self.step(excess);
        // The others are the opposite of that, among numbers. Equal infinities differ by NaN.
        if !matches!(relation, Comparison::Lt | Comparison::Gt) {
            let [a, b] = [a, b].map(|side| self.is_number(side));
            let both = self.ggml.mul(a, b);
            holds = self.ggml.sub(both, holds);
        }
        if relation == Comparison::Ne {
            holds = self.ggml.affine(holds, -1.0, 1.0);
        }
        self.ggml.cast(holds, GGML_TYPE_I32)
    }

    /// A lookup and not a blend, so that an infinity in the other choice does no harm.
    pub(super) fn select(&mut self, mask: Tensor, a: Tensor, b: Tensor, count: usize) -> Tensor {
        let [a, b] = [a, b].map(|choice| self.ggml.reshape(choice, [count, 1, 1, 1]));
        let choices = self.ggml.concat(b, a, 1);
        self.gather(choices, [2, count].into(), 0, mask, 1)
    }

    pub(super) fn bounded_index(&mut self, x: Tensor, bound: usize) -> Tensor {
        let positive = self.ggml.unary(x, GGML_UNARY_OP_RELU);
        let bounded = self.ggml.clamp(positive, 0.0, (bound - 1) as f32);
        self.ggml.cast(bounded, GGML_TYPE_I32)
    }

    pub(super) fn expand(&mut self, x: Tensor, from: Shape, to: Shape) -> Tensor {
        let x = self.broadcast(x, from, to);
        if from.elements() == to.elements() { x } else { self.ggml.repeat(x, extent(&to)) }
    }

    /// 1 above zero, and 0 elsewhere, NaN included.
    pub(super) fn step(&mut self, x: Tensor) -> Tensor {
        self.ggml.unary(x, GGML_UNARY_OP_STEP)
    }

    /// 0 where `x` is NaN, and 1 elsewhere.
    pub(super) fn is_number(&mut self, x: Tensor) -> Tensor {
        let size = self.ggml.unary(x, GGML_UNARY_OP_ABS);
        let positive = self.ggml.affine(size, 1.0, 1.0);
        self.step(positive)
    }

    /// NaN where `x` is, and 0 elsewhere, infinities included.
    pub(super) fn nans(&mut self, x: Tensor) -> Tensor {
        let bounded = self.ggml.unary(x, GGML_UNARY_OP_SIGMOID);
        self.ggml.affine(bounded, 0.0, 0.0)
    }
}
