//! Moves a slice ahead of the ops that treat its rows apart.

use super::editor::Editor;
use crate::{Node, Op, Result, Shape};

/// Some steps of an axis, which is counted from the end, as operands are aligned.
#[derive(Clone, Copy, PartialEq)]
struct Slice {
    from_end: usize,
    start: usize,
    len: usize,
}

impl Slice {
    /// Its axis in this shape. Nothing, if the shape is stretched along it.
    fn axis(self, shape: Shape) -> Option<usize> {
        shape.len().checked_sub(self.from_end).filter(|&axis| shape[axis] > 1)
    }

    fn passes_through(self, node: &Node) -> bool {
        match node.op {
            Op::Unary(_) | Op::Binary(_) => true,
            Op::Project(_) | Op::Norm { .. } | Op::Softmax => self.from_end > 1,
            _ => false,
        }
    }
}

pub fn narrow_early(editor: &mut Editor) -> Result<()> {
    // For each node: nothing until a reader is seen, and then the one slice that all read, if any.
    let mut wanted: Vec<Option<Option<Slice>>> = vec![None; editor.graph.nodes.len()];
    editor.graph.roots().for_each(|root| wanted[root.0] = Some(None));
    for &id in editor.order().iter().rev() {
        let node = editor.node(id);
        let own = wanted[id.0].flatten().filter(|slice| slice.passes_through(node));
        wanted[id.0] = Some(own);
        let passed = match node.op {
            Op::Narrow { axis, start, len }
                if 2 * len <= editor.node(node.inputs[0]).shape[axis] =>
            {
                Some(Slice { from_end: node.shape.len() - axis, start, len })
            }
            _ => own,
        };
        for input in node.inputs {
            let slice = passed.filter(|slice| slice.axis(editor.node(input).shape).is_some());
            wanted[input.0] =
                Some(slice.filter(|_| wanted[input.0].is_none_or(|other| other == slice)));
        }
    }

    editor.visit(|editor, id| {
        let Node { mut inputs, shape, .. } = *editor.node(id);
        let is_narrowed = |input: &crate::NodeId| wanted[input.0].flatten().is_some();
        if let Some(slice @ Slice { from_end, start, len }) = wanted[id.0].flatten() {
            for input in inputs.iter_mut().filter(|input| !is_narrowed(input)) {
                if let Some(axis) = slice.axis(editor.node(*input).shape) {
                    *input = editor.add(Op::Narrow { axis, start, len }, &[*input])?;
                }
            }
            let node = editor.edit(id);
            (node.inputs, node.shape) = (inputs, shape.with(shape.len() - from_end, len));
        } else if inputs.iter().any(is_narrowed) {
            editor.replace(id, Op::Reshape(shape), &inputs);
        }
        Ok(())
    })
}
