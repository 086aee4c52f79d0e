//! Convolutions and resizing.

use super::Fill;
use crate::trace::Trace;
use ggshape_runtime::{Binary, NodeId, Op, Result, Window};

/// How an image is resampled. These are the modes of PyTorch's `interpolate`, with no antialiasing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resize {
    /// `"nearest"`
    Nearest,
    /// `"bilinear"`
    Bilinear,
    /// `"bilinear"` with `align_corners=True`
    BilinearAligned,
}

impl Trace {
    /// Runs an op for images on `[a, b, length]` tensors, seen as one row high.
    pub fn as_rows<const N: usize>(
        &mut self,
        mut operands: [NodeId; N],
        op: impl FnOnce(&mut Self, [NodeId; N]) -> Result<NodeId>,
    ) -> Result<NodeId> {
        for operand in &mut operands {
            *operand = self.splice(*operand, 2, 0, &[1])?;
        }
        let rows = op(self, operands)?;
        self.splice(rows, 2, 1, &[])
    }

    /// An ordinary convolution works out each phase of the stride as channels of its own, which are
    /// then interleaved. The kernel is `[in, out / groups, height, width]`.
    pub fn conv_transpose(
        &mut self,
        x: NodeId,
        mut kernel: NodeId,
        windows: [Window; 2],
        groups: usize,
    ) -> Result<NodeId> {
        let (input, [inputs, outputs]) =
            (self.shape(x), [0, 1].map(|axis| self.shape(kernel)[axis]));
        if !inputs.is_multiple_of(groups) {
            return Err(
                self.refuse("conv", format!("{inputs} channels do not make {groups} groups"))
            );
        }
        let taps = windows.map(|window| window.reach().div_ceil(window.stride.max(1)));
        for (axis, window) in windows.into_iter().enumerate() {
            // Phase by phase, the taps from last to first. Those that the kernel lacks read a zero.
            kernel = self.pad(kernel, 2 + axis, [0, 1], Fill::Zeros)?;
            kernel = self.rearrange_axis(kernel, 2 + axis, window.stride * taps[axis], |at| {
                let reach = (taps[axis] - 1 - at % taps[axis]) * window.stride + at / taps[axis];
                if reach.is_multiple_of(window.dilation) {
                    window.size.min(reach / window.dilation)
                } else {
                    window.size
                }
            })?;
        }
        let [down, across] = windows.map(|window| window.stride);
        kernel = self.reshape(
            kernel,
            &[groups, inputs / groups, outputs * down, taps[0], across, taps[1]],
        )?;
        kernel = self.permute(kernel, &[0, 2, 4, 1, 3, 5])?;
        kernel = self.reshape(
            kernel,
            &[groups * outputs * down * across, inputs / groups, taps[0], taps[1]],
        )?;

        let full = taps.map(|size| Window { size, padding: [size - 1; 2], ..Window::POINT });
        let phases = self.push(Op::Conv { windows: full, groups }, &[x, kernel])?;
        let [rows, columns] = [2, 3].map(|axis| self.shape(phases)[axis]);
        let phases = self.splice(phases, 1, 1, &[groups * outputs, down, across])?;
        let mut y = self.permute(phases, &[0, 1, 4, 2, 5, 3])?;
        y = self.splice(y, 2, 4, &[rows * down, columns * across])?;
        for (axis, window @ Window { stride, padding: [before, after], .. }) in (2..).zip(windows) {
            let len = ((input[axis] - 1) * stride + window.reach()).saturating_sub(before + after);
            y = self.narrow(y, axis, before, len)?;
        }
        Ok(y)
    }

    pub fn resize(
        &mut self,
        x: NodeId,
        [height, width]: [usize; 2],
        mode: Resize,
    ) -> Result<NodeId> {
        let x = self.resize_axis(x, 3, width, mode)?;
        self.resize_axis(x, 2, height, mode)
    }

    /// Source positions are worked out in f32, as PyTorch does, so that the same pixels are picked.
    fn resize_axis(&mut self, x: NodeId, axis: usize, len: usize, mode: Resize) -> Result<NodeId> {
        let old = self.shape(x)[axis];
        let source = move |at: usize| match mode {
            Resize::Nearest => at as f32 * (old as f32 / len as f32),
            Resize::Bilinear => ((at as f32 + 0.5) * (old as f32 / len as f32) - 0.5).max(0.0),
            Resize::BilinearAligned => at as f32 * ((old - 1) as f32 / (len.max(2) - 1) as f32),
        };
        let neighbour = |at, step: usize| (source(at) as usize + step).min(old - 1);
        if old == len {
            return Ok(x);
        } else if mode == Resize::Nearest && len == 2 * old {
            return self.repeat(x, axis, 2, false);
        }
        let low = self.rearrange_axis(x, axis, len, |at| neighbour(at, 0))?;
        if mode == Resize::Nearest {
            return Ok(low);
        }
        let high = self.rearrange_axis(x, axis, len, |at| neighbour(at, 1))?;
        let shares = self.floats((0..len).map(|at| source(at).fract()))?;
        let rests = self.affine(shares, -1.0, 1.0)?;
        let low = self.binary_along(Binary::Mul, low, rests, axis)?;
        let high = self.binary_along(Binary::Mul, high, shares, axis)?;
        self.binary(Binary::Add, low, high)
    }
}
