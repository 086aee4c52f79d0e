//! The inner loops of attention.

use super::kv_cache::KEYS;
use rten_simd::{
    Isa, Simd,
    ops::{BitOps, IntOps, MaskOps, NumOps},
};
use std::f32::consts::LOG2_E;

/// `R` rows times a matrix that has a row, `stride` apart, for each of their elements.
pub struct Product<'a, const R: usize> {
    pub left: [&'a [f32]; R],
    pub right: &'a [f32],
    pub stride: usize,
    /// How far on the matrix that comes next is. It is fetched meanwhile.
    pub ahead: usize,
}

impl<const R: usize> Product<'_, R> {
    /// The sums plus the product's first `V` vectors of columns.
    #[inline(always)]
    pub fn add_to<I: Isa, const V: usize>(
        self,
        isa: I,
        mut sums: [[I::F32; V]; R],
    ) -> [[I::F32; V]; R] {
        let (Self { left, right, stride, ahead }, floats) = (self, isa.f32());
        let (lanes, depth) = (floats.len(), left[0].len());
        assert!(
            left.iter().all(|row| row.len() == depth)
                && (depth - 1) * stride + V * lanes <= right.len()
        );
        for step in 0..depth {
            // SAFETY: the assertion covers every step.
            unsafe {
                let mut row = [floats.zero(); V];
                for v in 0..V {
                    let at = right.as_ptr().add(step * stride + v * lanes);
                    row[v] = floats.load_ptr(at);
                    if R < super::TILE && (v * lanes).is_multiple_of(16) {
                        floats.prefetch(at.wrapping_add(ahead));
                    }
                }
                for r in 0..R {
                    let factor = floats.splat(*left[r].get_unchecked(step));
                    for v in 0..V {
                        sums[r][v] = floats.mul_add(factor, row[v], sums[r][v]);
                    }
                }
            }
        }
        sums
    }

    /// Puts the product's first `V` vectors of columns into `result` at `column`, on top of what is
    /// there times `keep`. Returns how many columns that is.
    #[inline(always)]
    pub fn write<I: Isa, const V: usize, const N: usize>(
        self,
        isa: I,
        keep: Option<[f32; R]>,
        result: &mut [[f32; N]],
        column: usize,
    ) -> usize {
        let floats = isa.f32();
        let lanes = floats.len();
        let mut sums = [[floats.zero(); V]; R];
        if let Some(keep) = keep {
            for r in 0..R {
                for v in 0..V {
                    sums[r][v] = floats
                        .mul(floats.load(&result[r][column + v * lanes..]), floats.splat(keep[r]));
                }
            }
        }
        let sums = self.add_to(isa, sums);
        for r in 0..R {
            for v in 0..V {
                floats.store(sums[r][v], &mut result[r][column + v * lanes..]);
            }
        }
        V * lanes
    }
}

#[derive(Clone, Copy)]
pub struct RunningSoftmax<I: Isa> {
    /// A score that no other is far above.
    pub largest: f32,
    pub totals: I::F32,
}

impl<I: Isa> RunningSoftmax<I> {
    #[inline(always)]
    pub fn new(isa: I) -> Self {
        // Finite, so that a block with no visible key gives zeros and not NaN.
        Self { largest: f32::MIN, totals: isa.f32().zero() }
    }

    /// Turns a block's scores into weights. Returns the factor by which earlier weights fade.
    #[inline(always)]
    pub fn absorb(&mut self, isa: I, scores: &mut [f32; KEYS], scale: f32) -> f32 {
        let floats = isa.f32();
        /// Weights may grow to `e` to this power before they are rescaled, so that few blocks need that.
        const SLACK: f32 = 4.0;
        let (scale, mut peaks) = (floats.splat(scale), floats.splat(self.largest));
        for scores in scores.chunks_exact(floats.len()) {
            peaks = floats.max(floats.mul(floats.load(scores), scale), peaks);
        }
        let mut fade = 1.0;
        if isa.m32().any(floats.gt(peaks, floats.splat(self.largest + SLACK))) {
            let largest = largest_lane::<I>(peaks);
            let fades = small_exp(isa, floats.splat(self.largest - largest));
            (self.largest, self.totals, fade) =
                (largest, floats.mul(self.totals, fades), fades.to_array()[0]);
        }
        for scores in scores.chunks_exact_mut(floats.len()) {
            let scaled = floats.mul(floats.load(scores), scale);
            let weights = small_exp(isa, floats.sub(scaled, floats.splat(self.largest)));
            self.totals = floats.add(self.totals, weights);
            floats.store(weights, scores);
        }
        fade
    }
}

/// Floats compare as these integers do, and a maximum of integers is vectorised.
#[inline(always)]
fn largest_lane<I: Isa>(values: I::F32) -> f32 {
    let ordered = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let mut largest = i32::MIN;
    for value in values.to_array() {
        largest = largest.max(ordered(value.to_bits() as i32));
    }
    f32::from_bits(ordered(largest) as u32)
}

/// `exp(x)` to within 2e-7 for `x` up to 80, in half the work that the whole range takes. It is zero
/// from -88 down.
#[inline(always)]
fn small_exp<I: Isa>(isa: I, x: I::F32) -> I::F32 {
    /// Adding this leaves a rounded power of two in the low bits, as a float's exponent has it.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    /// Fitted to `2^r` between -1/2 and 1/2, from the highest power down.
    #[allow(clippy::approx_constant, reason = "the fit is near ln 2, and better than it")]
    const POLYNOMIAL: [f32; 6] =
        [0.001_326_472_7, 0.009_671_513, 0.055_507_336, 0.240_222_42, 0.693_147, 1.0];
    let (f, log2_e) = (isa.f32(), isa.f32().splat(LOG2_E));
    let x = f.select(f.splat(-88.0), x, f.lt(x, f.splat(-88.0)));
    let rounded = f.mul_add(x, log2_e, f.splat(ROUNDER));
    let rest = f.mul_add(x, log2_e, f.sub(f.splat(ROUNDER), rounded));
    let mut power = f.splat(POLYNOMIAL[0]);
    for &coefficient in &POLYNOMIAL[1..] {
        power = f.mul_add(power, rest, f.splat(coefficient));
    }
    f.mul(power, isa.i32().shift_left::<23>(rounded.reinterpret_cast()).reinterpret_cast())
}
