//! What passes edit a graph with. After each pass it drops the dead nodes and checks the rest.

use super::Optimised;
use crate::{Error, Graph, Node, NodeId, Op, Result, Shape};
use std::mem;

pub struct Editor {
    pub graph: Graph,
    pub recipes: Vec<Graph>,
    /// New nodes go at the end of the graph, so its own order is lost.
    order: Vec<NodeId>,
    readers: Vec<usize>,
    /// The node that is being visited. New nodes come before it, and have its origin.
    current: NodeId,
    is_changed: bool,
}

impl Editor {
    pub fn new(graph: Graph) -> Self {
        let order = (0..graph.nodes.len()).map(NodeId).collect();
        let (recipes, readers) = Default::default();
        let mut editor =
            Self { graph, recipes, order, readers, current: NodeId(0), is_changed: false };
        editor.drop_dead_nodes();
        editor
    }

    pub fn finish(self) -> Optimised {
        let Self { graph, order, readers, recipes, .. } = self;
        Optimised { graph, order, readers, recipes }
    }

    pub fn run(&mut self, name: &str, pass: &dyn Fn(&mut Self) -> Result<()>) -> Result<()> {
        pass(self)?;
        if !mem::take(&mut self.is_changed) {
            return Ok(());
        }
        self.drop_dead_nodes();
        let mut is_done = vec![false; self.graph.nodes.len()];
        for &id in &self.order {
            let Node { op, inputs, shape, element, origin } = self.node(id);
            let result = self.graph.check(op, inputs).ok();
            if result != Some((*shape, *element)) || !inputs.iter().all(|input| is_done[input.0]) {
                let problem = format!("the pass `{name}` broke it, which is a fault in ggshape");
                return Err(Error::Op { op: op.name(), problem, origin: origin.clone() });
            }
            is_done[id.0] = true;
        }
        Ok(())
    }

    pub fn node(&self, id: NodeId) -> &Node {
        self.graph.node(id)
    }

    /// Not during a visit.
    pub fn order(&self) -> &[NodeId] {
        &self.order
    }

    pub fn has(&self, is_wanted: impl Fn(&Op) -> bool) -> bool {
        self.order.iter().any(|&id| is_wanted(&self.node(id).op))
    }

    /// Goes through the nodes in order.
    pub fn visit(&mut self, mut edit: impl FnMut(&mut Self, NodeId) -> Result<()>) -> Result<()> {
        let room = Vec::with_capacity(self.order.len());
        for id in mem::replace(&mut self.order, room) {
            self.current = id;
            edit(self, id)?;
            self.order.push(id);
        }
        Ok(())
    }

    pub fn add(&mut self, op: Op, inputs: &[NodeId]) -> Result<NodeId> {
        let id = self.graph.push(op, inputs, self.node(self.current).origin.clone())?;
        self.order.push(id);
        Ok(id)
    }

    pub fn edit(&mut self, id: NodeId) -> &mut Node {
        self.is_changed = true;
        &mut self.graph.nodes[id.0]
    }

    /// Gives a node another way to its result.
    pub fn replace(&mut self, id: NodeId, op: Op, inputs: &[NodeId]) {
        let node = self.edit(id);
        (node.op, node.inputs) = (op, inputs.iter().copied().collect());
    }

    pub fn reshape(&mut self, x: NodeId, shape: Shape) -> Result<NodeId> {
        if self.node(x).shape == shape { Ok(x) } else { self.add(Op::Reshape(shape), &[x]) }
    }

    /// The op that permutes `x`, which is a reshape if no value moves.
    pub fn permutation(&self, x: NodeId, order: Shape) -> Op {
        let shape = self.node(x).shape;
        match order.iter().filter(|&&axis| shape[axis] > 1).is_sorted() {
            true => Op::Reshape(order.iter().map(|&axis| shape[axis]).collect()),
            false => Op::Permute { order },
        }
    }

    pub fn drop_dead_nodes(&mut self) {
        let Self { graph, order, readers, .. } = self;
        *readers = vec![0; graph.nodes.len()];
        graph.roots().for_each(|root| readers[root.0] += 2);
        let is_live =
            |readers: &[usize], id: NodeId| readers[id.0] > 0 || is_pinned(&graph.node(id).op);
        for &id in order.iter().rev() {
            if is_live(readers, id) {
                graph.node(id).inputs.iter().for_each(|input| readers[input.0] += 1);
            }
        }
        order.retain(|&id| is_live(readers, id));
    }
}

/// A call still passes an input that nothing reads, and still appends to its caches.
pub fn is_pinned(op: &Op) -> bool {
    matches!(op, Op::Input(..) | Op::Positions { .. } | Op::Attend(..))
}
