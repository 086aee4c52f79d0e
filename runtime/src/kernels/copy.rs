//! Permutes, slices and broadcasts at any rank, in one pass on all threads.

use crate::{
    Op, Shape,
    ggml::{Kernel, Operands, Worker},
};

/// Source: floats or indices.
pub struct StridedCopy {
    start: usize,
    /// The result's axes, with those that can be one merged: each one's size, and its stride in the
    /// source. There are at least three.
    axes: Vec<(usize, usize)>,
}

impl StridedCopy {
    /// Nothing, for any other op, and for one that moves no value.
    pub fn new(op: &Op, from: Shape, to: Shape) -> Option<Self> {
        let stride = |axis: usize| from.around(axis)[2];
        let (start, strides): (_, Vec<usize>) = match *op {
            Op::Permute { order } => (0, order.iter().map(|&axis| stride(axis)).collect()),
            Op::Narrow { axis, start, .. } => {
                (start * stride(axis), (0..to.len()).map(stride).collect())
            }
            Op::Broadcast(_) => {
                let own =
                    (0..from.len()).map(|axis| if from[axis] == 1 { 0 } else { stride(axis) });
                (0, std::iter::repeat_n(0, to.len() - from.len()).chain(own).collect())
            }
            _ => return None,
        };
        let mut axes: Vec<(usize, usize)> = Vec::new();
        for (size, stride) in to.iter().copied().zip(strides).filter(|&(size, _)| size > 1) {
            let merged = axes.pop_if(|&mut (_, outer)| outer == size * stride);
            axes.push((size * merged.map_or(1, |(outer, _)| outer), stride));
        }
        let is_same = from.elements() == to.elements() && axes.len() <= 1;
        let axes =
            std::iter::repeat_n((1, 0), 3usize.saturating_sub(axes.len())).chain(axes).collect();
        (!is_same).then_some(Self { start, axes })
    }
}

impl Kernel for StridedCopy {
    fn run(&self, operands: Operands, worker: Worker) {
        /// A transposition reads a cache line's worth of rows together, so that each line is read once.
        const BAND: usize = 16;
        let (outer, &[(rows, row_stride), (width, stride)]) =
            self.axes.split_last_chunk().expect("there are three");
        let band = BAND.max(1024 / width);
        let (bands, planes) =
            (rows.div_ceil(band), outer.iter().map(|axis| axis.0).product::<usize>());
        for job in worker.share(planes * bands) {
            let (plane, first) = (job / bands, job % bands * band);
            let locate = |(rest, at), &(size, stride): &(usize, usize)| {
                (rest / size, at + rest % size * stride)
            };
            let (_, start) = outer.iter().rfold((plane, self.start + first * row_stride), locate);
            let source = &operands.input::<u32>(0)[start..];
            // SAFETY: this band of the result belongs to this job alone.
            let result = unsafe {
                operands
                    .output::<u32>()
                    .part((plane * rows + first) * width, band.min(rows - first) * width)
            };
            match (width, stride, row_stride) {
                (2, 0, 1) => result
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(source)
                    .for_each(|(pair, &value)| *pair = [value; 2]),
                (_, 0, _) => result
                    .chunks_exact_mut(width)
                    .enumerate()
                    .for_each(|(row, to)| to.fill(source[row * row_stride])),
                (_, 1, _) => result
                    .chunks_exact_mut(width)
                    .enumerate()
                    .for_each(|(row, to)| to.copy_from_slice(&source[row * row_stride..][..width])),
                _ => {
                    for left in (0..width).step_by(BAND / 2) {
                        for (row, to) in result.chunks_exact_mut(width).enumerate() {
                            (left..width.min(left + BAND / 2))
                                .for_each(|at| to[at] = source[row * row_stride + at * stride]);
                        }
                    }
                }
            }
        }
    }
}
