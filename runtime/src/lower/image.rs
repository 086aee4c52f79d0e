//! Ops on images.

use super::Lowering;
use crate::{Pool, Window, ggml::Tensor};
use ggshape_sys::*;

impl Lowering<'_> {
    /// Composed here because ggml's own helpers unfold the image into f16.
    pub(super) fn conv(
        &mut self,
        x: Tensor,
        kernel: Tensor,
        windows: [Window; 2],
        groups: usize,
    ) -> Tensor {
        let (x, windows) =
            self.pad_unless(x, windows, |window| window.padding[0] == window.padding[1]);
        let ([width, height, channels, batch], [.., filters]) =
            (self.ggml.extent(x), self.ggml.extent(kernel));
        let x = self.ggml.reshape(x, [width, height, channels / groups, groups * batch]);
        let patches = self.ggml.unfold(kernel, x, windows);
        let [patch, width, height, _] = self.ggml.extent(patches);
        let kernel = self.ggml.reshape(kernel, [patch, filters / groups, groups, 1]);

        if groups == 1 {
            let patches = self.ggml.reshape(patches, [patch, width * height * batch, 1, 1]);
            let by_channel = self.ggml.mul_mat_f32(patches, kernel);
            return self.swap_middle(by_channel, [width * height, batch, filters, 1]);
        }
        let patches = self.ggml.reshape(patches, [patch, width * height, groups, batch]);
        let by_pixel = self.ggml.mul_mat_f32(kernel, patches);
        self.swap_middle(by_pixel, [1, filters / groups, width * height, groups * batch])
    }

    pub(super) fn pool(&mut self, x: Tensor, kind: Pool, windows: [Window; 2]) -> Tensor {
        let average = |this: &mut Self, x| {
            let (x, windows) = this.pad_unless(x, windows, |window| window.padding == [0; 2]);
            this.ggml.pool(x, GGML_OP_POOL_AVG, windows)
        };
        if kind == Pool::Average {
            return average(self, x);
        }
        // ggml's maximum skips NaN and is never minus infinity. Two more pools put those back.
        let (largest, nans) = (self.finite_max_pool(x, windows), self.nans(x));
        let nans = average(self, nans);
        let raised = self.ggml.affine(x, 1.0, f32::INFINITY);
        let is_above_bottom = self.step(raised);
        let any_is = self.finite_max_pool(is_above_bottom, windows);
        let bottoms = self.ggml.log(any_is);
        let largest = self.ggml.add(largest, bottoms);
        self.ggml.add(largest, nans)
    }

    /// ggml pads both ends alike. Uneven padding is made even by a stride's worth more at the start,
    /// and the surplus windows are cut off.
    fn finite_max_pool(&mut self, x: Tensor, windows: [Window; 2]) -> Tensor {
        let surplus = windows.map(|Window { padding: [before, after], stride, .. }| {
            after.saturating_sub(before).div_ceil(stride)
        });
        let even = [0, 1].map(|axis| {
            let window = windows[axis];
            Window { padding: [window.padding[0] + surplus[axis] * window.stride; 2], ..window }
        });
        let [width, height, ..] = self.ggml.extent(x);
        let mut pooled = self.ggml.pool(x, GGML_OP_POOL_MAX, even);
        for (axis, side) in [height, width].into_iter().enumerate() {
            let Window { size, stride, padding: [before, after], .. } = windows[axis];
            let kept = surplus[axis]..surplus[axis] + (side + before + after - size) / stride + 1;
            let [columns, rows, channels, batch] = self.ggml.extent(pooled);
            let shape = crate::Shape::from([batch, channels, rows, columns]);
            let narrowed = self.narrow(pooled, shape, 2 + axis, kept.clone());
            pooled = self.ggml.reshape(narrowed, super::extent(&shape.with(2 + axis, kept.len())));
        }
        pooled
    }

    /// The image with its zeros around it, and the windows without them, unless ggml's op can
    /// stand in for that.
    fn pad_unless(
        &mut self,
        x: Tensor,
        windows: [Window; 2],
        suits: fn(&Window) -> bool,
    ) -> (Tensor, [Window; 2]) {
        if windows.iter().all(suits) {
            return (x, windows);
        }
        let padded = self.ggml.pad(x, windows.map(|window| window.padding));
        (padded, windows.map(|window| Window { padding: [0; 2], ..window }))
    }
}
