//! Takes what depends only on weights out of a graph, as recipes that a model works out once.

use super::editor::Editor;
use crate::{Element, Graph, Node, NodeId, Op, Result, graph::Native};
use std::collections::HashMap;

/// Winograd's filters are four times the size of the plain ones. Above this many values they are made
/// anew in each call, which costs little beside a convolution that large.
pub const LARGEST_WINOGRAD_FILTERS: usize = 4 << 20;

/// What a node that is the same in every call is made from.
#[derive(Clone, Copy, Default)]
struct Makeup {
    /// A node that two paths lead to counts twice.
    nodes: usize,
    weight_values: usize,
    has_work: bool,
}

fn makeup(node: &Node, known: &[Option<Makeup>]) -> Option<Makeup> {
    /// Keeps the pass linear.
    const MOST_NODES: usize = 128;
    let (mut sum, values) = (Makeup { nodes: 1, ..Makeup::default() }, node.shape.elements());
    for input in node.inputs {
        let part = known[input.0]?;
        sum.nodes += part.nodes;
        sum.weight_values = sum.weight_values.max(part.weight_values);
        sum.has_work |= part.has_work;
    }
    let is_fixed = match node.op {
        Op::Weight(_) => return Some(Makeup { weight_values: values, ..sum }),
        Op::Constant(_) | Op::Reshape(_) => return Some(sum).filter(|sum| sum.nodes <= MOST_NODES),
        Op::Native(Native::Panels { .. }) => true,
        Op::Native(Native::WinogradFilters) => values <= LARGEST_WINOGRAD_FILTERS,
        Op::Custom(_) | Op::Project(_) | Op::Lookup(_) => false,
        _ if node.inputs.is_empty() => false,
        // These, and whatever outgrows its weights, tend to change with the length of the input.
        Op::Narrow { .. } | Op::Broadcast(_) => sum.weight_values == 0,
        _ => sum.weight_values == 0 || values <= 4 * sum.weight_values,
    };
    let has_work = sum.weight_values > 0;
    (is_fixed && sum.nodes <= MOST_NODES).then_some(Makeup { has_work, ..sum })
}

pub fn fold(editor: &mut Editor) -> Result<()> {
    let (mut known, mut folded) = (vec![None; editor.graph.nodes.len()], Vec::new());
    for &id in editor.order() {
        known[id.0] = makeup(editor.node(id), &known);
    }
    let changing = editor.order().iter().filter(|id| known[id.0].is_none());
    for id in changing.flat_map(|&id| editor.node(id).inputs).chain(editor.graph.roots()) {
        if known[id.0].is_some_and(|makeup| makeup.has_work)
            && editor.node(id).element == Element::F32
        {
            folded.push(id);
        }
    }
    folded.sort_unstable_by_key(|id| id.0);
    folded.dedup();

    editor.recipes = folded.iter().map(|&id| recipe(&editor.graph, id)).collect();
    for (recipe, id) in folded.into_iter().enumerate() {
        editor.replace(
            id,
            Op::Native(Native::Folded { recipe, shape: editor.node(id).shape }),
            &[],
        );
    }
    Ok(())
}

/// A graph of its own whose one output is this node.
fn recipe(graph: &Graph, id: NodeId) -> Graph {
    fn copy(
        id: NodeId,
        from: &Graph,
        to: &mut Graph,
        copies: &mut HashMap<NodeId, NodeId>,
    ) -> NodeId {
        if let Some(&copy) = copies.get(&id) {
            return copy;
        }
        let mut node = from.node(id).clone();
        node.inputs.iter_mut().for_each(|input| *input = copy(*input, from, to, copies));
        to.nodes.push(node);
        *copies.entry(id).or_insert(NodeId(to.nodes.len() - 1))
    }
    let mut recipe = Graph::new(graph.manifest.clone());
    recipe.nodes.shrink_to_fit();
    let output = copy(id, graph, &mut recipe, &mut HashMap::new());
    recipe.output(output);
    recipe
}
