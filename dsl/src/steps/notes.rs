//! What a trace writes down beside its graph, when someone will look inside the call.

use crate::trace::Owner;
use ggshape_runtime::{Graph, NodeId, Op};
use std::{collections::HashMap, panic::Location};

/// What made a tensor.
#[derive(Debug)]
pub(crate) enum Maker {
    Input,
    /// An op, with its method's name if `model!` gave that.
    Op(Option<String>),
    Label(String),
    /// A layer, with its operand if it has just one.
    Layer(Owner, Option<NodeId>),
}

/// The name of a shape's type, and the line that made a tensor of it.
type Source = (&'static str, &'static Location<'static>);

/// A tensor as the model's source sees it, which may be many nodes.
pub(super) struct Mark {
    pub maker: Maker,
    pub node: NodeId,
    pub type_name: &'static str,
    pub location: &'static Location<'static>,
}

/// The layer whose weights were used last, and how much was written down before that.
struct OpenLayer {
    owner: Owner,
    nodes: usize,
    marks: usize,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub(super) nodes: Vec<NodeId>,
    /// Writing to state makes no node.
    pub(super) writes: Vec<(Op, NodeId)>,
    pub(super) marks: Vec<Mark>,
    places: HashMap<NodeId, usize>,
    marked_nodes: usize,
    layer: Option<OpenLayer>,
}

impl Notes {
    pub fn push(&mut self, op: Op, node: NodeId) {
        if let Op::WriteState(_) = op {
            self.writes.push((op, node));
        } else if !self.places.contains_key(&node) {
            self.places.insert(node, self.nodes.len());
            self.nodes.push(node);
        }
    }

    pub fn enter(&mut self, owner: &Owner) {
        if self.layer.as_ref().is_none_or(|open| open.owner.layer != owner.layer) {
            let (nodes, marks) = (self.marked_nodes, self.marks.len());
            self.layer = Some(OpenLayer { owner: owner.clone(), nodes, marks });
        }
    }

    /// Notes an op's result. One method can record several times, each feeding the next.
    pub fn op(&mut self, graph: &Graph, node: NodeId, source @ (_, location): Source) {
        let new = &self.nodes[self.marked_nodes..];
        if new.is_empty() {
            return;
        }
        let is_continued = |last: &mut Mark| {
            matches!(last.maker, Maker::Op(None))
                && last.location == location
                && new.iter().any(|&node| graph.node(node).inputs.contains(&last.node))
        };
        if self.layer.as_ref().is_none_or(|open| open.marks < self.marks.len()) {
            self.marks.pop_if(is_continued);
        }
        self.mark(Maker::Op(None), node, source);
    }

    /// Names a tensor. The path of the layer whose weights were just used makes it that layer's result.
    pub fn name(&mut self, graph: &Graph, maker: Maker, node: NodeId, source: Source) {
        let is_named = |open: &mut OpenLayer| match &maker {
            Maker::Label(label) => *label == *open.owner.layer,
            _ => false,
        };
        if let Some(OpenLayer { owner, nodes, marks }) = self.layer.take_if(is_named) {
            let inside = self.marks.split_off(marks.min(self.marks.len()));
            self.marks.extend(inside.into_iter().filter(|m| !matches!(m.maker, Maker::Op(_))));
            return self.mark(Maker::Layer(owner, self.only_operand(graph, nodes)), node, source);
        }
        match self.marks.last_mut() {
            Some(last @ Mark { maker: Maker::Op(None), .. }) if last.node == node => {
                (last.maker, last.type_name) = (maker, source.0);
            }
            _ => self.mark(maker, node, source),
        }
    }

    pub fn mark(&mut self, maker: Maker, node: NodeId, (type_name, location): Source) {
        self.marks.push(Mark { maker, node, type_name, location });
        self.marked_nodes = self.nodes.len();
    }

    /// The earlier node that the nodes from `first` on read, if they read just one.
    fn only_operand(&self, graph: &Graph, first: usize) -> Option<NodeId> {
        let read = self.nodes[first..].iter().flat_map(|&node| graph.node(node).inputs);
        let mut earlier = read.filter(|node| self.places[node] < first);
        earlier.next().filter(|&one| earlier.all(|other| other == one))
    }
}
