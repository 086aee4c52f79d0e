//! Runs the user's own op.

use crate::{
    Custom, Data, Element, Error, Input, Node, Origin, Shape,
    ggml::{Kernel, Operands, Worker},
    graph::MAX_OPERANDS,
};
use tinyvec::ArrayVec;

/// Sources: the op's operands.
pub struct UserOp {
    op: Custom,
    operands: Vec<(Shape, Element)>,
    origin: Origin,
}

impl UserOp {
    pub fn new<'a>(op: &Custom, operands: impl Iterator<Item = &'a Node>, origin: &Origin) -> Self {
        let operands = operands.map(|node| (node.shape, node.element)).collect();
        Self { op: op.clone(), operands, origin: origin.clone() }
    }
}

impl Kernel for UserOp {
    fn run(&self, operands: Operands, worker: Worker) {
        let Custom { shape, grain, body } = &self.op;
        let inputs = self.operands.iter().enumerate().map(|(index, &(shape, element))| {
            let data = match element {
                Element::F32 => Data::F32(operands.input(index)),
                Element::Index { .. } => Data::Index(operands.input(index)),
            };
            Input { shape, data }
        });
        let (inputs, share): (ArrayVec<[_; MAX_OPERANDS]>, _) =
            (inputs.collect(), worker.share(shape.elements() / grain));
        // SAFETY: these runs of the result are this worker's share.
        let part = unsafe { operands.output().part(share.start * grain, share.len() * grain) };
        if !part.is_empty() {
            part.fill(0.0);
            body(&inputs, share.start * grain, part);
        }
    }

    fn failure(&self, problem: String) -> Error {
        Error::Op { op: "custom op", problem, origin: self.origin.clone() }
    }
}
