//! Ops on weights that stay in their stored type.

use super::{Common, Lowering};
use crate::{
    NodeId, WeightId,
    ggml::Tensor,
    kernels::{FloatMatMul, PanelLookup, PanelMatMul, QuantiseRows},
    weights::Form,
};
use ggshape_sys::{GGML_TYPE_F32, GGML_TYPE_I8};

impl Lowering<'_> {
    pub(super) fn project(&mut self, id: WeightId, input: NodeId) -> Tensor {
        let (weight, placement) = (self.weight(id), self.layout.weights.placement(id));
        let (rows, columns) = (placement.shape[0], placement.shape[1]);
        let tokens = self.graph.node(input).shape.elements() / columns;
        let x = self.ggml.reshape(self.tensors[input.0], [columns, tokens, 1, 1]);
        let result = [rows, tokens, 1, 1];

        match (placement.form, self.layout.target.level) {
            (Form::Panels(panels), _) => {
                let x = self.once(Common::Quantised(input), |this| {
                    let bytes = [panels.quantised_row_bytes(), tokens, 1, 1];
                    this.ggml.custom(QuantiseRows(panels), &[x], GGML_TYPE_I8, bytes)
                });
                self.ggml.custom(PanelMatMul(panels), &[weight, x], GGML_TYPE_F32, result)
            }
            _ if placement.kind.is_quantised() => self.ggml.mul_mat(weight, x),
            (_, Some(level)) => {
                let kernel = FloatMatMul { level, kind: placement.kind, rows, columns };
                self.ggml.custom(kernel, &[weight, x], GGML_TYPE_F32, result)
            }
            (_, None) => self.ggml.mul_mat_f32(weight, x),
        }
    }

    pub(super) fn lookup(&mut self, id: WeightId, indices: Tensor) -> Tensor {
        let (table, placement) = (self.weight(id), self.layout.weights.placement(id));
        let count = self.ggml.extent(indices).iter().product();
        let indices = self.ggml.reshape(indices, [count, 1, 1, 1]);
        match placement.form {
            Form::Panels(panels) => {
                let result = [placement.shape.width(), count, 1, 1];
                self.ggml.custom(PanelLookup(panels), &[table, indices], GGML_TYPE_F32, result)
            }
            _ => self.ggml.get_rows(table, indices),
        }
    }
}
