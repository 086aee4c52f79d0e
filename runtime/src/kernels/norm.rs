//! Norms, and the plain start of a chain.

use super::{
    Head, Level,
    level::{Call, Vectorised},
    run,
    steps::{Finish, Start},
};
use crate::ggml::{Extent, Kernel, Operands, Worker};
use rten_simd::{
    Isa,
    ops::{BitOps, NumOps},
};

/// This many values, as they are. Source: the values.
pub struct Values(pub usize);

impl Head for Values {
    fn width(&self) -> usize {
        self.0
    }

    fn is_flexible(&self) -> bool {
        true
    }

    fn run(&self, operands: Operands, worker: Worker, _: &mut [f32], finish: &Finish) {
        let (own, width) = (run(self.0, 64, worker.index(), worker.count()), finish.width);
        let mut at = own.start;
        while at < own.end {
            // The rest of a row, then whole rows, then the start of one.
            let (row, column, left) = (at / width, at % width, own.end - at);
            let rows = if column == 0 { (left / width).max(1) } else { 1 };
            let columns = column..width.min(column + left);
            at += rows * columns.len();
            // SAFETY: these values are this worker's share.
            unsafe {
                finish.fill(
                    row..row + rows,
                    columns,
                    Start { values: operands.input(0), normalisation: None },
                )
            };
        }
    }
}

/// Normalises rows. Source: the values.
pub struct Norm {
    pub level: Level,
    pub width: usize,
    pub eps: f32,
    pub centred: bool,
}

impl Head for Norm {
    fn width(&self) -> usize {
        self.width
    }

    fn is_flexible(&self) -> bool {
        true
    }

    fn run(&self, operands: Operands, worker: Worker, _: &mut [f32], finish: &Finish) {
        self.level.run(self, ((operands, worker), finish));
    }
}

impl Vectorised<(Call<'_>, &Finish<'_>)> for Norm {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, ((operands, worker), finish): (Call, &Finish)) {
        let (values, parts) = (operands.input::<f32>(0), self.width / finish.width);
        for index in worker.share(values.len() / self.width) {
            let row = &values[index * self.width..][..self.width];
            let mean = if self.centred { average::<I, false>(isa, row, 0.0) } else { 0.0 };
            let scale = (average::<I, true>(isa, row, mean) + self.eps).sqrt().recip();
            let start = Start { values, normalisation: Some((mean, scale)) };
            // SAFETY: this row is in this worker's share.
            unsafe { finish.fill(index * parts..(index + 1) * parts, 0..finish.width, start) };
        }
    }
}

/// The mean of the values' distances from `centre`, or of their squares. Chunks add up in f64, as a
/// group norm's row can have millions of values.
#[inline(always)]
fn average<I: Isa, const SQUARED: bool>(isa: I, row: &[f32], centre: f32) -> f32 {
    let (f, mut total) = (isa.f32(), 0.0);
    for chunk in row.chunks(1024) {
        let (mut sums, pairs) = ([f.zero(); 2], chunk.chunks_exact(2 * f.len()));
        for value in pairs.remainder() {
            total += f64::from(value - centre).powi(if SQUARED { 2 } else { 1 });
        }
        for pair in pairs {
            for (sum, values) in sums.iter_mut().zip(f.load_many::<2>(pair)) {
                let distance = f.sub(values, f.splat(centre));
                *sum = if SQUARED {
                    f.mul_add(distance, distance, *sum)
                } else {
                    f.add(distance, *sum)
                };
            }
        }
        total += f64::from(f.sum(f.add(sums[0], sums[1])));
    }
    (total / row.len() as f64) as f32
}

/// For each chunk of an image's pixels: each channel's mean, and then its sum of squared distances from
/// that. Source: images whose channels are last.
#[derive(Clone, Copy)]
pub struct ChannelMoments {
    pub level: Level,
    pub images: usize,
    pub pixels: usize,
    pub channels: usize,
}

impl ChannelMoments {
    const CHUNK: usize = 128;

    pub fn extent(self) -> Extent {
        [self.channels, 2, self.chunks(), self.images]
    }

    fn chunks(self) -> usize {
        self.pixels.div_ceil(Self::CHUNK)
    }

    fn pixels_in(self, chunk: usize) -> usize {
        Self::CHUNK.min(self.pixels - chunk * Self::CHUNK)
    }
}

impl Kernel for ChannelMoments {
    fn run(&self, operands: Operands, worker: Worker) {
        self.level.run(self, (operands, worker));
    }
}

impl Vectorised<Call<'_>> for ChannelMoments {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, (operands, worker): Call) {
        let Self { images, pixels, channels, .. } = *self;
        for job in worker.share(images * self.chunks()) {
            let (image, chunk) = (job / self.chunks(), job % self.chunks());
            let (start, count) =
                ((image * pixels + chunk * Self::CHUNK) * channels, self.pixels_in(chunk));
            let values = &operands.input::<f32>(0)[start..][..count * channels];
            // SAFETY: this chunk is in this worker's share.
            let moments =
                unsafe { operands.output::<f32>().part(job * 2 * channels, 2 * channels) };
            moments.fill(0.0);
            let (means, squares) = moments.split_at_mut(channels);
            for pixel in values.chunks_exact(channels) {
                for (sum, value) in means.iter_mut().zip(pixel) {
                    *sum += value;
                }
            }
            for sum in means.iter_mut() {
                *sum /= count as f32;
            }
            for pixel in values.chunks_exact(channels) {
                for line in (0..channels).step_by(16) {
                    isa.f32().prefetch(pixel.as_ptr().wrapping_add(values.len() + line));
                }
                for ((sum, mean), value) in squares.iter_mut().zip(&*means).zip(pixel) {
                    *sum += (value - mean) * (value - mean);
                }
            }
        }
    }
}

/// For each image and channel, its group's mean; and then, for each, the inverse of its group's
/// deviation. Source: the result of [`ChannelMoments`].
pub struct GroupMoments {
    pub of: ChannelMoments,
    pub groups: usize,
    pub eps: f32,
}

impl Kernel for GroupMoments {
    fn run(&self, operands: Operands, worker: Worker) {
        let Self { of: of @ ChannelMoments { images, pixels, channels, .. }, groups, eps } = *self;
        let (members, stride) = (channels / groups, 2 * channels);
        for job in worker.share(images * groups) {
            let moments = &operands.input::<f32>(0)
                [job / groups * of.chunks() * stride + job % groups * members..];
            let average = |term: &dyn Fn(f64, f64, f64) -> f64| {
                let of_chunk = |chunk: usize| -> f64 {
                    let (means, count) = (&moments[chunk * stride..], of.pixels_in(chunk) as f64);
                    let pairs = means[..members].iter().zip(&means[channels..]);
                    pairs.map(|(&mean, &squares)| term(count, mean.into(), squares.into())).sum()
                };
                (0..of.chunks()).map(of_chunk).sum::<f64>() / (pixels * members) as f64
            };
            let centre = average(&|count, mean, _| count * mean);
            let variance =
                average(&|count, mean, squares| squares + count * (mean - centre).powi(2));
            for (half, value) in
                [centre as f32, (variance as f32 + eps).sqrt().recip()].into_iter().enumerate()
            {
                // SAFETY: this group is in this worker's share.
                unsafe {
                    operands.output().part(half * images * channels + job * members, members)
                }
                .fill(value);
            }
        }
    }
}
