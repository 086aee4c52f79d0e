//! Convolution as a matrix product whose right side is unfolded a small panel at a time, so the
//! unfolded image never exists. Filters are read where they lie.
#![allow(clippy::needless_range_loop, reason = "indexed tiles unroll into registers")]

use super::{Level, level::Vectorised, load, store, tiles::Product};
use crate::{
    Shape, Window,
    ggml::{Kernel, Operands, Shared, Worker},
};
use rten_simd::{
    Isa,
    ops::{BitOps, NumOps},
};
use std::ops::Range;

/// A panel has this many pixels of the result, for this many of a filter's weights.
const PIXELS: usize = 64;
const DEPTH: usize = 288;
/// Filters in a tile.
const FILTERS: usize = 6;

#[repr(align(64))]
struct Panel([[f32; PIXELS]; DEPTH]);

/// Sources: the images and the kernel.
pub struct Conv {
    pub level: Level,
    pub windows: [Window; 2],
    pub groups: usize,
    pub input: Shape,
    pub output: Shape,
    pub threads: usize,
}

/// Where the window starts for each pixel of a panel.
struct Corners {
    rows: [i32; PIXELS],
    columns: [i32; PIXELS],
    /// Whether they follow each other in memory, so that a tap is one run of the input.
    are_adjacent: bool,
}

impl Conv {
    #[inline(always)]
    fn corners(&self, pixels: Range<usize>) -> Corners {
        let ([down, across], width) = (self.windows, self.output[3]);
        let mut corners =
            Corners { rows: [i32::MIN / 2; PIXELS], columns: [0; PIXELS], are_adjacent: true };
        let (mut row, mut column) = (pixels.start / width, pixels.start % width);
        for lane in 0..pixels.len() {
            corners.rows[lane] = (row * down.stride) as i32 - down.padding[0] as i32;
            corners.columns[lane] = (column * across.stride) as i32 - across.padding[0] as i32;
            let offset =
                |lane: usize| corners.rows[lane] * self.input[3] as i32 + corners.columns[lane];
            corners.are_adjacent &= offset(lane) == offset(0) + lane as i32;
            (row, column) = if column + 1 == width { (row + 1, 0) } else { (row, column + 1) };
        }
        corners
    }

    /// Fills a row of the panel for each of a filter's `weights`. The group's planes start at `first`.
    #[inline(always)]
    fn unfold(
        &self,
        images: &[f32],
        first: usize,
        corners: &Corners,
        weights: Range<usize>,
        panel: &mut Panel,
    ) {
        let ([down, across], [height, width]) = (self.windows, [self.input[2], self.input[3]]);
        let taps = down.size * across.size;
        for lead in weights.clone().take(taps) {
            let (tap_row, tap_column) =
                (lead % taps / across.size * down.dilation, lead % across.size * across.dilation);
            let (mut offsets, mut masks) = ([0; PIXELS], [0; PIXELS]);
            for lane in 0..PIXELS {
                let (row, column) = (
                    corners.rows[lane] + tap_row as i32,
                    corners.columns[lane] + tap_column as i32,
                );
                let is_inside = ((row as u32) < height as u32) & ((column as u32) < width as u32);
                masks[lane] = u32::from(is_inside).wrapping_neg();
                offsets[lane] = row.wrapping_mul(width as i32).wrapping_add(column);
            }
            for (channel, weight) in (lead / taps..).zip((lead..weights.end).step_by(taps)) {
                let (plane, values) =
                    (first + channel * height * width, &mut panel.0[weight - weights.start]);
                let run = images
                    .get(plane.wrapping_add_signed(offsets[0] as isize)..)
                    .and_then(<[f32]>::first_chunk::<PIXELS>);
                if let (true, Some(run)) = (corners.are_adjacent, run) {
                    for lane in 0..PIXELS {
                        values[lane] = f32::from_bits(run[lane].to_bits() & masks[lane]);
                    }
                    continue;
                }
                for lane in 0..PIXELS {
                    // SAFETY: a masked offset is within the plane, or is zero.
                    let value = unsafe {
                        images.get_unchecked(plane + (offsets[lane] as u32 & masks[lane]) as usize)
                    };
                    values[lane] = f32::from_bits(value.to_bits() & masks[lane]);
                }
            }
        }
    }
}

impl Kernel for Conv {
    fn run(&self, operands: Operands, worker: Worker) {
        self.level.run(self, operands, worker);
    }
}

impl Vectorised for Conv {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, operands: Operands, worker: Worker) {
        let (images, kernel, lanes) =
            (operands.input::<f32>(0), operands.input::<f32>(1), isa.f32().len());
        let (filters, area) = (self.output[1] / self.groups, self.output[2] * self.output[3]);
        let (depth, planes) = (kernel.len() / self.output[1], self.output[0] * self.groups);
        assert!(images.len() == self.input.elements());
        // Panels and slices of the depth are as even as whole vectors allow.
        let (panels, vectors, slice) =
            (area.div_ceil(PIXELS), area.div_ceil(lanes), depth.div_ceil(depth.div_ceil(DEPTH)));
        // With few panels, each thread takes some of the filters through them all.
        let parts = if planes * panels < 8 * self.threads { self.threads } else { 1 };
        let mut panel = Panel([[0.0; PIXELS]; DEPTH]);

        for job in worker.share(parts * planes * panels) {
            let (part, plane, index) = (job / panels / planes, job / panels % planes, job % panels);
            let [start, end] =
                [index, index + 1].map(|index| area.min(vectors * index / panels * lanes));
            let [first, last] = [part, part + 1]
                .map(|part| filters.min(filters.div_ceil(FILTERS) * part / parts * FILTERS));
            let (corners, kernel) =
                (self.corners(start..end), &kernel[plane % self.groups * filters * depth..]);
            for from in (0..depth).step_by(slice).filter(|_| first < last) {
                let weights = from..depth.min(from + slice);
                self.unfold(
                    images,
                    plane * (images.len() / planes),
                    &corners,
                    weights.clone(),
                    &mut panel,
                );
                for filter in (first..last).step_by(FILTERS) {
                    // Past the last filter, it is multiplied again and the result dropped.
                    let mut left = [kernel; FILTERS];
                    for r in 0..FILTERS {
                        left[r] = &kernel[(filter + r).min(last - 1) * depth..][weights.clone()];
                    }
                    let mut pixel = start;
                    while pixel < end {
                        let product = Product {
                            left,
                            right: &panel.0.as_flattened()[pixel - start..],
                            stride: PIXELS,
                        };
                        let (offset, rows) =
                            ((plane * filters + filter) * area + pixel, FILTERS.min(last - filter));
                        let tile = Tile {
                            output: operands.output(),
                            offset,
                            stride: area,
                            rows,
                            len: end - pixel,
                            is_new: from == 0,
                        };
                        // AVX2 has half as many registers as the others.
                        pixel +=
                            match (end - pixel).div_ceil(lanes).min(if lanes == 8 { 2 } else { 4 })
                            {
                                1 => tile.add::<I, 1>(isa, product),
                                2 => tile.add::<I, 2>(isa, product),
                                3 => tile.add::<I, 3>(isa, product),
                                _ => tile.add::<I, 4>(isa, product),
                            };
                    }
                }
            }
        }
    }
}

/// Some pixels of some planes of the result, which belong to one job alone.
struct Tile<'a> {
    output: Shared<'a, f32>,
    offset: usize,
    stride: usize,
    rows: usize,
    len: usize,
    is_new: bool,
}

impl Tile<'_> {
    /// Adds the product's first `V` vectors of pixels. Returns how many that is.
    #[inline(always)]
    fn add<I: Isa, const V: usize>(self, isa: I, product: Product<FILTERS>) -> usize {
        let floats = isa.f32();
        for r in 0..self.rows {
            for line in (0..V * floats.len()).step_by(16) {
                floats.prefetch(self.output.address(self.offset + r * self.stride + line));
            }
        }
        let sums = product.add_to::<I, V>(isa, [[floats.zero(); V]; FILTERS]);
        for (r, sums) in sums.into_iter().enumerate().take(self.rows) {
            // SAFETY: the tile is this job's.
            let row = unsafe { self.output.part(self.offset + r * self.stride, self.len) };
            for (sums, results) in sums.into_iter().zip(row.chunks_mut(floats.len())) {
                store(
                    floats,
                    if self.is_new { sums } else { floats.add(sums, load(floats, results)) },
                    results,
                );
            }
        }
        V * floats.len()
    }
}
