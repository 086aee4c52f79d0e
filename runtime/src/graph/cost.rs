//! How much arithmetic an op stands for.

use super::{Graph, NodeId, Op};

impl Graph {
    /// The multiplications and additions of a node's plain form, with every key visible. Any other
    /// function counts as one for each element, and moving values counts as nothing.
    pub fn flops(&self, id: NodeId) -> u64 {
        let node = self.node(id);
        let operand = |index: usize| self.node(node.inputs[index]).shape;
        let attention = |keys: usize| 2 * keys * (operand(0).width() + node.shape.width());
        let (count, each) = match &node.op {
            Op::Project(_) | Op::MatMulTransposed => {
                (node.shape.elements(), 2 * operand(0).width())
            }
            Op::Conv { .. } => (node.shape.elements(), 2 * operand(1).around(0)[2]),
            Op::Pool(_, [down, across]) => (node.shape.elements(), down.size * across.size),
            Op::Attention(_) => {
                (node.shape.elements() / node.shape.width(), attention(operand(1)[1]))
            }
            Op::Attend(..) => {
                (node.shape.elements() / node.shape.width(), attention(operand(1)[0]))
            }
            Op::Norm { .. } | Op::Softmax | Op::Rope { .. } => (node.shape.elements(), 3),
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => (node.shape.elements(), 1),
            Op::Sum { .. } | Op::Argmax { .. } => (operand(0).elements(), 1),
            _ => (0, 0),
        };
        (count as u64).saturating_mul(each as u64)
    }
}
