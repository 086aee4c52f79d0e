//! Moves values around at any rank. Each step sees its tensor as at most four runs of axes.

use super::{Lowering, extent};
use crate::{Shape, ggml::Tensor};
use std::ops::Range;

/// Floats and indices are the same size.
const ELEMENT_BYTES: usize = 4;

fn product(sizes: &[usize]) -> usize {
    sizes.iter().product()
}

impl Lowering<'_> {
    /// `x` in an extent that ggml repeats to `to` as NumPy would.
    pub(super) fn broadcast(&mut self, mut x: Tensor, from: Shape, to: Shape) -> Tensor {
        let mut sizes = vec![1; to.len() - from.len()];
        sizes.extend(&*from);
        // Axes that ggml sees as one must all be repeated, or none of them.
        let merged = to.len().saturating_sub(3);
        if product(&sizes[..merged]) > 1 {
            for axis in 0..merged {
                if sizes[axis] != to[axis] {
                    let (outer, inner) = (product(&sizes[..axis]), product(&sizes[axis + 1..]));
                    x = self.ggml.reshape(x, [inner, 1, outer, 1]);
                    x = self.ggml.repeat(x, [inner, to[axis], outer, 1]);
                    sizes[axis] = to[axis];
                }
            }
        }
        self.ggml.reshape(x, extent(&sizes))
    }

    /// Brings the axes forward in turn, each with the neighbours that travel with it.
    pub(super) fn permute(&mut self, mut x: Tensor, shape: Shape, order: Shape) -> Tensor {
        let wanted: Vec<usize> = order.iter().copied().filter(|&axis| shape[axis] > 1).collect();
        let mut current = wanted.clone();
        current.sort_unstable();
        while let Some(to) = (0..wanted.len()).find(|&at| current[at] != wanted[at]) {
            let from = current.iter().position(|&axis| axis == wanted[to]).expect("same axes");
            let run = current[from..].iter().zip(&wanted[to..]).take_while(|(a, b)| a == b).count();
            let runs = [from + run..wanted.len(), from..from + run, to..from, 0..to];
            let sizes = runs.map(|axes| current[axes].iter().map(|&axis| shape[axis]).product());
            x = self.swap_middle(x, sizes);
            current[to..from + run].rotate_right(run);
        }
        x
    }

    /// Sees `x` in this extent and exchanges axes 1 and 2.
    pub(super) fn swap_middle(&mut self, x: Tensor, sizes: [usize; 4]) -> Tensor {
        let (sizes, swap) = match sizes {
            [_, 1, _, _] | [_, _, 1, _] => return x,
            // ggml copies row by row, and rows of one element are slow.
            [1, a, b, outer] => ([a, b, outer, 1], [1, 0, 2, 3]),
            _ => (sizes, [0, 2, 1, 3]),
        };
        let x = self.ggml.reshape(x, sizes);
        let swapped = self.ggml.move_axes(x, swap);
        self.ggml.dense(swapped)
    }

    pub(super) fn narrow(
        &mut self,
        x: Tensor,
        shape: Shape,
        axis: usize,
        steps: Range<usize>,
    ) -> Tensor {
        if steps.len() == shape[axis] {
            return x;
        }
        let [outer, len, inner] = shape.around(axis);
        let stride = len * inner * ELEMENT_BYTES;
        let sizes = [steps.len() * inner, outer, 1, 1];
        let strides = [stride, stride * outer, stride * outer];
        let view = self.ggml.view(x, sizes, strides, steps.start * inner * ELEMENT_BYTES);
        self.ggml.dense(view)
    }

    /// `x` as a matrix whose rows run along an axis.
    pub(super) fn rows_along(&mut self, x: Tensor, shape: Shape, axis: usize) -> Tensor {
        let [outer, len, inner] = shape.around(axis);
        let rows = self.swap_middle(x, [1, inner, len, outer]);
        self.ggml.reshape(rows, [len, inner * outer, 1, 1])
    }

    pub(super) fn concat(&mut self, sides: [(Tensor, Shape); 2], axis: usize) -> Tensor {
        let [a, b] = sides.map(|(x, shape)| {
            let [outer, len, inner] = shape.around(axis);
            self.ggml.reshape(x, [len * inner, 1, outer, 1])
        });
        self.ggml.concat(a, b, 0)
    }

    pub(super) fn index_select(
        &mut self,
        x: Tensor,
        shape: Shape,
        axis: usize,
        indices: Tensor,
    ) -> Tensor {
        let ([outer, len, inner], [count, ..]) = (shape.around(axis), self.ggml.extent(indices));
        let steps = self.swap_middle(x, [inner, len, outer, 1]);
        let steps = self.ggml.reshape(steps, [inner * outer, len, 1, 1]);
        let chosen = self.ggml.get_rows(steps, indices);
        self.swap_middle(chosen, [inner, outer, count, 1])
    }

    /// Each run along the axis is a table of its own, with `count` indices into it.
    pub(super) fn gather(
        &mut self,
        x: Tensor,
        shape: Shape,
        axis: usize,
        indices: Tensor,
        count: usize,
    ) -> Tensor {
        let [outer, len, inner] = shape.around(axis);
        let tables = self.rows_along(x, shape, axis);
        let tables = self.ggml.reshape(tables, [1, len, inner * outer, 1]);
        let indices = self.rows_along(indices, shape.with(axis, count), axis);
        let chosen = self.ggml.get_rows(tables, indices);
        self.swap_middle(chosen, [1, count, inner, outer])
    }
}
