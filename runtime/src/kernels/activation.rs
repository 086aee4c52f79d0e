//! Functions of one element, vectorised.

use crate::Unary;
use rten_simd::{
    Isa, SimdUnaryOp,
    ops::{BitOps, FloatOps, NumOps},
};
use rten_vecmath::{Erf, Exp, Tanh};
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

/// A function that has a vectorised form.
#[derive(Clone, Copy, PartialEq)]
pub struct Activation(Unary);

impl Activation {
    pub fn new(function: Unary) -> Option<Self> {
        use Unary::*;
        let is_left_to_ggml = matches!(function, Sqrt | Log | Sin | Cos | RoundToF16 | RoundToBf16);
        (!is_left_to_ggml).then_some(Self(function))
    }

    #[inline(always)]
    pub fn apply<I: Isa, const V: usize>(&self, isa: I, values: &mut [I::F32; V]) {
        let f = isa.f32();
        macro_rules! each {
            ($x:ident => $result:expr) => {
                for value in values {
                    let $x = *value;
                    *value = $result;
                }
            };
        }
        // A comparison with NaN is false, so each `select` keeps it.
        match self.0 {
            Unary::Affine { scale, shift } => {
                each!(x => f.mul_add(x, f.splat(scale), f.splat(shift)))
            }
            Unary::Abs => each!(x => f.abs(x)),
            Unary::Clamp { min, max } => each!(x => {
                let raised = f.select(f.splat(min), x, f.lt(x, f.splat(min)));
                f.select(f.splat(max), raised, f.gt(x, f.splat(max)))
            }),
            Unary::Relu => each!(x => f.select(f.zero(), x, f.lt(x, f.zero()))),
            Unary::LeakyRelu { slope } => {
                each!(x => f.select(f.mul(x, f.splat(slope)), x, f.lt(x, f.zero())))
            }
            Unary::Exp => each!(x => Exp::apply(isa, x)),
            Unary::Tanh => each!(x => f.select(Tanh::apply(isa, x), x, f.eq(x, x))),
            Unary::Sigmoid => each!(x => times_sigmoid(isa, f.one(), x)),
            Unary::Silu => each!(x => times_sigmoid(isa, x, x)),
            Unary::GeluQuick => each!(x => times_sigmoid(isa, x, f.mul(x, f.splat(1.702)))),
            Unary::GeluTanh => each!(x => {
                let slope = 2.0 * FRAC_2_PI.sqrt();
                let factor = f.mul_add(f.mul(x, x), f.splat(slope * 0.044715), f.splat(slope));
                times_sigmoid(isa, x, f.mul(x, factor))
            }),
            Unary::GeluErf => each!(x => {
                let erf = Erf::apply(isa, f.mul(x, f.splat(FRAC_1_SQRT_2)));
                f.mul(x, f.mul_add(erf, f.splat(0.5), f.splat(0.5)))
            }),
            _ => unreachable!("`new` takes no other"),
        }
    }
}

#[inline(always)]
fn times_sigmoid<I: Isa>(isa: I, factor: I::F32, x: I::F32) -> I::F32 {
    let f = isa.f32();
    f.div(factor, f.add(f.one(), Exp::apply(isa, f.neg(x))))
}
