//! The inner loops of attention.

use super::kv_cache::KEYS;
use rten_simd::{
    Isa, Simd, SimdUnaryOp,
    ops::{BitOps, NumOps},
};
use rten_vecmath::Exp;

/// `R` rows times a matrix that has a row, `stride` apart, for each of their elements.
pub struct Product<'a, const R: usize> {
    pub left: [&'a [f32]; R],
    pub right: &'a [f32],
    pub stride: usize,
}

impl<const R: usize> Product<'_, R> {
    /// The sums plus the product's first `V` vectors of columns.
    #[inline(always)]
    pub fn add_to<I: Isa, const V: usize>(
        self,
        isa: I,
        mut sums: [[I::F32; V]; R],
    ) -> [[I::F32; V]; R] {
        let (Self { left, right, stride }, floats) = (self, isa.f32());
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
                    row[v] = floats.load_ptr(right.as_ptr().add(step * stride + v * lanes));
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
        let (scale, mut peaks) = (floats.splat(scale), floats.splat(self.largest));
        for scores in scores.chunks_exact(floats.len()) {
            peaks = floats.max(floats.mul(floats.load(scores), scale), peaks);
        }
        let (mut largest, mut fade) = (self.largest, 1.0);
        for peak in peaks.to_array() {
            largest = largest.max(peak);
        }
        if largest > self.largest {
            let fades = Exp::apply(isa, floats.splat(self.largest - largest));
            (self.largest, self.totals, fade) =
                (largest, floats.mul(self.totals, fades), fades.to_array()[0]);
        }
        for scores in scores.chunks_exact_mut(floats.len()) {
            let weights =
                Exp::apply(isa, floats.mul_add(floats.load(scores), scale, floats.splat(-largest)));
            self.totals = floats.add(self.totals, weights);
            floats.store(weights, scores);
        }
        fade
    }
}
