//! Rotary positions. The sines and cosines are worked out once a call, where ggml does so in every layer.

use super::{
    Level,
    level::{Call, Vectorised},
};
use crate::{
    Pairing,
    ggml::{Kernel, Operands, Worker},
};
use rten_simd::Isa;

/// Each position's cosines and then its sines. Sources: the positions and the frequencies.
pub struct RotationTable;

impl Kernel for RotationTable {
    fn run(&self, operands: Operands, worker: Worker) {
        let (positions, frequencies) = (operands.input::<u32>(0), operands.input::<f32>(1));
        let pairs = frequencies.len();
        for step in worker.share(positions.len()) {
            // SAFETY: this row is in this worker's share.
            let row = unsafe { operands.output::<f32>().part(step * 2 * pairs, 2 * pairs) };
            for (pair, frequency) in frequencies.iter().enumerate() {
                (row[pairs + pair], row[pair]) = (positions[step] as f32 * frequency).sin_cos();
            }
        }
    }
}

/// Sources: the heads and the table.
pub struct Rotate {
    pub level: Level,
    pub pairing: Pairing,
    pub scale: f32,
    pub heads: usize,
    pub dim: usize,
    pub pairs: usize,
}

impl Kernel for Rotate {
    fn run(&self, operands: Operands, worker: Worker) {
        self.level.run(self, (operands, worker));
    }
}

impl Vectorised<Call<'_>> for Rotate {
    #[inline(always)]
    fn run_with<I: Isa>(&self, _: I, (operands, worker): Call) {
        let Self { scale, heads, dim, pairs, .. } = *self;
        let (all, table) = (operands.input::<f32>(0), operands.input::<f32>(1));
        for row in worker.share(all.len() / dim) {
            let (cosines, sines) = table[row / heads * 2 * pairs % table.len()..].split_at(pairs);
            let (sines, (x, unturned)) =
                (&sines[..pairs], all[row * dim..][..dim].split_at(2 * pairs));
            // SAFETY: this row is in this worker's share.
            let (y, rest) =
                unsafe { operands.output().part(row * dim, dim) }.split_at_mut(2 * pairs);
            rest.copy_from_slice(unturned);
            let angles = cosines.iter().zip(sines);
            if self.pairing == Pairing::Adjacent {
                for ((y, &x), angle) in
                    y.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0).zip(angles)
                {
                    *y = turn(x, angle, scale);
                }
            } else {
                let ((y0, y1), (x0, x1)) = (y.split_at_mut(pairs), x.split_at(pairs));
                for (((y0, y1), (&x0, &x1)), angle) in
                    y0.iter_mut().zip(y1).zip(x0.iter().zip(x1)).zip(angles)
                {
                    [*y0, *y1] = turn([x0, x1], angle, scale);
                }
            }
        }
    }
}

#[inline(always)]
fn turn([a, b]: [f32; 2], (cos, sin): (&f32, &f32), scale: f32) -> [f32; 2] {
    [(a * cos - b * sin) * scale, (a * sin + b * cos) * scale]
}
