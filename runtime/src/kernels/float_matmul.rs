//! Products with f32, f16 and bf16 weights, read where they lie. Activations and sums stay f32,
//! where ggml would round activations to the weights' type.
#![allow(clippy::needless_range_loop, reason = "indexed tiles unroll into registers")]

use super::{
    Level,
    gemm::{self, Block, Panel, TILE, WIDTH},
    level::Vectorised,
    product_jobs, with_tile_height,
};
use crate::{
    WeightType,
    ggml::{Kernel, Operands, Worker},
};
use bytemuck::Pod;
use half::{bf16, f16};
use rten_simd::{
    Isa, Simd,
    ops::{BitOps, Extend, Interleave, NumOps},
};

/// Rows that a tile multiplies at once.
const ROWS: usize = 4;
/// Rows that stay in the cache while a run of tokens passes.
const PANEL: usize = 32;

/// From here on, it pays to transpose the weights on the way, so that no sum goes across lanes.
const MANY_TOKENS: usize = 384;

/// Sources: the `[rows, columns]` matrix, and the activations.
pub struct FloatMatMul {
    pub level: Level,
    pub kind: WeightType,
    pub rows: usize,
    pub columns: usize,
}

impl Kernel for FloatMatMul {
    fn run(&self, operands: Operands, worker: Worker) {
        self.level.run(self, operands, worker);
    }
}

impl Vectorised for FloatMatMul {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, operands: Operands, worker: Worker) {
        match self.kind {
            WeightType::F16 => self.multiply::<I, f16>(isa, operands, worker),
            WeightType::BF16 => self.multiply::<I, bf16>(isa, operands, worker),
            _ => self.multiply::<I, f32>(isa, operands, worker),
        }
    }
}

impl FloatMatMul {
    #[inline(always)]
    fn multiply_in_panels<I: Isa, W: Weight>(
        &self,
        isa: I,
        matrix: &[W],
        operands: Operands,
        worker: Worker,
    ) {
        /// Tokens whose activations stay in the cache while the panels pass.
        const MOST_TOKENS: usize = 576;
        let (&Self { rows, columns, .. }, activations) = (self, operands.input::<f32>(1));
        let (tokens, mut panel) = (activations.len() / columns, Panel::ZEROS);
        let (runs, panels) = (tokens.div_ceil(MOST_TOKENS), rows.div_ceil(WIDTH));
        // The threads get the same number of jobs.
        let runs = (runs..)
            .find(|runs| {
                (runs * panels).is_multiple_of(worker.count())
                    || tokens / (runs + 1) < MANY_TOKENS / 2
            })
            .unwrap_or(runs);
        for job in worker.share(runs * panels) {
            let (own, outputs) = (
                gemm::run(tokens, TILE, job / panels, runs),
                gemm::run(rows, isa.f32().len(), job % panels, panels),
            );
            let block = Block {
                matrix: operands.output(),
                stride: rows,
                rows: own.clone(),
                columns: outputs.clone(),
            };
            for slice in gemm::slices(columns) {
                // A short piece of each row at a time, so that the panel's lines fill while they are near.
                for from in slice.clone().step_by(32) {
                    for (lane, row) in outputs.clone().enumerate() {
                        let piece = &matrix[row * columns..][from..slice.end.min(from + 32)];
                        spread(isa, piece, &mut panel.0[from - slice.start..], lane);
                    }
                }
                // SAFETY: these rows of these tokens belong to this job alone.
                unsafe {
                    panel.multiply(isa, &activations[own.start * columns..], columns, slice, &block)
                };
            }
        }
    }

    #[inline(always)]
    fn multiply<I: Isa, W: Weight>(&self, isa: I, operands: Operands, worker: Worker) {
        let Self { rows, columns, .. } = *self;
        let (matrix, activations) = (operands.input::<W>(0), operands.input::<f32>(1));
        let output = operands.output::<f32>();
        if activations.len() / columns >= MANY_TOKENS {
            return self.multiply_in_panels(isa, matrix, operands, worker);
        }
        // As many tokens as the registers hold.
        let tile_height = if isa.f32().len() == 8 { 3 } else { 6 };

        for (tokens, panel) in
            product_jobs(worker, activations.len() / columns, rows.div_ceil(PANEL))
        {
            for token in tokens.clone().step_by(tile_height) {
                for row in (panel * PANEL..rows.min((panel + 1) * PANEL)).step_by(ROWS) {
                    // Past the last row, it is multiplied again and the result dropped.
                    let mut weights = [matrix; ROWS];
                    for r in 0..ROWS {
                        weights[r] = &matrix[(row + r).min(rows - 1) * columns..][..columns];
                    }
                    with_tile_height!(TOKENS = tile_height.min(tokens.end - token) => {
                        let activations = &activations[token * columns..][..TOKENS * columns];
                        let tile = multiply_tile::<I, W, TOKENS>(isa, weights, activations);
                        for t in 0..TOKENS {
                            // SAFETY: these rows of this token belong to this job alone.
                            let result = unsafe { output.part((token + t) * rows + row, ROWS.min(rows - row)) };
                            match result.as_mut_array::<ROWS>() {
                                Some(whole) => *whole = tile[t],
                                None => result.copy_from_slice(&tile[t][..rows - row]),
                            }
                        }
                    });
                }
            }
        }
    }
}

/// Writes weights down one column of a panel.
#[inline(always)]
fn spread<I: Isa, W: Weight>(isa: I, weights: &[W], panel: &mut [[f32; WIDTH]], lane: usize) {
    let (pairs, mut rows) = (weights.chunks_exact(2 * isa.f32().len()), panel.iter_mut());
    for pair in pairs.clone() {
        // SAFETY: the chunk is two vectors long.
        for vector in unsafe { W::load_pair(isa, pair.as_ptr()) } {
            vector
                .to_array()
                .into_iter()
                .zip(&mut rows)
                .for_each(|(weight, row)| row[lane] = weight);
        }
    }
    pairs.remainder().iter().zip(rows).for_each(|(&weight, row)| row[lane] = weight.into());
}

#[inline(always)]
fn multiply_tile<I: Isa, W: Weight, const TOKENS: usize>(
    isa: I,
    weights: [&[W]; ROWS],
    activations: &[f32],
) -> [[f32; ROWS]; TOKENS] {
    let (floats, columns) = (isa.f32(), activations.len() / TOKENS);
    let lanes = floats.len();
    let vectorised = columns - columns % (2 * lanes);
    assert!(weights.iter().all(|row| row.len() == columns));

    let mut sums = [[floats.zero(); ROWS]; TOKENS];
    for column in (0..vectorised).step_by(2 * lanes) {
        for half in 0..2 {
            // SAFETY: each row has two more vectors of columns.
            unsafe {
                let mut widened = [floats.zero(); ROWS];
                for r in 0..ROWS {
                    let at = weights[r].as_ptr().add(column);
                    if TOKENS < 3 {
                        floats.prefetch(at.wrapping_add(ROWS * columns + half * lanes).cast());
                    }
                    widened[r] = W::load_pair(isa, at)[half];
                }
                for t in 0..TOKENS {
                    let x = floats
                        .load_ptr(activations.as_ptr().add(t * columns + column + half * lanes));
                    for r in 0..ROWS {
                        sums[t][r] = floats.mul_add(widened[r], x, sums[t][r]);
                    }
                }
            }
        }
    }

    let mut tile = [[0.0; ROWS]; TOKENS];
    for t in 0..TOKENS {
        for r in 0..ROWS {
            tile[t][r] = floats.sum(sums[t][r]);
        }
    }
    for column in vectorised..columns {
        for r in 0..ROWS {
            let weight: f32 = weights[r][column].into();
            for t in 0..TOKENS {
                tile[t][r] += weight * activations[t * columns + column];
            }
        }
    }
    tile
}

trait Weight: Pod + Into<f32> {
    /// # Safety
    /// `from` points to two f32 vectors' worth of weights.
    unsafe fn load_pair<I: Isa>(isa: I, from: *const Self) -> [I::F32; 2];
}

impl Weight for f32 {
    #[inline(always)]
    unsafe fn load_pair<I: Isa>(isa: I, from: *const Self) -> [I::F32; 2] {
        let floats = isa.f32();
        // SAFETY: the caller's promise.
        unsafe { [floats.load_ptr(from), floats.load_ptr(from.add(floats.len()))] }
    }
}

impl Weight for f16 {
    #[inline(always)]
    unsafe fn load_pair<I: Isa>(isa: I, from: *const Self) -> [I::F32; 2] {
        // SAFETY: the caller's promise.
        let both = unsafe { isa.f16().load_ptr(from.cast()) };
        [isa.f16().extend_low(both), isa.f16().extend_high(both)]
    }
}

impl Weight for bf16 {
    /// A bf16 is the upper half of its f32.
    #[inline(always)]
    unsafe fn load_pair<I: Isa>(isa: I, from: *const Self) -> [I::F32; 2] {
        let shorts = isa.i16();
        // SAFETY: the caller's promise.
        let (zero, both) = (shorts.zero(), unsafe { shorts.load_ptr(from.cast()) });
        [
            shorts.interleave_low(zero, both).reinterpret_cast(),
            shorts.interleave_high(zero, both).reinterpret_cast(),
        ]
    }
}
