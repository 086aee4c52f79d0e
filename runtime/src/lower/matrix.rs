//! Matrix products, and ops on weights that stay in their stored type.

use super::{Common, Lowering, chain::OpenChain};
use crate::{
    NodeId, WeightId,
    ggml::Tensor,
    kernels::{DotMatMul, Level, Pack, PanelLookup, Panels, Product, Quantise},
    weights::Form,
};
use ggshape_sys::{GGML_TYPE_F32, GGML_TYPE_I8};

/// From this many rows of activations on, it pays to put the other side in panels during the call.
const MANY_ROWS: usize = 32;

impl Lowering<'_> {
    pub(super) fn project_in_panels(
        &mut self,
        level: Level,
        id: NodeId,
        weight: WeightId,
    ) -> Option<Box<OpenChain>> {
        let (input, placement) =
            (self.graph.node(id).inputs[0], self.layout.weights.placement(weight));
        let (mut x, rows) =
            (self.tensors[input.0], self.graph.node(input).shape.elements() / placement.shape[1]);
        let (panels, matrix) = match placement.form {
            Form::Panels(panels) => (panels, self.weight(weight)),
            Form::Plain if rows >= MANY_ROWS && !placement.kind.is_quantised() => {
                let (panels, plain) = (placement.panels(level)?, self.weight(weight));
                (panels, self.pack(panels, 1, plain))
            }
            _ => return None,
        };
        if panels.is_quantised() {
            x = self.once(Common::Quantised(input, placement.kind), |this| {
                let bytes = [panels.left_bytes(), rows, 1, 1];
                let blocks = this.ggml.custom(Quantise::new(panels), &[x], GGML_TYPE_I8, bytes);
                this.end_preparation("quantise", id);
                blocks
            });
        }
        Some(OpenChain::new(
            level,
            id,
            Product::new(panels, 1, rows, self.layout.target.threads),
            &[x, matrix],
        ))
    }

    pub(super) fn matmul_in_panels(&mut self, level: Level, id: NodeId) -> Option<Box<OpenChain>> {
        let node = self.graph.node(id);
        let (operands, [matrices, rows, columns]) =
            (self.operands(node), node.shape.around(node.shape.len() - 2));
        if rows < MANY_ROWS || columns < Panels::FEWEST_ROWS {
            return None;
        }
        let panels =
            Panels::of_floats(level, [columns, self.graph.node(node.inputs[0]).shape.width()]);
        let sources = [operands[0], self.pack(panels, matrices, operands[1])];
        Some(OpenChain::new(
            level,
            id,
            Product::new(panels, matrices, rows, self.layout.target.threads),
            &sources,
        ))
    }

    fn pack(&mut self, panels: Panels, matrices: usize, x: Tensor) -> Tensor {
        self.ggml.custom(Pack(panels), &[x], GGML_TYPE_I8, [panels.bytes(), matrices, 1, 1])
    }

    /// For a weight that is not in panels.
    pub(super) fn project(&mut self, id: WeightId, x: Tensor) -> Tensor {
        let (weight, placement) = (self.weight(id), self.layout.weights.placement(id));
        let (rows, columns) = (placement.shape[0], placement.shape[1]);
        let tokens = self.ggml.extent(x).iter().product::<usize>() / columns;
        let x = self.ggml.reshape(x, [columns, tokens, 1, 1]);
        match self.level() {
            Some(level) if placement.form == Form::Plain && !placement.kind.is_quantised() => {
                let kernel = DotMatMul { level, kind: placement.kind, rows, columns };
                self.ggml.custom(kernel, &[weight, x], GGML_TYPE_F32, [rows, tokens, 1, 1])
            }
            _ => self.ggml.mul_mat_f32(weight, x),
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
