//! Reads ggml's quantised blocks from panels, a vector of rows at a time.
//!
//! Every format is seen as groups of 32 weights, each of which is `scale * (byte - OFFSET) + floor`.

use super::{
    byte_dot::{ByteDot, Span},
    float_tile::Float,
};
use half::f16;
use rten_simd::ops::{BitOps, IntOps, NumOps, ToFloat};

/// One block of half a panel's rows.
#[derive(Clone, Copy)]
pub struct Record<I> {
    isa: I,
    start: *const u8,
    half: usize,
}

impl<I: ByteDot> Record<I> {
    /// # Safety
    /// `start` points to a whole record of the format that reads it.
    #[inline(always)]
    pub unsafe fn new(isa: I, start: *const u8, half: usize) -> Self {
        Self { isa, start, half }
    }

    /// The 16-bit float at this offset of each row's block.
    #[inline(always)]
    fn float(self, offset: usize) -> I::F32 {
        // SAFETY: formats read only their own fields.
        unsafe {
            f16::load_pair(self.isa, self.start.add(offset * 2 * self.isa.f32().len()).cast())
                [self.half]
        }
    }

    /// The four bytes at this offset, shifted down and masked.
    #[inline(always)]
    fn bits(self, offset: usize, shift: usize, mask: u32) -> I::I32 {
        let ints = self.isa.i32();
        // SAFETY: formats read only their own fields.
        let word = unsafe {
            ints.load_ptr(self.start.add((offset * 2 + self.half * 4) * ints.len()).cast())
        };
        ints.and(self.isa.shift_down(word, shift), ints.splat(mask as i32))
    }

    /// Four nibbles, with what goes above them.
    #[inline(always)]
    fn nibbles(self, offset: usize, is_high: usize, above: I::I32) -> I::I32 {
        let ints = self.isa.i32();
        ints.or(self.bits(offset, 4 * is_high, 0x0f0f_0f0f), ints.shift_left::<4>(above))
    }

    #[inline(always)]
    fn times_float(self, ints: I::I32, offset: usize) -> I::F32 {
        self.isa.f32().mul(self.isa.i32().to_float(ints), self.float(offset))
    }
}

pub trait Format {
    const BYTES: usize;
    /// Groups in a block.
    const GROUPS: usize = 1;
    /// Scales in a group.
    const SCALES: usize = 1;
    const SPAN: Span;
    const OFFSET: i32 = 0;
    const HAS_FLOOR: bool = false;

    /// The bytes of a group's weights `4 * word..4 * word + 4`.
    fn word<I: ByteDot>(record: Record<I>, group: usize, word: usize) -> I::I32;

    /// Scales count on through the block.
    #[inline(always)]
    fn scale<I: ByteDot>(record: Record<I>, _index: usize) -> I::F32 {
        record.float(0)
    }

    #[inline(always)]
    fn floor<I: ByteDot>(record: Record<I>, _group: usize) -> I::F32 {
        record.float(2)
    }
}

/// Q8_0.
pub struct Bytes;

impl Format for Bytes {
    const BYTES: usize = 34;
    const SPAN: Span = Span::Signed;

    #[inline(always)]
    fn word<I: ByteDot>(record: Record<I>, _: usize, word: usize) -> I::I32 {
        record.bits(2 + 4 * word, 0, u32::MAX)
    }
}

/// Q4_0, Q4_1, Q5_0 and Q5_1. A byte holds weights `i` and `i + 16`.
pub struct Nibbles<const BITS: usize, const HAS_FLOOR: bool>;

impl<const BITS: usize, const HAS_FLOOR: bool> Format for Nibbles<BITS, HAS_FLOOR> {
    const BYTES: usize = 2 + 2 * HAS_FLOOR as usize + 4 * BITS;
    const SPAN: Span = if BITS == 4 { Span::Nibble } else { Span::Small };
    const OFFSET: i32 = if HAS_FLOOR { 0 } else { 1 << (BITS - 1) };
    const HAS_FLOOR: bool = HAS_FLOOR;

    #[inline(always)]
    fn word<I: ByteDot>(record: Record<I>, _: usize, word: usize) -> I::I32 {
        let (ints, nibbles) = (record.isa.i32(), Self::BYTES - 16);
        let mut fifths = ints.zero();
        if BITS == 5 {
            // The product moves each of four neighbouring bits to a byte of its own.
            let spread = ints.mul(record.bits(nibbles - 4, 4 * word, 15), ints.splat(0x0020_4081));
            fifths = ints.and(spread, ints.splat(0x0101_0101));
        }
        record.nibbles(nibbles + word % 4 * 4, word / 4, fifths)
    }
}

/// Q4_K and Q5_K. A byte holds the same weight of two groups.
pub struct Grouped<const BITS: usize>;

impl<const BITS: usize> Grouped<BITS> {
    /// Twelve bytes hold six bits of scale, and six of depth, for each group.
    #[inline(always)]
    fn six_bits<I: ByteDot>(record: Record<I>, group: usize, which: usize) -> I::I32 {
        // The last four groups have their low bits in the last four bytes. A branch here would cost the
        // caller its registers.
        let (own, shift, late) = (4 + 4 * which, group % 4 * 8, group / 4);
        let low = record.bits(own + late * (12 - own), shift + late * 4 * which, 15);
        record.isa.i32().or(low, record.bits(own, shift + late * 2, 48))
    }
}

impl<const BITS: usize> Format for Grouped<BITS> {
    const BYTES: usize = 16 + 32 * BITS;
    const GROUPS: usize = 8;
    const SPAN: Span = if BITS == 4 { Span::Nibble } else { Span::Small };
    const HAS_FLOOR: bool = true;

    #[inline(always)]
    fn word<I: ByteDot>(record: Record<I>, group: usize, word: usize) -> I::I32 {
        let fifths = record.bits(16 + 4 * word, group, if BITS == 5 { 0x0101_0101 } else { 0 });
        record.nibbles(Self::BYTES - 128 + group / 2 * 32 + 4 * word, group % 2, fifths)
    }

    #[inline(always)]
    fn scale<I: ByteDot>(record: Record<I>, group: usize) -> I::F32 {
        record.times_float(Self::six_bits(record, group, 0), 0)
    }

    #[inline(always)]
    fn floor<I: ByteDot>(record: Record<I>, group: usize) -> I::F32 {
        let ints = record.isa.i32();
        record.times_float(ints.sub(ints.zero(), Self::six_bits(record, group, 1)), 2)
    }
}

/// Q6_K.
pub struct SixBits;

impl Format for SixBits {
    const BYTES: usize = 210;
    const GROUPS: usize = 8;
    const SCALES: usize = 2;
    const SPAN: Span = Span::Small;
    const OFFSET: i32 = 32;

    #[inline(always)]
    fn word<I: ByteDot>(record: Record<I>, group: usize, word: usize) -> I::I32 {
        let above = record.bits(128 + group / 4 * 32 + 4 * word, group % 4 * 2, 0x0303_0303);
        record.nibbles(group / 4 * 64 + group % 2 * 32 + 4 * word, group / 2 % 2, above)
    }

    #[inline(always)]
    fn scale<I: ByteDot>(record: Record<I>, index: usize) -> I::F32 {
        let ints = record.isa.i32();
        let byte = record.bits(192 + index / 4 * 4, index % 4 * 8, u32::MAX);
        record.times_float(ints.shift_right::<24>(ints.shift_left::<24>(byte)), 208)
    }
}

/// Expands to `$body` with the type `$name` as the format of a quantised type that has panels.
macro_rules! with_format {
    ($name:ident = $kind:expr => $body:expr) => {
        with_format!($name = $kind => $body;
            GGML_TYPE_Q4_0: Nibbles<4, false>,
            GGML_TYPE_Q4_1: Nibbles<4, true>,
            GGML_TYPE_Q5_0: Nibbles<5, false>,
            GGML_TYPE_Q5_1: Nibbles<5, true>,
            GGML_TYPE_Q8_0: Bytes,
            GGML_TYPE_Q4_K: Grouped<4>,
            GGML_TYPE_Q5_K: Grouped<5>,
            GGML_TYPE_Q6_K: SixBits)
    };
    ($name:ident = $kind:expr => $body:expr; $($id:ident: $format:ty),*) => {{
        use super::byte_formats::{Bytes, Grouped, Nibbles, SixBits};
        match $kind.0 {
            $(ggshape_sys::$id => {
                type $name = $format;
                $body
            })*
            _ => unreachable!("no other type has panels"),
        }
    }};
}
pub(super) use with_format;
