//! Pooling and depthwise convolution, on images whose channels are last.

use super::{
    Head, Level, Patches,
    level::{Call, Vectorised},
    load,
    steps::Finish,
    store,
};
use crate::{
    Pool,
    ggml::{Operands, Worker},
};
use rten_simd::{
    Isa,
    ops::{BitOps, FloatOps, NumOps},
};

/// Sources: the images and, unless it pools, a weight for each tap and channel.
pub struct Slide {
    pub level: Level,
    pub pool: Option<Pool>,
    pub patches: Patches,
}

impl Head for Slide {
    fn width(&self) -> usize {
        self.patches.input[3]
    }

    fn run(&self, operands: Operands, worker: Worker, _: &mut [f32], finish: &Finish) {
        self.level.run(self, ((operands, worker), finish));
    }
}

impl Vectorised<(Call<'_>, &Finish<'_>)> for Slide {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, ((operands, worker), finish): (Call, &Finish)) {
        let (Patches { input, output, .. }, lanes) = (self.patches, isa.f32().len());
        let (rows, columns, channels) = (output[1], output[2], output[3]);
        let weights = if self.pool.is_none() { operands.input(1) } else { &[] };
        for job in worker.share(output[0] * rows) {
            let (image, row) = (&operands.input(0)[job / rows * input.around(0)[2]..], job % rows);
            // SAFETY: this row is in this worker's share.
            let results =
                unsafe { operands.output().part(job * columns * channels, columns * channels) };
            for (column, results) in results.chunks_exact_mut(channels).enumerate() {
                let mut at = 0;
                while at < channels {
                    let (sources, place) = ([image, weights], [row, column, at]);
                    at += match channels - at >= 4 * lanes {
                        true => {
                            self.pixel::<I, 4>(isa, sources, place, &mut results[at..][..4 * lanes])
                        }
                        false => self.pixel::<I, 1>(isa, sources, place, &mut results[at..]),
                    };
                }
            }
            // SAFETY: as above.
            unsafe { finish.apply(job * columns..(job + 1) * columns, 0..channels) };
        }
    }
}

impl Slide {
    /// Works out `V` vectors of one pixel's channels. Returns how many channels that is.
    #[inline(always)]
    fn pixel<I: Isa, const V: usize>(
        &self,
        isa: I,
        [image, weights]: [&[f32]; 2],
        [row, column, channel]: [usize; 3],
        results: &mut [f32],
    ) -> usize {
        let (f, lanes, patches) = (isa.f32(), isa.f32().len(), &self.patches);
        let ([down, across], width, channels) =
            (patches.windows, patches.input[2], patches.input[3]);
        let outside = f.splat(if self.pool == Some(Pool::Max) { f32::NEG_INFINITY } else { 0.0 });
        let mut totals = [outside; V];
        for tap_row in 0..down.size {
            let y = patches.locate(0, row * down.stride + tap_row * down.dilation);
            for tap_column in 0..across.size {
                let mut values = [outside; V];
                if let Some((y, x)) =
                    y.zip(patches.locate(1, column * across.stride + tap_column * across.dilation))
                {
                    let source = &image[(y * width + x) * channels + channel..][..results.len()];
                    for v in 0..V {
                        values[v] = load(f, &source[v * lanes..]);
                    }
                }
                let tap = (tap_row * across.size + tap_column) * channels + channel;
                for v in 0..V {
                    let (value, total) = (values[v], totals[v]);
                    totals[v] = match self.pool {
                        None => f.mul_add(
                            value,
                            load(f, &weights[tap..][..results.len()][v * lanes..]),
                            total,
                        ),
                        Some(Pool::Average) => f.add(total, value),
                        // A comparison with NaN is false, so either side's NaN stays.
                        Some(Pool::Max) => f.select(
                            f.select(value, total, f.gt(value, total)),
                            value,
                            f.eq(value, value),
                        ),
                    };
                }
            }
        }
        for v in 0..V {
            if self.pool == Some(Pool::Average) {
                totals[v] = f.div(totals[v], f.splat((down.size * across.size) as f32));
            }
            store(f, totals[v], &mut results[v * lanes..]);
        }
        V * lanes
    }
}
