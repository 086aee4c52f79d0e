//! Finds the first node of a call that is not finite.

use crate::{plan::as_text, steps::Steps};
use ggshape_runtime::{Element, Error, Graph, Node, NodeId, Op, Outputs, Result, Unary};
use std::collections::HashSet;

/// Small enough that no tensor of finite values can sum to infinity.
const SHRINK: f32 = 1e-12;

/// Adds one number that is NaN if a node of floats has a NaN, and infinite if it has an infinity.
/// It comes right after the node, so that the node's memory is reused as soon as ever.
pub fn probe(graph: &mut Graph, id: NodeId) -> Result<Option<NodeId>> {
    let Node { shape, element, origin, .. } = graph.node(id).clone();
    if element != Element::F32 {
        return Ok(None);
    }
    let ops = [
        Op::Unary(Unary::Abs),
        Op::Unary(Unary::Affine { scale: SHRINK, shift: 0.0 }),
        Op::Reshape([shape.elements()].into()),
        Op::Sum { axis: 0 },
    ];
    ops.into_iter().try_fold(id, |x, op| graph.push(op, &[x], origin.clone())).map(Some)
}

/// Reads the probes, which are the outputs from `first` on.
pub fn check(steps: &Steps, outputs: &Outputs, first: usize) -> Result<()> {
    let graph = &steps.graph;
    let floats = steps.nodes.iter().filter(|&&id| graph.node(id).element == Element::F32);
    // Masks are infinite on purpose, and so is what they are put into.
    let mut masked = HashSet::new();
    for (&id, index) in floats.zip(first..) {
        let (node, mut sum) = (graph.node(id), [0f32]);
        outputs.read(index, &mut sum);
        let is_mask = match node.op {
            Op::Constant(_) => true,
            Op::Unary(Unary::Log) if graph.node(node.inputs[0]).op == Op::ToFloat => true,
            _ => node.inputs.iter().any(|input| masked.contains(input)),
        };
        if sum[0].is_infinite() && is_mask {
            masked.insert(id);
        } else if !sum[0].is_finite() {
            return Err(report(steps, id, if sum[0].is_nan() { "NaN" } else { "an infinity" }));
        }
    }
    Ok(())
}

fn report(steps: &Steps, id: NodeId, value: &str) -> Error {
    let Node { op, origin, .. } = steps.graph.node(id);
    let subject = match (op, steps.step_of(id)) {
        (Op::Weight(weight), _) => {
            format!("`{}`", as_text(&steps.graph.manifest().weights[weight.0].tensor))
        }
        (_, Some(step)) => format!("`{}`", as_text(&steps.list[step].name)),
        (_, None) => "an unused result".into(),
    };
    let problem = format!("{subject} has {value}, and is the first value that is not finite");
    Error::Op { op: op.name(), problem, origin: origin.clone() }
}
