//! Products of a few rows with float weights that are read where they lie.

use super::{
    Level,
    float_tile::Float,
    level::{Call, Vectorised},
    with_tile_height,
};
use crate::{
    WeightType,
    ggml::{Kernel, Operands, Worker},
};
use half::{bf16, f16};
use rten_simd::{
    Isa,
    ops::{BitOps, NumOps},
};

/// Rows that a tile multiplies at once.
const ROWS: usize = 4;

/// Sources: the `[rows, columns]` matrix, and the activations.
pub struct DotMatMul {
    pub level: Level,
    pub kind: WeightType,
    pub rows: usize,
    pub columns: usize,
}

impl Kernel for DotMatMul {
    fn run(&self, operands: Operands, worker: Worker) {
        self.level.run(self, (operands, worker));
    }
}

impl Vectorised<Call<'_>> for DotMatMul {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, (operands, worker): Call) {
        match self.kind {
            WeightType::F16 => self.multiply::<I, f16>(isa, operands, worker),
            WeightType::BF16 => self.multiply::<I, bf16>(isa, operands, worker),
            _ => self.multiply::<I, f32>(isa, operands, worker),
        }
    }
}

impl DotMatMul {
    #[inline(always)]
    fn multiply<I: Isa, W: Float>(&self, isa: I, operands: Operands, worker: Worker) {
        let Self { rows, columns, .. } = *self;
        let (matrix, activations) = (operands.input::<W>(0), operands.input::<f32>(1));
        let output = operands.output::<f32>();
        // As many tokens as the registers hold.
        let tile_height = if isa.f32().len() == 8 { 3 } else { 6 };

        let tokens = activations.len() / columns;
        for row in worker.share(rows.div_ceil(ROWS)).map(|job| job * ROWS) {
            for token in (0..tokens).step_by(tile_height) {
                // Past the last row, it is multiplied again and the result dropped.
                let mut weights = [matrix; ROWS];
                for r in 0..ROWS {
                    weights[r] = &matrix[(row + r).min(rows - 1) * columns..][..columns];
                }
                with_tile_height!(TOKENS = tile_height.min(tokens - token) => {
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

#[inline(always)]
fn multiply_tile<I: Isa, W: Float, const TOKENS: usize>(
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
