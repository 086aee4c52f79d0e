//! Sums of byte products, which `rten-simd` lacks.

use rten_simd::Isa;

/// Accumulates one block of 32 weights against 32 activations, with a row in each 32-bit lane.
///
/// With `NIBBLES`, the weights are Q4_0's 0 to 15, and stand for 8 less. Otherwise they are Q8_0's
/// signed bytes. Activations are signed bytes from -127 to 127.
pub trait ByteDot: Isa {
    /// What each lane starts from, for bytes and for nibbles, given the sum of the activations.
    /// The instructions want unsigned weights, and this takes their offset out again.
    fn starts(sum: i32) -> [i32; 2];

    /// Adds the four products in each lane.
    fn add_products<const NIBBLES: bool>(
        self,
        sums: Self::I32,
        weights: Self::I32,
        activations: Self::I32,
    ) -> Self::I32;

    /// The block's totals.
    fn totals<const NIBBLES: bool>(self, sums: Self::I32) -> Self::I32;
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::ByteDot;
    use rten_simd::isa::{Avx2Isa, Avx512Isa};
    use std::arch::x86_64::*;

    impl ByteDot for Avx512Isa {
        #[inline(always)]
        fn starts(sum: i32) -> [i32; 2] {
            [sum.wrapping_mul(-128), sum.wrapping_mul(-8)]
        }

        #[inline(always)]
        fn add_products<const NIBBLES: bool>(
            self,
            sums: Self::I32,
            weights: Self::I32,
            activations: Self::I32,
        ) -> Self::I32 {
            // SAFETY: `Level` hands out this instruction set only together with VNNI.
            unsafe {
                let offset = _mm512_set1_epi8(if NIBBLES { 0 } else { i8::MIN });
                _mm512_dpbusd_epi32(sums.0, _mm512_xor_si512(weights.0, offset), activations.0)
                    .into()
            }
        }

        #[inline(always)]
        fn totals<const NIBBLES: bool>(self, sums: Self::I32) -> Self::I32 {
            sums
        }
    }

    /// A block of nibbles cannot overflow 16 bits, so it is summed in each lane's two halves and
    /// widened once. Full bytes could, so their signs move to the activations.
    impl ByteDot for Avx2Isa {
        #[inline(always)]
        fn starts(sum: i32) -> [i32; 2] {
            let half = i32::from(sum.wrapping_mul(-4) as u16);
            [0, half << 16 | half]
        }

        #[inline(always)]
        fn add_products<const NIBBLES: bool>(
            self,
            sums: Self::I32,
            weights: Self::I32,
            activations: Self::I32,
        ) -> Self::I32 {
            let (w, a) = (weights.0, activations.0);
            // SAFETY: `self` proves AVX2.
            unsafe {
                if NIBBLES {
                    return _mm256_add_epi16(sums.0, _mm256_maddubs_epi16(w, a)).into();
                }
                let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8(a, w));
                _mm256_add_epi32(sums.0, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))).into()
            }
        }

        #[inline(always)]
        fn totals<const NIBBLES: bool>(self, sums: Self::I32) -> Self::I32 {
            if NIBBLES {
                // SAFETY: `self` proves AVX2.
                unsafe { _mm256_madd_epi16(sums.0, _mm256_set1_epi16(1)) }.into()
            } else {
                sums
            }
        }
    }
}
