//! Ops on images.

use super::Lowering;
use crate::{Window, ggml::Tensor};

impl Lowering<'_> {
    /// Composed here because ggml's own helper unfolds the image into f16.
    pub(super) fn conv2d(&mut self, x: Tensor, kernel: Tensor, window: Window) -> Tensor {
        let patches = self.ggml.unfold(kernel, x, window);
        let [patch, width, height, batch] = self.ggml.extent(patches);
        let [.., channels] = self.ggml.extent(kernel);
        let patches = self.ggml.reshape(patches, [patch, width * height * batch, 1, 1]);
        let kernel = self.ggml.reshape(kernel, [patch, channels, 1, 1]);
        let by_channel = self.ggml.mul_mat_f32(patches, kernel);
        self.swap_middle(by_channel, [width * height, batch, channels, 1])
    }
}
