//! The windows of images whose channels are last.

use crate::{Shape, Window};
use std::ops::Range;

/// Where each pixel of a result takes its values from.
#[derive(Clone, Copy)]
pub struct Patches {
    pub windows: [Window; 2],
    /// How many times each row and each column of the input counts.
    pub repeats: [usize; 2],
    pub groups: usize,
    pub input: Shape,
    pub output: Shape,
}

impl Patches {
    pub(super) fn count(&self) -> usize {
        self.output.elements() / self.output[3]
    }

    /// Whether the input, as it lies, has each patch as a row.
    pub(super) fn are_the_pixels(&self) -> bool {
        (self.windows, self.repeats, self.groups) == ([Window::POINT; 2], [1; 2], 1)
    }

    /// The input's row or column at this step of a padded axis. Nothing, in the padding.
    #[inline(always)]
    pub(super) fn locate(&self, axis: usize, step: usize) -> Option<usize> {
        let step = step.checked_sub(self.windows[axis].padding[0])?;
        let step = match self.repeats[axis] {
            1 => step,
            repeats => step / repeats,
        };
        (step < self.input[1 + axis]).then_some(step)
    }

    /// Writes a group's patch for each of these pixels: row by row, with the channels last.
    pub(super) fn unfold(
        &self,
        images: &[f32],
        group: usize,
        pixels: Range<usize>,
        patches: &mut [f32],
    ) {
        let ([down, across], [height, width, channels]) =
            (self.windows, [1, 2, 3].map(|axis| self.input[axis]));
        let (own, [rows, columns]) = (channels / self.groups, [self.output[1], self.output[2]]);
        let are_adjacent = (self.groups, across.dilation, self.repeats[1]) == (1, 1, 1);
        let mut lines = patches.chunks_exact_mut(across.size * own);
        let grid = (pixels.start / columns..).flat_map(|row| {
            let (image, row) = (row / rows, row % rows);
            (0..columns).map(move |column| (image, row, column))
        });
        for (image, row, column) in grid.skip(pixels.start % columns).take(pixels.len()) {
            let left = column * across.stride;
            let whole =
                self.locate(1, left).filter(|first| are_adjacent && first + across.size <= width);
            for (tap, line) in (0..down.size).zip(&mut lines) {
                let Some(source) = self.locate(0, row * down.stride + tap * down.dilation) else {
                    line.fill(0.0);
                    continue;
                };
                let source = &images[(image * height + source) * width * channels + group * own..];
                if let Some(first) = whole {
                    copy(&source[first * channels..][..line.len()], line);
                    continue;
                }
                for (tap, values) in line.chunks_exact_mut(own).enumerate() {
                    match self.locate(1, left + tap * across.dilation) {
                        Some(at) => values.copy_from_slice(&source[at * channels..][..own]),
                        None => values.fill(0.0),
                    }
                }
            }
        }
    }
}

/// An image's first convolution has few channels, and a call of `memcpy` would take longer than its copy.
#[inline(always)]
fn copy(from: &[f32], to: &mut [f32]) {
    let ends = |piece: usize, to: &mut [f32]| {
        to[..piece].copy_from_slice(&from[..piece]);
        to[from.len() - piece..from.len()].copy_from_slice(&from[from.len() - piece..]);
    };
    match from.len() {
        8..16 => ends(8, to),
        16..32 => ends(16, to),
        _ => to.copy_from_slice(from),
    }
}
