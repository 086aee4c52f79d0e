//! Chooses an instruction set at run time.

use super::byte_dot::ByteDot;
use crate::ggml::{Operands, Worker};
use rten_simd::{Isa, isa};

/// A kernel's body, for any instruction set.
pub trait Vectorised {
    fn run_with<I: Isa>(&self, isa: I, operands: Operands, worker: Worker);
}

/// A kernel's body, for an instruction set that multiplies bytes.
pub trait ByteVectorised {
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    fn run_with<I: ByteDot>(&self, isa: I, operands: Operands, worker: Worker);
}

/// An instruction set that this CPU has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Level {
    is_avx512: bool,
}

#[cfg(target_arch = "x86_64")]
impl Level {
    pub fn narrowest() -> Option<Self> {
        isa::Avx2Isa::new().map(|_| Self { is_avx512: false })
    }

    pub fn widest() -> Option<Self> {
        let is_avx512 = isa::Avx512Isa::new().is_some() && is_x86_feature_detected!("avx512vnni");
        Self::narrowest().map(|_| Self { is_avx512 })
    }

    /// The 32-bit lanes of a vector, if [`Self::run_on_bytes`] is available.
    pub fn byte_lanes(self) -> Option<usize> {
        Some(if self.is_avx512 { 16 } else { 8 })
    }

    pub fn run(self, kernel: &impl Vectorised, operands: Operands, worker: Worker) {
        struct Floats<'a, K>(&'a K);
        impl<K: Vectorised> ByteVectorised for Floats<'_, K> {
            #[inline(always)]
            fn run_with<I: ByteDot>(&self, isa: I, operands: Operands, worker: Worker) {
                self.0.run_with(isa, operands, worker);
            }
        }
        self.run_on_bytes(&Floats(kernel), operands, worker);
    }

    pub fn run_on_bytes(self, kernel: &impl ByteVectorised, operands: Operands, worker: Worker) {
        #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq,avx512vnni")]
        fn avx512(kernel: &impl ByteVectorised, operands: Operands, worker: Worker) {
            kernel.run_with(isa::Avx512Isa::new().expect("detected"), operands, worker);
        }
        #[target_feature(enable = "avx2,fma,f16c")]
        fn avx2(kernel: &impl ByteVectorised, operands: Operands, worker: Worker) {
            kernel.run_with(isa::Avx2Isa::new().expect("detected"), operands, worker);
        }
        // SAFETY: a level exists only once its features have been detected.
        unsafe {
            match self.is_avx512 {
                true => avx512(kernel, operands, worker),
                false => avx2(kernel, operands, worker),
            }
        }
    }
}

/// Elsewhere there is one instruction set, and ggml multiplies the quantised weights.
#[cfg(not(target_arch = "x86_64"))]
impl Level {
    pub fn narrowest() -> Option<Self> {
        cfg!(target_arch = "aarch64").then_some(Self { is_avx512: false })
    }

    pub fn widest() -> Option<Self> {
        Self::narrowest()
    }

    pub fn byte_lanes(self) -> Option<usize> {
        None
    }

    pub fn run(self, kernel: &impl Vectorised, operands: Operands, worker: Worker) {
        #[cfg(target_arch = "aarch64")]
        let isa = isa::ArmNeonIsa::new().expect("every aarch64 CPU has NEON");
        #[cfg(not(target_arch = "aarch64"))]
        let isa = isa::GenericIsa::new();
        kernel.run_with(isa, operands, worker);
    }

    pub fn run_on_bytes(self, _: &impl ByteVectorised, _: Operands, _: Worker) {
        unreachable!("without `byte_lanes`, no weight is in panels");
    }
}
