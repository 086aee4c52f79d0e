//! Moves the permutation that ends a convolution past the ops that follow it, until it meets the one that
//! starts the next. The two cancel.

use super::{HasKernels, editor::Editor};
use crate::{Binary, Node, NodeId, Op, Result, Shape, graph::Native};
use std::iter;

/// The order that takes axis 1 to the end.
pub fn to_last(rank: usize) -> Shape {
    iter::once(0).chain(2..rank).chain([1]).collect()
}

/// The order that brings it back.
pub fn to_first(rank: usize) -> Shape {
    [0, rank - 1].into_iter().chain(1..rank - 1).collect()
}

pub fn keep(editor: &mut Editor, has_kernels: HasKernels) -> Result<()> {
    let first_new = editor.graph.nodes.len();
    editor.visit(|editor, id| match has_kernels(editor.node(id)) {
        true => Mover { editor, first_new }.move_past(id),
        false => Ok(()),
    })
}

struct Mover<'a> {
    editor: &'a mut Editor,
    first_new: usize,
}

impl Mover<'_> {
    /// The node that has this one's values with the channels last, if there is one.
    fn twin(&self, id: NodeId) -> Option<NodeId> {
        let node = self.editor.node(id);
        let (&x, rank) = (node.inputs.first()?, node.shape.len());
        let is_ours = x.0 >= self.first_new || matches!(self.editor.node(x).op, Op::Native(_));
        (is_ours && rank > 2 && node.op == Op::Permute { order: to_first(rank) }).then_some(x)
    }

    /// A node's values at this rank, with the channels last.
    fn moved(&mut self, id: NodeId, rank: usize) -> Result<NodeId> {
        let shape = self.editor.node(id).shape;
        if let Some(twin) = self.twin(id).filter(|_| shape.len() == rank) {
            return Ok(twin);
        }
        let x = self.editor.reshape(
            id,
            iter::repeat_n(1, rank - shape.len()).chain(shape.iter().copied()).collect(),
        )?;
        self.editor.add(self.editor.permutation(x, to_last(rank)), &[x])
    }

    fn move_past(&mut self, id: NodeId) -> Result<()> {
        let Node { inputs, shape, .. } = *self.editor.node(id);
        let (rank, twin) = (shape.len(), inputs.first().and_then(|&x| self.twin(x)));
        let is_whole = |x: NodeId| self.editor.node(x).shape == shape;
        let second_twin = inputs.get(1).and_then(|&x| self.twin(x));
        let result = match (&self.editor.node(id).op, twin) {
            (Op::Permute { order }, Some(x)) => {
                let order = order.iter().map(|&axis| to_first(rank)[axis]).collect();
                self.editor.replace(id, self.editor.permutation(x, order), &[x]);
                return Ok(());
            }
            (&Op::Unary(function), Some(x)) => self.editor.add(Op::Unary(function), &[x])?,
            (&Op::Narrow { axis, start, len }, Some(x)) => {
                self.editor.add(Op::Narrow { axis: to_first(rank)[axis], start, len }, &[x])?
            }
            (&Op::Binary(function), _)
                if twin.is_some() || second_twin.is_some() && is_whole(inputs[1]) =>
            {
                self.on_both(Op::Binary(function), &inputs, rank)?
            }
            (&Op::Concat { axis }, _) if twin.or(second_twin).is_some() => {
                self.on_both(Op::Concat { axis: to_first(rank)[axis] }, &inputs, rank)?
            }
            (Op::Reshape(_), Some(x))
                if rank > 2 && shape[..2] == self.editor.node(inputs[0]).shape[..2] =>
            {
                self.editor.add(
                    Op::Reshape(to_last(rank).iter().map(|&axis| shape[axis]).collect()),
                    &[x],
                )?
            }
            (Op::Reshape(_), None) => match self.group_norm(inputs[0], shape)? {
                Some(normalised) => normalised,
                None => return Ok(()),
            },
            _ => return Ok(()),
        };
        self.editor.replace(id, Op::Permute { order: to_first(rank) }, &[result]);
        Ok(())
    }

    fn on_both(&mut self, op: Op, inputs: &[NodeId], rank: usize) -> Result<NodeId> {
        let operands = [self.moved(inputs[0], rank)?, self.moved(inputs[1], rank)?];
        self.editor.add(op, &operands)
    }

    /// A group norm is a norm between two reshapes.
    fn group_norm(&mut self, norm: NodeId, shape: Shape) -> Result<Option<NodeId>> {
        let find = || {
            let Node { op: Op::Norm { eps, centred: true }, inputs, .. } = *self.editor.node(norm)
            else {
                return None;
            };
            let Node { op: Op::Reshape(grouped), inputs, .. } = *self.editor.node(inputs[0]) else {
                return None;
            };
            let (x, &[batch, groups, _]) = (self.twin(inputs[0])?, &*grouped) else { return None };
            let is_grouping = self.editor.node(inputs[0]).shape == shape
                && batch == shape[0]
                && shape[1].is_multiple_of(groups);
            is_grouping.then_some((x, Native::GroupMoments { groups, eps }))
        };
        let Some((x, moments)) = find() else { return Ok(None) };
        let (moments, batch) = (self.editor.add(Op::Native(moments), &[x])?, shape[0]);
        let [means, scales] = [0, batch]
            .map(|start| self.editor.add(Op::Narrow { axis: 0, start, len: batch }, &[moments]));
        let centred = self.editor.add(Op::Binary(Binary::Sub), &[x, means?])?;
        self.editor.add(Op::Binary(Binary::Mul), &[centred, scales?]).map(Some)
    }
}
