//! Gathers runs of element-wise ops for the Rust kernel that does them in one pass.

use super::{Lowering, extent};
use crate::{
    Binary, Node, NodeId, Op,
    ggml::Tensor,
    graph::MAX_OPERANDS,
    kernels::{Activation, Chain, Norm, Step},
};
use ggshape_sys::GGML_TYPE_F32;

/// A chain that the next op may still add to, with its sources.
pub(super) type OpenChain = (Chain, Vec<Tensor>);

impl Lowering<'_> {
    /// Makes a node the end of a chain, if it can be one.
    pub(super) fn chain(&mut self, id: NodeId) -> bool {
        let node = self.graph.node(id);
        let Some(chain) = self.extend(node) else { return false };
        self.open_chains.insert(id, chain);
        if self.readers[id.0] != 1 || !self.layout.target.has_passes {
            self.close_chain(id);
        }
        true
    }

    /// Computes a node here, if its chain is still open.
    pub(super) fn close_chain(&mut self, id: NodeId) {
        if let Some((chain, sources)) = self.open_chains.remove(&id) {
            self.tensors[id.0] = self.ggml.custom(
                chain,
                &sources,
                GGML_TYPE_F32,
                extent(&self.graph.node(id).shape),
            );
        }
    }

    fn extend(&mut self, node: &Node) -> Option<OpenChain> {
        /// Bounds what one kernel interprets.
        const MOST_STEPS: usize = 16;
        let (level, mut flowing, mut other) =
            (self.layout.target.level?, *node.inputs.first()?, node.inputs.get(1).copied());
        let combine = |function| Step::combine(function, node.shape, self.graph.node(other?).shape);
        let (mut norm, mut steps) = (None, Vec::new());
        match node.op {
            Op::Reshape(_) => return self.open_chains.remove(&flowing),
            Op::Norm { eps, centred } => {
                norm = Some(Norm { width: node.shape.width(), eps, centred })
            }
            Op::Unary(function) => steps.push(Step::Apply(Activation::new(function)?)),
            Op::Gated(function) => {
                steps.extend([Step::Apply(Activation::new(function)?), combine(Binary::Mul)?])
            }
            Op::Binary(function) => steps.push(combine(function)?),
            _ => return None,
        }
        // In `x + branch`, it is the branch that is under way.
        if let (Op::Binary(Binary::Add | Binary::Mul), Some(right)) = (&node.op, &mut other)
            && self.open_chains.contains_key(right)
            && self.graph.node(*right).shape == node.shape
        {
            std::mem::swap(&mut flowing, right);
        }
        other.into_iter().for_each(|other| self.close_chain(other));
        let is_full = |(chain, sources): &OpenChain| {
            sources.len() == MAX_OPERANDS || chain.steps.len() >= MOST_STEPS
        };
        if norm.is_some() || self.open_chains.get(&flowing).is_some_and(is_full) {
            self.close_chain(flowing);
        }
        let new = || (Chain { level, norm, steps: Vec::new() }, vec![self.tensors[flowing.0]]);
        let (mut chain, mut sources) = self.open_chains.remove(&flowing).unwrap_or_else(new);
        chain.steps.extend(steps);
        sources.extend(other.map(|other| self.tensors[other.0]));
        Some((chain, sources))
    }
}
