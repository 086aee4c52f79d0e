//! Gathers element-wise ops into the Rust kernel before them.

use super::{Lowering, extent};
use crate::{
    Binary, NodeId, Op, Pass,
    ggml::Tensor,
    kernels::{Activation, Chain, Head, Level, Norm, Stretch, Values},
    sites::Site,
};
use ggshape_sys::GGML_TYPE_F32;

/// A chain that the next op may still add to.
pub(super) struct OpenChain {
    chain: Chain,
    sources: Vec<Tensor>,
    /// The node that it started with.
    first: NodeId,
}

impl OpenChain {
    pub fn new(level: Level, first: NodeId, head: impl Head, sources: &[Tensor]) -> Box<Self> {
        Box::new(Self {
            chain: Chain::new(level, head, sources.len()),
            sources: sources.to_vec(),
            first,
        })
    }
}

impl Lowering<'_> {
    /// Makes a node the end of a chain, if it can be one.
    pub(super) fn chain(&mut self, id: NodeId) -> bool {
        let Some(level) = self.level() else { return false };
        self.open_chains[id.0] = self.extend(level, id).or_else(|| self.start(level, id));
        let is_chained = self.open_chains[id.0].is_some();
        if self.readers[id.0] != 1 || !self.layout.target.runs(Pass::Fuse) {
            self.close_chain(id);
        }
        is_chained
    }

    /// Computes a node here, if its chain is still open.
    pub(super) fn close_chain(&mut self, id: NodeId) {
        let Some(open) = self.open_chains[id.0].take() else { return };
        let OpenChain { chain, mut sources, first } = *open;
        self.tensors[id.0] = self.at(Site::HOST, |this| {
            if chain.scratch() > 0 {
                let scratch = [chain.scratch(), this.layout.target.threads, 1, 1];
                sources.push(this.ggml.leaf(GGML_TYPE_F32, scratch));
            }
            this.ggml.custom(chain, &sources, GGML_TYPE_F32, extent(&this.graph.node(id).shape))
        });
        self.end_stage(first);
    }

    fn start(&mut self, level: Level, id: NodeId) -> Option<Box<OpenChain>> {
        let node = self.graph.node(id);
        node.inputs.iter().for_each(|&input| self.close_chain(input));
        match node.op {
            Op::Norm { eps, centred } => {
                let norm = Norm { level, width: node.shape.width(), eps, centred };
                Some(OpenChain::new(level, id, norm, &self.operands(node)))
            }
            Op::Project(weight) => self.project_in_panels(level, id, weight),
            Op::MatMulTransposed => self.matmul_in_panels(level, id),
            Op::Native(op) => self.slide_in_rust(level, id, op),
            _ => None,
        }
    }

    fn extend(&mut self, level: Level, id: NodeId) -> Option<Box<OpenChain>> {
        let node = self.graph.node(id);
        let mut flowing = *node.inputs.first()?;
        match node.op {
            Op::Reshape(_) => self.open_chains[flowing.0].take(),
            Op::Unary(function) => {
                let function = Activation::new(function)?;
                self.push_step(level, id, flowing, |open| open.chain.push_function(function))
            }
            Op::Binary(function) => {
                let mut other = node.inputs[1];
                let stretch = Stretch::new(node.shape, self.graph.node(other).shape)?;
                // In `x + branch`, it is the branch that is under way.
                if matches!(function, Binary::Add | Binary::Mul)
                    && self.open_chains[other.0].is_some()
                    && self.graph.node(other).shape == node.shape
                {
                    std::mem::swap(&mut flowing, &mut other);
                }
                self.close_chain(other);
                let operand = self.tensors[other.0];
                self.push_step(level, id, flowing, |open| {
                    let fits = open.chain.push_operand(function, stretch);
                    open.sources.extend(fits.then_some(operand));
                    fits
                })
            }
            _ => None,
        }
    }

    /// Adds a step to the chain that ends at `flowing` or, if it does not fit there, to a new one.
    fn push_step(
        &mut self,
        level: Level,
        id: NodeId,
        flowing: NodeId,
        push: impl Fn(&mut OpenChain) -> bool,
    ) -> Option<Box<OpenChain>> {
        if let Some(open) = self.open_chains[flowing.0].take_if(|open| push(open)) {
            return Some(open);
        }
        self.close_chain(flowing);
        let values = Values(self.graph.node(id).shape.elements());
        let mut open = OpenChain::new(level, id, values, &[self.tensors[flowing.0]]);
        push(&mut open).then_some(open)
    }
}
