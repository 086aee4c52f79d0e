//! Chooses an instruction set at run time.

use super::byte_dot::ByteDot;
use crate::ggml::{Operands, Worker};
use rten_simd::{Isa, isa};

/// What each thread enters a kernel with.
pub type Call<'a> = (Operands<'a>, Worker);

/// Code for any instruction set.
pub trait Vectorised<Args> {
    fn run_with<I: Isa>(&self, isa: I, args: Args);
}

/// Code for an instruction set that multiplies bytes.
pub trait ByteVectorised<Args> {
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    fn run_with<I: ByteDot>(&self, isa: I, args: Args);
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy)]
pub enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx2(isa::Avx2Isa),
    /// With VNNI.
    #[cfg(target_arch = "x86_64")]
    Avx512(isa::Avx512Isa),
    #[cfg(not(target_arch = "x86_64"))]
    Neon,
}

impl PartialEq for Level {
    fn eq(&self, other: &Self) -> bool {
        self.lanes() == other.lanes()
    }
}

#[cfg(target_arch = "x86_64")]
impl Level {
    pub const MULTIPLIES_BYTES: bool = true;

    pub fn narrowest() -> Option<Self> {
        isa::Avx2Isa::new().map(Self::Avx2)
    }

    pub fn widest() -> Option<Self> {
        let avx512 = isa::Avx512Isa::new().filter(|_| is_x86_feature_detected!("avx512vnni"));
        avx512.map(Self::Avx512).or_else(Self::narrowest)
    }

    /// The floats in a vector.
    pub fn lanes(self) -> usize {
        if matches!(self, Self::Avx512(_)) { 16 } else { 8 }
    }

    #[inline(always)]
    pub fn run<A>(self, code: &impl Vectorised<A>, args: A) {
        struct Floats<'a, C>(&'a C);
        impl<A, C: Vectorised<A>> ByteVectorised<A> for Floats<'_, C> {
            #[inline(always)]
            fn run_with<I: ByteDot>(&self, isa: I, args: A) {
                self.0.run_with(isa, args);
            }
        }
        self.run_on_bytes(&Floats(code), args);
    }

    #[inline(always)]
    pub fn run_on_bytes<A>(self, code: &impl ByteVectorised<A>, args: A) {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq,avx512vnni")]
        fn avx512<A>(code: &impl ByteVectorised<A>, isa: isa::Avx512Isa, args: A) {
            code.run_with(isa, args);
        }
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,f16c")]
        fn avx2<A>(code: &impl ByteVectorised<A>, isa: isa::Avx2Isa, args: A) {
            code.run_with(isa, args);
        }
        // SAFETY: a level exists only once its features have been detected.
        unsafe {
            match self {
                Self::Avx512(isa) => avx512(code, isa, args),
                Self::Avx2(isa) => avx2(code, isa, args),
            }
        }
    }
}

/// Elsewhere there is one instruction set.
#[cfg(not(target_arch = "x86_64"))]
impl Level {
    /// ggml multiplies the quantised weights.
    pub const MULTIPLIES_BYTES: bool = false;

    pub fn narrowest() -> Option<Self> {
        cfg!(target_arch = "aarch64").then_some(Self::Neon)
    }

    pub fn lanes(self) -> usize {
        4
    }

    pub fn widest() -> Option<Self> {
        Self::narrowest()
    }

    #[inline(never)]
    pub fn run<A>(self, code: &impl Vectorised<A>, args: A) {
        #[cfg(target_arch = "aarch64")]
        let isa = isa::ArmNeonIsa::new().expect("every aarch64 CPU has NEON");
        #[cfg(not(target_arch = "aarch64"))]
        let isa = isa::GenericIsa::new();
        code.run_with(isa, args);
    }

    pub fn run_on_bytes<A>(self, _: &impl ByteVectorised<A>, _: A) {
        unreachable!("no quantised weight is in panels");
    }
}
