//! Products with Q8_0 and Q4_0 weights. As in ggml, activations are rounded to bytes in blocks of 32.
#![allow(clippy::needless_range_loop, reason = "indexed tiles unroll into registers")]

use super::{
    Panels, byte_dot::ByteDot, level::ByteVectorised, panels::BLOCK, product_jobs, with_tile_height,
};
use crate::ggml::{Kernel, Operands, Worker};
use bytemuck::{Pod, Zeroable};
use rten_simd::ops::{BitOps, Extend, IntOps, NumOps, ToFloat};

/// 32 activations.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    /// Four bytes each.
    words: [i32; BLOCK / 4],
    scale: f32,
    /// See [`ByteDot::starts`].
    starts: [i32; 2],
}

impl Panels {
    /// The bytes of one row of activations after [`QuantiseRows`].
    pub fn quantised_row_bytes(self) -> usize {
        self.blocks * size_of::<Block>()
    }
}

/// Rounds activations for [`PanelMatMul`]. Source: the activations.
pub struct QuantiseRows(pub Panels);

impl Kernel for QuantiseRows {
    fn run(&self, operands: Operands, worker: Worker) {
        self.0.level.run_on_bytes(self, operands, worker);
    }
}

impl ByteVectorised for QuantiseRows {
    #[inline(always)]
    fn run_with<I: ByteDot>(&self, _: I, operands: Operands, worker: Worker) {
        let values = operands.input::<[f32; BLOCK]>(0);
        let share = worker.share(values.len());
        // SAFETY: these blocks are this worker's share.
        let blocks = unsafe { operands.output::<Block>().part(share.start, share.len()) };
        for (block, values) in blocks.iter_mut().zip(&values[share]) {
            quantise::<I>(values, block);
        }
    }
}

#[inline(always)]
fn quantise<I: ByteDot>(values: &[f32; BLOCK], block: &mut Block) {
    /// Adding this leaves a small float, rounded, in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // As integers, NaN ranks above every number, so it reaches the scale and the result.
    let mut largest = 0;
    for value in values {
        largest = largest.max(value.abs().to_bits());
    }
    let largest = f32::from_bits(largest);
    let inverse = if largest > 1e-36 { 127.0 / largest } else { 0.0 };

    let mut sum = 0i32;
    let bytes: &mut [i8; BLOCK] = bytemuck::cast_mut(&mut block.words);
    for (byte, value) in bytes.iter_mut().zip(values) {
        let step = value.mul_add(inverse, ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
        sum = sum.wrapping_add(step);
        *byte = step as i8;
    }
    (block.scale, block.starts) = (largest * (1.0 / 127.0), I::starts(sum));
}

/// Sources: the matrix in panels, and the result of [`QuantiseRows`].
pub struct PanelMatMul(pub Panels);

impl Kernel for PanelMatMul {
    fn run(&self, operands: Operands, worker: Worker) {
        self.0.level.run_on_bytes(self, operands, worker);
    }
}

impl ByteVectorised for PanelMatMul {
    #[inline(always)]
    fn run_with<I: ByteDot>(&self, isa: I, operands: Operands, worker: Worker) {
        match self.0.is_nibbles {
            true => multiply::<I, true>(isa, self.0, operands, worker),
            false => multiply::<I, false>(isa, self.0, operands, worker),
        }
    }
}

#[inline(always)]
fn multiply<I: ByteDot, const NIBBLES: bool>(
    isa: I,
    panels: Panels,
    operands: Operands,
    worker: Worker,
) {
    let (floats, output) = (isa.f32(), operands.output::<f32>());
    let (matrix, activations) = (operands.input::<u8>(0), operands.input::<Block>(1));
    let (lanes, blocks) = (floats.len(), panels.blocks);
    // As many tokens as the registers hold.
    let tile_height = if lanes == 16 { 6 } else { 3 };

    for (tokens, panel) in product_jobs(worker, activations.len() / blocks, panels.count()) {
        let weights = &matrix[panel * panels.panel_bytes()..][..panels.panel_bytes()];
        let first_row = panel * 2 * lanes;
        let rows = (panels.rows - first_row).min(2 * lanes);
        for token in tokens.clone().step_by(tile_height) {
            with_tile_height!(TOKENS = tile_height.min(tokens.end - token) => {
                let activations = &activations[token * blocks..][..TOKENS * blocks];
                let tile = multiply_tile::<I, NIBBLES, TOKENS>(isa, weights, activations);
                for t in 0..TOKENS {
                    // SAFETY: these rows of this token belong to this job alone.
                    let result = unsafe { output.part((token + t) * panels.rows + first_row, rows) };
                    for (&sums, result) in tile[t].iter().zip(result.chunks_mut(lanes)) {
                        super::store(floats, sums, result);
                    }
                }
            });
        }
    }
}

/// One panel against the rows of `TOKENS` tokens.
#[inline(always)]
fn multiply_tile<I: ByteDot, const NIBBLES: bool, const TOKENS: usize>(
    isa: I,
    panel: &[u8],
    activations: &[Block],
) -> [[I::F32; 2]; TOKENS] {
    const PREFETCH_BYTES: usize = 2048;
    let (floats, ints, halves) = (isa.f32(), isa.i32(), isa.f16());
    let vector_bytes = ints.len() * size_of::<i32>();
    let words = if NIBBLES { 4 } else { 8 };
    let record_bytes = (1 + 2 * words) * vector_bytes;
    let blocks = activations.len() / TOKENS;
    assert!(panel.len() == blocks * record_bytes);

    let mut tile = [[floats.zero(); 2]; TOKENS];
    for block in 0..blocks {
        // SAFETY: `panel` has `blocks` records, and `activations` as many blocks for each token.
        unsafe {
            let record = panel.as_ptr().add(block * record_bytes);
            let of_token = |t: usize| activations.get_unchecked(t * blocks + block);
            for line in (0..record_bytes).step_by(64) {
                isa.u8().prefetch(record.wrapping_add(PREFETCH_BYTES + line));
            }

            let mut sums = [[ints.zero(); 2]; TOKENS];
            for t in 0..TOKENS {
                sums[t] = [ints.splat(of_token(t).starts[usize::from(NIBBLES)]); 2];
            }
            for word in 0..BLOCK / 4 {
                let mut weights = [ints.zero(); 2];
                for v in 0..2 {
                    // A byte of Q4_0 holds column `i` in its low half and `i + 16` in its high half.
                    let stored = if NIBBLES { word / 2 } else { word };
                    weights[v] =
                        ints.load_ptr(record.add((1 + 2 * stored + v) * vector_bytes).cast());
                    if NIBBLES {
                        let nibbles = if word % 2 == 1 {
                            ints.shift_right::<4>(weights[v])
                        } else {
                            weights[v]
                        };
                        weights[v] = ints.and(nibbles, ints.splat(0x0f0f_0f0f));
                    }
                }
                let column = if NIBBLES { word / 2 + word % 2 * 4 } else { word };
                for t in 0..TOKENS {
                    let four = ints.splat(of_token(t).words[column]);
                    for v in 0..2 {
                        sums[t][v] = isa.add_products::<NIBBLES>(sums[t][v], weights[v], four);
                    }
                }
            }

            let scales = halves.load_ptr(record.cast());
            let scales = [halves.extend_low(scales), halves.extend_high(scales)];
            for t in 0..TOKENS {
                for v in 0..2 {
                    let scale = floats.mul(scales[v], floats.splat(of_token(t).scale));
                    let total = ints.to_float(isa.totals::<NIBBLES>(sums[t][v]));
                    tile[t][v] = floats.mul_add(total, scale, tile[t][v]);
                }
            }
        }
    }
    tile
}
