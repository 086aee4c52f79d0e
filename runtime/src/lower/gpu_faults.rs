//! Ways around the places where a GPU backend is wrong, or gives up some of f32's digits.

use super::Lowering;
use crate::{Device, Element, Node, Op, Unary, ggml::Tensor};
use ggshape_sys::GGML_UNARY_OP_EXPM1;

/// A worker does not say which backend its GPU has.
fn may_be(device: Device, backend: &str) -> bool {
    device.backend_name() == backend || device.is_remote() && !device.has_cpu_kernels()
}

/// Names the op, if the device claims to have it but its results would be off.
pub(super) fn unsound_part(node: &Node, device: Device) -> Option<String> {
    // These are the GPU's own approximations, which lose digits for large arguments, or near 1.
    let approximating = &["Vulkan", "CUDA"][..];
    let (part, backends) = match node.op {
        Op::Unary(Unary::Sin) => ("SIN", approximating),
        Op::Unary(Unary::Cos) => ("COS", approximating),
        Op::Unary(Unary::Exp) => ("EXP", approximating),
        Op::Unary(Unary::Log) => ("LOG", approximating),
        // It copies only about half of a long row of integers.
        Op::IndexSelect { .. } if node.element != Element::F32 => ("GET_ROWS", &["Vulkan"][..]),
        _ => return None,
    };
    backends.iter().any(|backend| may_be(device, backend)).then(|| format!("{part} accurately"))
}

impl Lowering<'_> {
    fn device(&self) -> Device {
        self.layout.sites.device(self.ggml.site)
    }

    /// Vulkan's keeps few digits near 0, and CUDA's keeps about 11 bits anywhere.
    pub(super) fn has_rough_tanh(&self) -> bool {
        matches!(&*self.device().backend_name(), "Vulkan" | "CUDA")
    }

    pub(super) fn composed_tanh(&mut self, x: Tensor) -> Tensor {
        // From here on, the result rounds to 1.
        const SATURATED: f32 = 10.0;
        let bounded = self.ggml.clamp(x, -SATURATED, SATURATED);
        let doubled = self.ggml.affine(bounded, 2.0, 0.0);
        let numerator = self.ggml.unary(doubled, GGML_UNARY_OP_EXPM1);
        let denominator = self.ggml.affine(numerator, 1.0, 2.0);
        let (numbers, nans) = (self.ggml.div(numerator, denominator), self.nans(x));
        self.ggml.add(numbers, nans)
    }

    /// A view, as an operand of a product. Vulkan would pack it into f16.
    pub(super) fn factor(&mut self, view: Tensor) -> Tensor {
        if may_be(self.device(), "Vulkan") { self.ggml.dense(view) } else { view }
    }
}
