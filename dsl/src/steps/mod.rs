//! A call as its source tells it: inputs, layers and ops, each with a name. Plans, taps and
//! comparisons are made from this. An ordinary call pays for none of it.

mod names;
mod notes;

pub(crate) use notes::{Maker, Notes};

use ggshape_runtime::{Graph, Manifest, NodeId, Op, Result};
use notes::Mark;
use std::{
    collections::{HashMap, HashSet},
    panic::Location,
    sync::Arc,
};

pub(crate) struct Step {
    /// No other step has it.
    pub name: String,
    pub maker: Maker,
    /// Its result.
    pub node: NodeId,
    /// The nodes that it is the first to need.
    pub nodes: Vec<NodeId>,
    /// The earlier steps that it reads.
    pub reads: Vec<usize>,
    /// Its shape's type, as the compiler spells it.
    pub type_name: &'static str,
    pub location: &'static Location<'static>,
}

pub(crate) struct Steps {
    pub graph: Graph,
    pub list: Vec<Step>,
    pub outputs: Vec<NodeId>,
    /// Every node, in order.
    pub nodes: Vec<NodeId>,
    step_of: HashMap<NodeId, usize>,
    writes: Vec<(Op, NodeId)>,
    manifest: Arc<Manifest>,
}

impl Steps {
    pub fn new(graph: Graph, notes: Notes, outputs: Vec<NodeId>, manifest: Arc<Manifest>) -> Self {
        let Notes { nodes, writes, marks, .. } = notes;
        let flowing = flowing(&graph, &nodes, &marks);
        let (list, step_of) = Default::default();
        let mut steps = Self { graph, list, outputs, nodes, step_of, writes, manifest };
        // Masks, tables and plain weights count as part of the step that first reads them.
        for mark in marks.into_iter().filter(|mark| flowing.contains(&mark.node)) {
            steps.add(mark, &flowing);
        }
        names::assign(&mut steps.list, &steps.graph);
        steps
    }

    /// The step that a node is part of. A node that nothing reads may have none.
    pub fn step_of(&self, node: NodeId) -> Option<usize> {
        self.step_of.get(&node).copied()
    }

    /// Whether a step is an op that only splits or merges axes.
    pub fn is_reshape(&self, step: &Step) -> bool {
        matches!(step.maker, Maker::Op(_))
            && step.nodes.iter().all(|&node| matches!(self.graph.node(node).op, Op::Reshape(_)))
    }

    /// A copy of the graph. `visit` gets each node's old and new ids, may add nodes, and returns the
    /// one that stands for it from there on.
    pub fn replay(
        &self,
        mut visit: impl FnMut(&mut Graph, NodeId, NodeId) -> Result<NodeId>,
    ) -> Result<Graph> {
        let (mut graph, mut new) = (Graph::new(self.manifest.clone()), HashMap::new());
        for &id in &self.nodes {
            let node = self.graph.node(id);
            let inputs: Vec<NodeId> = node.inputs.iter().map(|input| new[input]).collect();
            let copy = graph.push(node.op.clone(), &inputs, node.origin.clone())?;
            new.insert(id, visit(&mut graph, id, copy)?);
        }
        for (op, value) in &self.writes {
            graph.push(op.clone(), &[new[value]], self.graph.node(*value).origin.clone())?;
        }
        self.outputs.iter().for_each(|output| graph.output(new[output]));
        Ok(graph)
    }

    fn add(&mut self, mark: Mark, flowing: &HashSet<NodeId>) {
        let Mark { maker, node, type_name, location } = mark;
        let (index, mut nodes, mut reads) = (self.list.len(), Vec::new(), Vec::new());
        let mut needed = vec![node];
        while let Some(id) = needed.pop() {
            match self.step_of(id) {
                None => {
                    self.step_of.insert(id, index);
                    nodes.push(id);
                    needed.extend(self.graph.node(id).inputs);
                }
                Some(step) if step != index && flowing.contains(&id) => reads.push(step),
                Some(_) => {}
            }
        }
        reads.sort_unstable();
        reads.dedup();
        // A label on a layer's result comes between the layer and its readers.
        self.step_of.insert(node, index);
        self.list.push(Step {
            name: String::new(),
            maker,
            node,
            nodes,
            reads,
            type_name,
            location,
        });
    }
}

/// The nodes that depend on an input, on state, or on a layer or a label.
fn flowing(graph: &Graph, nodes: &[NodeId], marks: &[Mark]) -> HashSet<NodeId> {
    let sources = marks.iter().filter(|mark| !matches!(mark.maker, Maker::Op(None)));
    let mut flowing: HashSet<NodeId> = sources.map(|mark| mark.node).collect();
    for &id in nodes {
        let node = graph.node(id);
        if matches!(node.op, Op::ReadState(_)) || node.inputs.iter().any(|i| flowing.contains(i)) {
            flowing.insert(id);
        }
    }
    flowing
}

/// What a step of `model!` can give.
pub trait Labelled: Sized {
    /// Only a single tensor takes the name.
    fn labelled(self, _method: &str) -> Self {
        self
    }
}

impl<S, E> Labelled for crate::Tensor<S, E> {
    #[track_caller]
    fn labelled(self, method: &str) -> Self {
        self.named(|| Maker::Op(Some(method.into())))
    }
}

impl<T, const N: usize> Labelled for [T; N] {}
impl<A, B> Labelled for (A, B) {}
