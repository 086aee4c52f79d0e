//! Rounds activations to bytes for a product with quantised weights, as ggml does.

use super::{
    Panels,
    byte_dot::{ByteDot, Span},
    byte_formats::{Format, with_format},
    level::{ByteVectorised, Call},
};
use crate::ggml::{Kernel, Operands, Worker};
use bytemuck::{Pod, Zeroable};

pub const BLOCK: usize = 32;

/// 32 activations.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    /// Four bytes each.
    pub words: [i32; BLOCK / 4],
    pub scale: f32,
    /// For weights with a floor, the bits of the activations' sum. For others, [`ByteDot::start`] for
    /// each of their scales.
    pub sums: [i32; 2],
}

/// Source: the activations.
#[derive(Clone, Copy)]
pub struct Quantise {
    panels: Panels,
    span: Span,
    offset: i32,
    is_in_halves: bool,
    has_floor: bool,
}

impl Quantise {
    pub fn new(panels: Panels) -> Self {
        with_format!(F = panels.kind => Self {
            panels,
            span: F::SPAN,
            offset: F::OFFSET,
            is_in_halves: F::SCALES == 2,
            has_floor: F::HAS_FLOOR,
        })
    }
}

impl Kernel for Quantise {
    fn run(&self, operands: Operands, worker: Worker) {
        self.panels.level.run_on_bytes(self, (operands, worker));
    }
}

impl ByteVectorised<Call<'_>> for Quantise {
    #[inline(always)]
    fn run_with<I: ByteDot>(&self, _: I, (operands, worker): Call) {
        let values = operands.input::<[f32; BLOCK]>(0);
        let share = worker.share(values.len());
        // SAFETY: these blocks are this worker's share.
        let blocks = unsafe { operands.output::<Block>().part(share.start, share.len()) };
        for (block, values) in blocks.iter_mut().zip(&values[share]) {
            self.round::<I>(values, block);
        }
    }
}

impl Quantise {
    #[inline(always)]
    fn round<I: ByteDot>(&self, values: &[f32; BLOCK], block: &mut Block) {
        /// Adding this leaves a small float, rounded, in the low bits.
        const ROUNDER: f32 = 12_582_912.0;
        // As integers, NaN ranks above every number, so it reaches the scale and the result.
        let mut largest = 0;
        for value in values {
            largest = largest.max(value.abs().to_bits());
        }
        let largest = f32::from_bits(largest);
        let inverse = if largest > 1e-36 { 127.0 / largest } else { 0.0 };

        // Each half's sum fits 16 bits, so one sum holds both.
        let mut both = 0i32;
        let bytes: &mut [i8; BLOCK] = bytemuck::cast_mut(&mut block.words);
        for at in 0..BLOCK {
            let step = values[at].mul_add(inverse, ROUNDER).to_bits() as i8;
            both += i32::from(step) << (at / 16 * 16);
            bytes[at] = step;
        }
        let first = i32::from(both as i16);
        let second = (both - first) >> 16;

        block.scale = largest * (1.0 / 127.0);
        let start = |sum| I::start(self.span, self.offset, sum);
        block.sums = match (self.has_floor, self.is_in_halves) {
            (true, _) => [(block.scale * (first + second) as f32).to_bits() as i32, 0],
            (_, true) => [start(first), start(second)],
            (_, false) => [start(first + second), 0],
        };
    }
}
