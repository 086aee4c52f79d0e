//! Pooling on all threads, where ggml's takes one.

use super::{Level, level::Vectorised};
use crate::{
    Pool, Shape, Window,
    ggml::{Kernel, Operands, Worker},
};
use rten_simd::Isa;

/// Source: the images.
pub struct Pooling {
    pub level: Level,
    pub kind: Pool,
    pub windows: [Window; 2],
    pub input: Shape,
    pub output: Shape,
}

impl Kernel for Pooling {
    fn run(&self, operands: Operands, worker: Worker) {
        self.level.run(self, operands, worker);
    }
}

impl Vectorised for Pooling {
    #[inline(always)]
    fn run_with<I: Isa>(&self, _: I, operands: Operands, worker: Worker) {
        let ([down, across], [height, width], columns) =
            (self.windows, [self.input[2], self.input[3]], self.output[3]);
        for job in worker.share(self.output.elements() / columns) {
            let (plane, top) = (job / self.output[2], job % self.output[2] * down.stride);
            // SAFETY: this row is in this worker's share.
            let results = unsafe { operands.output::<f32>().part(job * columns, columns) };
            results.fill(if self.kind == Pool::Max { f32::NEG_INFINITY } else { 0.0 });
            for tap in 0..across.size {
                // The results for which this tap is inside the image.
                let first = across.padding[0].saturating_sub(tap).div_ceil(across.stride);
                let end = columns
                    .min((width + across.padding[0]).saturating_sub(tap).div_ceil(across.stride));
                let rows = top.saturating_sub(down.padding[0])
                    ..height.min(top + down.size - down.padding[0]);
                for row in rows.filter(|_| first < end) {
                    let start = (plane * height + row) * width + first * across.stride + tap
                        - across.padding[0];
                    let (values, results) =
                        (&operands.input::<f32>(0)[start..], &mut results[first..end]);
                    // A constant stride lets the loop be vectorised.
                    match across.stride {
                        1 => self.absorb(results, values, 1),
                        2 => self.absorb(results, values, 2),
                        stride => self.absorb(results, values, stride),
                    }
                }
            }
            if self.kind == Pool::Average {
                results.iter_mut().for_each(|sum| *sum /= (down.size * across.size) as f32);
            }
        }
    }
}

impl Pooling {
    #[inline(always)]
    fn absorb(&self, results: &mut [f32], values: &[f32], stride: usize) {
        assert!((results.len() - 1) * stride < values.len());
        for (at, result) in results.iter_mut().enumerate() {
            // SAFETY: the assertion covers each step.
            let value = unsafe { *values.get_unchecked(at * stride) };
            *result = match self.kind {
                Pool::Average => *result + value,
                Pool::Max if (value > *result) | value.is_nan() => value,
                Pool::Max => *result,
            };
        }
    }
}
