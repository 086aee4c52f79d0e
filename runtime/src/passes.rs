//! Rewrites that keep a graph's results and make it cheaper.

use crate::{Binary, Graph, NodeId, Op, Unary};

/// Runs every pass, and returns the nodes that are still needed, in order.
pub fn optimise(graph: &mut Graph) -> Vec<NodeId> {
    fuse_swiglu(graph);
    live_nodes(graph)
}

fn fuse_swiglu(graph: &mut Graph) {
    for index in 0..graph.nodes.len() {
        let node = &graph.nodes[index];
        let (Op::Binary(Binary::Mul), &[activated, up]) = (node.op, node.inputs.as_slice()) else {
            continue;
        };
        let activated = graph.node(activated);
        if activated.op == Op::Unary(Unary::Silu) && activated.shape == graph.node(up).shape {
            let gate = activated.inputs[0];
            let node = &mut graph.nodes[index];
            (node.op, node.inputs[0]) = (Op::SwiGlu, gate);
        }
    }
}

/// What the outputs and the changes to state depend on. Inputs stay, as a call still passes them.
fn live_nodes(graph: &Graph) -> Vec<NodeId> {
    let mut live = vec![false; graph.nodes.len()];
    for root in graph.outputs.iter().chain(graph.writes.values()) {
        live[root.0] = true;
    }
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        live[index] |= matches!(node.op, Op::Input(..) | Op::Positions { .. } | Op::Attend(_));
        if live[index] {
            node.inputs.iter().for_each(|input| live[input.0] = true);
        }
    }
    (0..live.len()).filter(|&index| live[index]).map(NodeId).collect()
}
