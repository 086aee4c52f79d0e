//! Ops along one axis.

use super::Lowering;
use crate::{Shape, Window, ggml::Tensor};
use ggshape_sys::*;

impl Lowering<'_> {
    pub(super) fn sum(&mut self, x: Tensor, shape: Shape, axis: usize) -> Tensor {
        let rows = self.rows_along(x, shape, axis);
        self.ggml.sum_rows(rows)
    }

    /// ggml's own takes any of several equal values and is thrown by NaN, so it gets a ranking
    /// with neither: NaNs, then the largest values, then the rest, each from left to right.
    pub(super) fn argmax(&mut self, x: Tensor, shape: Shape, axis: usize) -> Tensor {
        let (x, len) = (self.rows_along(x, shape, axis), shape[axis]);
        let row = Window { size: len, ..Window::POINT };
        let largest = self.ggml.pool(x, GGML_OP_POOL_MAX, [Window::POINT, row]);
        let excess = self.ggml.sub(x, largest);
        let shortfall = self.ggml.affine(excess, -1.0, 0.0);
        let (is_smaller, is_number) = (self.step(shortfall), self.is_number(x));
        let class = self.ggml.add(is_smaller, is_number);
        let (rank, places) = (self.ggml.affine(class, -(len as f32), 0.0), self.ggml.count_to(len));
        let rank = self.ggml.sub(rank, places);
        self.ggml.argmax(rank)
    }

    /// Sorting NaN is undefined behaviour in ggml, so it stands in as the only infinity.
    pub(super) fn top_k(&mut self, x: Tensor, shape: Shape, k: usize) -> Tensor {
        let axis = shape.len() - 1;
        let x = self.rows_along(x, shape, axis);
        let (finite, is_number) = (self.ggml.clamp(x, f32::MIN, f32::MAX), self.is_number(x));
        let penalty = self.ggml.log(is_number);
        let keys = self.ggml.sub(finite, penalty);
        let order = self.ggml.sort_descending(keys);
        self.narrow(order, shape, axis, 0..k)
    }

    pub(super) fn norm(&mut self, x: Tensor, shape: Shape, eps: f32, centred: bool) -> Tensor {
        // ggml shares out only the rows of axis 1 among its threads.
        let rows = self.ggml.reshape(x, [shape.width(), shape.elements() / shape.width(), 1, 1]);
        if centred { self.ggml.norm(rows, eps) } else { self.ggml.rms_norm(rows, eps) }
    }
}
