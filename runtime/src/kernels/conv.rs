//! Convolution as a matrix product whose right side is unfolded a small panel at a time, so the
//! unfolded image never exists. Filters are read where they lie.
#![allow(clippy::needless_range_loop, reason = "indexed tiles unroll into registers")]

use super::{
    Level,
    gemm::{self, Block, Panel, TILE, WIDTH as PIXELS},
    level::Vectorised,
};
use crate::{
    Shape, Window,
    ggml::{Kernel, Operands, Worker},
};
use rten_simd::{Isa, ops::BitOps};
use std::ops::Range;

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
        let (panels, mut panel) = (area.div_ceil(PIXELS), Panel::ZEROS);
        // With few panels, each thread takes some of the filters through them all.
        let parts = if planes * panels < 8 * self.threads { self.threads } else { 1 };

        for job in worker.share(parts * planes * panels) {
            let (plane, own) =
                (job / panels % planes, gemm::run(filters, TILE, job / panels / planes, parts));
            let (rows, columns) = (
                plane * filters + own.start..plane * filters + own.end,
                gemm::run(area, lanes, job % panels, panels),
            );
            let (corners, kernel) = (
                self.corners(columns.clone()),
                &kernel[(plane % self.groups * filters + own.start) * depth..],
            );
            let block = Block { matrix: operands.output(), stride: area, rows, columns };
            for slice in gemm::slices(depth).filter(|_| !own.is_empty()) {
                self.unfold(
                    images,
                    plane * (images.len() / planes),
                    &corners,
                    slice.clone(),
                    &mut panel,
                );
                // SAFETY: these pixels of these planes belong to this job alone.
                unsafe { panel.multiply(isa, kernel, depth, slice, &block) };
            }
        }
    }
}
