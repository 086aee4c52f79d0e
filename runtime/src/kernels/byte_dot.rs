//! Sums of byte products, which `rten-simd` lacks.

use rten_simd::Isa;

/// The values that a weight's byte can have.
#[derive(Clone, Copy, PartialEq)]
pub enum Span {
    /// From 0 to 15.
    Nibble,
    /// From 0 to 63.
    Small,
    /// From -128 to 127.
    Signed,
}

/// Accumulates up to 32 weights against as many activations, with a row in each 32-bit lane.
/// Activations are signed bytes from -127 to 127.
pub trait ByteDot: Isa {
    /// What each lane starts from, given the sum of the activations, if each weight stands for
    /// `offset` less than its byte.
    fn start(span: Span, offset: i32, sum: i32) -> i32;

    /// Adds the four products in each lane.
    fn add_products(
        self,
        span: Span,
        sums: Self::I32,
        weights: Self::I32,
        activations: Self::I32,
    ) -> Self::I32;

    /// The block's totals.
    fn totals(self, span: Span, sums: Self::I32) -> Self::I32;

    /// Shifts each lane towards its low end, by a count that need not be constant.
    fn shift_down(self, words: Self::I32, bits: usize) -> Self::I32;
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{ByteDot, Span};
    use rten_simd::isa::{Avx2Isa, Avx512Isa};
    use std::arch::{asm, x86_64::*};

    /// Has a sum worked out here. Otherwise the compiler regroups a tile's integer additions one sum at a
    /// time, and keeps all their operands on the stack meanwhile.
    #[inline]
    #[target_feature(enable = "avx")]
    fn settled(mut sum: __m256i) -> __m256i {
        // SAFETY: there is no instruction.
        unsafe { asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags)) };
        sum
    }

    /// The instruction wants unsigned weights, so signed ones are raised by 128.
    impl ByteDot for Avx512Isa {
        #[inline(always)]
        fn start(span: Span, offset: i32, sum: i32) -> i32 {
            sum.wrapping_mul(if span == Span::Signed { -128 } else { -offset })
        }

        #[inline(always)]
        fn add_products(
            self,
            span: Span,
            sums: Self::I32,
            weights: Self::I32,
            activations: Self::I32,
        ) -> Self::I32 {
            // SAFETY: `Level` hands out this instruction set only together with VNNI.
            unsafe {
                let offset = _mm512_set1_epi8(if span == Span::Signed { i8::MIN } else { 0 });
                _mm512_dpbusd_epi32(sums.0, _mm512_xor_si512(weights.0, offset), activations.0)
                    .into()
            }
        }

        #[inline(always)]
        fn totals(self, _: Span, sums: Self::I32) -> Self::I32 {
            sums
        }

        #[inline(always)]
        fn shift_down(self, words: Self::I32, bits: usize) -> Self::I32 {
            // SAFETY: `self` proves AVX-512.
            unsafe { _mm512_srlv_epi32(words.0, _mm512_set1_epi32(bits as i32)) }.into()
        }
    }

    /// A block of nibbles cannot overflow 16 bits, so it is summed in each lane's two halves and
    /// widened once. Even a pair of full bytes could, so their signs move to the activations.
    impl ByteDot for Avx2Isa {
        #[inline(always)]
        fn start(span: Span, offset: i32, sum: i32) -> i32 {
            let half = i32::from(sum.wrapping_mul(-offset / 2) as u16);
            if span == Span::Nibble { half << 16 | half } else { sum.wrapping_mul(-offset) }
        }

        #[inline(always)]
        fn add_products(
            self,
            span: Span,
            sums: Self::I32,
            weights: Self::I32,
            activations: Self::I32,
        ) -> Self::I32 {
            let (w, a) = (weights.0, activations.0);
            // SAFETY: `self` proves AVX2.
            unsafe {
                let pairs = match span {
                    Span::Nibble => {
                        return settled(_mm256_add_epi16(sums.0, _mm256_maddubs_epi16(w, a)))
                            .into();
                    }
                    Span::Small => _mm256_maddubs_epi16(w, a),
                    Span::Signed => {
                        _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8(a, w))
                    }
                };
                settled(_mm256_add_epi32(sums.0, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))))
                    .into()
            }
        }

        #[inline(always)]
        fn totals(self, span: Span, sums: Self::I32) -> Self::I32 {
            match span {
                // SAFETY: `self` proves AVX2.
                Span::Nibble => unsafe { _mm256_madd_epi16(sums.0, _mm256_set1_epi16(1)) }.into(),
                _ => sums,
            }
        }

        #[inline(always)]
        fn shift_down(self, words: Self::I32, bits: usize) -> Self::I32 {
            // SAFETY: `self` proves AVX2.
            unsafe { _mm256_srlv_epi32(words.0, _mm256_set1_epi32(bits as i32)) }.into()
        }
    }
}
