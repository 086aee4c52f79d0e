//! Layers each work out the same masks and frequencies.

use super::editor::{Editor, is_pinned};
use crate::{NodeId, Op, Result};
use std::{collections::HashMap, iter};

pub fn merge(editor: &mut Editor) -> Result<()> {
    /// Keeps the search linear when one tensor feeds thousands of ops.
    const MOST_COMPARISONS: usize = 8;
    let count = editor.graph.nodes.len();
    let mut merged: Vec<NodeId> = (0..count).map(NodeId).collect();
    // Twins have the same newest operand, so each node heads a list of those whose newest it is.
    let (mut latest_reader, mut previous) = (vec![None; count], vec![None; count]);
    let (mut weights, mut constants) =
        (vec![None; editor.graph.manifest.weights.len()], HashMap::new());
    editor.visit(|editor, id| {
        if editor.node(id).inputs.iter().any(|&input| merged[input.0] != input) {
            editor.edit(id).inputs.iter_mut().for_each(|input| *input = merged[input.0]);
        }
        let node = editor.node(id);
        merged[id.0] = match (&node.op, node.inputs.iter().map(|input| input.0).max()) {
            (Op::Weight(weight), _) => *weights[weight.0].get_or_insert(id),
            (Op::Constant(constant), _) => *constants.entry(constant.clone()).or_insert(id),
            (op, Some(newest)) if !is_pinned(op) => {
                let readers =
                    iter::successors(latest_reader[newest], |reader: &NodeId| previous[reader.0]);
                let is_twin = |other: &NodeId| {
                    editor.node(*other).inputs == node.inputs && editor.node(*other).op == *op
                };
                readers.take(MOST_COMPARISONS).find(is_twin).unwrap_or_else(|| {
                    previous[id.0] = latest_reader[newest].replace(id);
                    id
                })
            }
            _ => id,
        };
        Ok(())
    })?;
    let graph = &mut editor.graph;
    graph.outputs.iter_mut().chain(graph.writes.values_mut()).for_each(|id| *id = merged[id.0]);
    editor.drop_dead_nodes();
    Ok(())
}
