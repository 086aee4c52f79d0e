//! The graph: plain data, valid by construction, built without calling ggml.

mod cost;
mod op;
mod payload;
mod rules;

pub use op::{Binary, Comparison, Op, Pairing, Pool, Scoring, Unary, Window};
pub use payload::{Constant, Custom};
pub use rules::MAX_ELEMENTS;

use crate::{Error, Manifest, Origin, Result, Shape, StateDecl, StateId};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};
use tinyvec::ArrayVec;

pub(crate) const MAX_OPERANDS: usize = 6;

/// A node's place in its [`Graph`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct NodeId(pub(crate) usize);

/// What a tensor holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    /// Floats.
    F32,
    /// Whole numbers that are known to be below `bound`.
    #[allow(missing_docs)]
    Index { bound: usize },
}

/// One op and its result.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Node {
    pub op: Op,
    pub inputs: ArrayVec<[NodeId; MAX_OPERANDS]>,
    pub shape: Shape,
    pub element: Element,
    pub origin: Origin,
}

/// The positions that one call takes up in a session's context.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Advance {
    pub count: usize,
    pub capacity: usize,
}

impl Advance {
    pub fn check_room(self, used: usize) -> Result<()> {
        let Self { count: needed, capacity } = self;
        if used + needed > capacity {
            Err(Error::ContextFull { used, needed, capacity })
        } else {
            Ok(())
        }
    }
}

/// One call's computation. Nodes come after the nodes that they read.
#[derive(Debug, Clone)]
pub struct Graph {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) inputs: Vec<NodeId>,
    pub(crate) outputs: Vec<NodeId>,
    /// The value that each written state tensor holds once the call ends.
    pub(crate) writes: BTreeMap<usize, NodeId>,
    pub(crate) positions: Option<(NodeId, Advance)>,
    appended_caches: BTreeSet<usize>,
}

impl Graph {
    /// An empty graph over a model's weights and state.
    pub fn new(manifest: Arc<Manifest>) -> Self {
        Self {
            manifest,
            nodes: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            writes: BTreeMap::new(),
            positions: None,
            appended_caches: BTreeSet::new(),
        }
    }

    /// The weights and state that this graph may refer to.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// # Panics
    /// If the id is from a larger graph.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }

    /// Checks an op against its operands and adds it.
    pub fn push(&mut self, op: Op, inputs: &[NodeId], origin: Origin) -> Result<NodeId> {
        let operands: Vec<&Node> = inputs.iter().map(|&id| self.node(id)).collect();
        let (shape, element) = match rules::check(&op, &operands, &self.manifest) {
            Ok(result) => result,
            Err(rule) => return Err(refusal(&op, &operands, rule, origin)),
        };

        let id = NodeId(self.nodes.len());
        match op {
            Op::Input(..) => self.inputs.push(id),
            Op::ReadState(StateId(state)) if self.writes.contains_key(&state) => {
                return Ok(self.writes[&state]);
            }
            Op::WriteState(StateId(state)) => {
                self.writes.insert(state, inputs[0]);
                return Ok(inputs[0]);
            }
            Op::Positions { count, capacity } => {
                let advance = Advance { count, capacity };
                let (first, agreed) = *self.positions.get_or_insert((id, advance));
                if agreed != advance {
                    let rule = format!(
                        "a call advances one context once, but {} of {} positions were taken before these {count} of {capacity}",
                        agreed.count, agreed.capacity
                    );
                    return Err(refusal(&op, &[], rule, origin));
                } else if first != id {
                    return Ok(first);
                }
            }
            Op::Attend(StateId(cache), _) if !self.appended_caches.insert(cache) => {
                let rule = "a KV cache takes one set of keys in a call; give each use its own";
                return Err(refusal(&op, &[], rule.into(), origin));
            }
            _ => {}
        }
        let inputs = inputs.iter().copied().collect();
        self.nodes.push(Node { op, inputs, shape, element, origin });
        Ok(id)
    }

    /// Adds a node to what the call returns.
    pub fn output(&mut self, id: NodeId) {
        assert!(id.0 < self.nodes.len(), "the node is from another graph");
        self.outputs.push(id);
    }

    /// A cache that skipped a call would have a gap, which later calls would attend to.
    pub(crate) fn check_caches_keep_pace(&self) -> Result<()> {
        let is_cache = |state: &&StateDecl| matches!(state, StateDecl::KvCache { .. });
        let caches = self.manifest.states.iter().filter(is_cache).count();
        match self.positions {
            Some((id, _)) if self.appended_caches.len() != caches => {
                let Node { op, origin, .. } = self.node(id);
                let rule = format!(
                    "a call that takes positions must append to every KV cache, but it uses {} of {caches}",
                    self.appended_caches.len()
                );
                Err(refusal(op, &[], rule, origin.clone()))
            }
            _ => Ok(()),
        }
    }
}

fn refusal(op: &Op, operands: &[&Node], rule: String, origin: Origin) -> Error {
    let shapes: Vec<String> = operands.iter().map(|node| format!("{:?}", node.shape)).collect();
    let problem =
        if shapes.is_empty() { rule } else { format!("{rule}; given {}", shapes.join(" and ")) };
    Error::Op { op: op.name(), problem, origin }
}
