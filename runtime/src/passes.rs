//! Rewrites that keep a graph's results and make it cheaper.

use crate::{Binary, Graph, NodeId, Op, Unary};
use std::{collections::HashMap, mem};

/// Runs every pass, and returns the nodes that are still needed, in order.
pub fn optimise(graph: &mut Graph) -> Vec<NodeId> {
    merge_duplicates(graph);
    fuse_gates(graph);
    live_nodes(graph)
}

/// Layers each work out the same masks and frequencies.
fn merge_duplicates(graph: &mut Graph) {
    /// Keeps the search linear when one tensor feeds thousands of similar ops.
    const MOST_COMPARISONS: usize = 8;
    let mut alike: HashMap<_, Vec<NodeId>> = HashMap::new();
    let mut merged: Vec<NodeId> = Vec::new();
    for id in (0..graph.nodes.len()).map(NodeId) {
        graph.nodes[id.0].inputs.iter_mut().for_each(|input| *input = merged[input.0]);
        let node = graph.node(id);
        let (constant, weight) = match &node.op {
            Op::Constant(constant) => (Some(constant.clone()), None),
            Op::Weight(weight) => (None, Some(*weight)),
            _ => (None, None),
        };
        let earlier =
            alike.entry((mem::discriminant(&node.op), node.inputs, constant, weight)).or_default();
        let mut candidates = earlier.iter().rev().take(MOST_COMPARISONS).copied();
        let twin =
            candidates.find(|&other| graph.node(other).op == node.op && !is_pinned(&node.op));
        merged.push(twin.unwrap_or_else(|| {
            earlier.push(id);
            id
        }));
    }
    graph.outputs.iter_mut().chain(graph.writes.values_mut()).for_each(|id| *id = merged[id.0]);
}

fn fuse_gates(graph: &mut Graph) {
    for index in 0..graph.nodes.len() {
        let node = &graph.nodes[index];
        let (Op::Binary(Binary::Mul), &[a, b]) = (&node.op, node.inputs.as_slice()) else {
            continue;
        };
        let gated = |(activated, up): (NodeId, NodeId)| match graph.node(activated).op {
            Op::Unary(function @ (Unary::Silu | Unary::GeluErf | Unary::GeluTanh)) => {
                Some((Op::Gated(function), [graph.node(activated).inputs[0], up]))
            }
            _ => None,
        };
        let is_unstretched = graph.node(b).shape == node.shape;
        if let Some((op, inputs)) =
            [(a, b), (b, a)].into_iter().find_map(gated).filter(|_| is_unstretched)
        {
            let node = &mut graph.nodes[index];
            (node.op, node.inputs) = (op, inputs.into_iter().collect());
        }
    }
}

/// What the outputs and the changes to state depend on.
pub fn live_nodes(graph: &Graph) -> Vec<NodeId> {
    let mut live = vec![false; graph.nodes.len()];
    for root in graph.outputs.iter().chain(graph.writes.values()) {
        live[root.0] = true;
    }
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        live[index] |= is_pinned(&node.op);
        if live[index] {
            node.inputs.iter().for_each(|input| live[input.0] = true);
        }
    }
    (0..live.len()).filter(|&index| live[index]).map(NodeId).collect()
}

/// A call still passes an input that nothing reads, and still appends to its caches.
fn is_pinned(op: &Op) -> bool {
    matches!(op, Op::Input(..) | Op::Positions { .. } | Op::Attend(..))
}
