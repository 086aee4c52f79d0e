//! The results of recipes, which a model's sessions share.

use super::Weights;
use crate::{
    Graph, Op, Result, WeightId,
    ggml::{Buffer, BufferType, Executor},
    passes::Optimised,
    program::Program,
};
use std::{
    collections::HashMap,
    sync::{Arc, MutexGuard, PoisonError, Weak},
};

/// A buffer, and an offset in it.
pub(crate) type Place = (Arc<Buffer>, usize);

/// A result lives while a program uses it, so this does not grow with the kinds of call.
#[derive(Default)]
pub(super) struct Folded {
    /// By the first weight of the recipe.
    results: HashMap<Option<WeightId>, Vec<(Graph, Weak<Buffer>, usize)>>,
    buffers: Vec<Weak<Buffer>>,
    /// These also outlive their programs, for the next session.
    latest: Vec<Place>,
}

fn weights_of(recipe: &Graph) -> impl Iterator<Item = WeightId> {
    recipe
        .nodes
        .iter()
        .filter_map(|node| if let Op::Weight(id) = node.op { Some(id) } else { None })
}

/// The room that a recipe's result takes.
pub(crate) fn footprint(recipe: &Graph, kind: BufferType) -> usize {
    kind.padded(recipe.node(recipe.outputs[0]).shape.elements() * size_of::<f32>())
}

impl Folded {
    fn find(&self, recipe: &Graph) -> Option<Place> {
        fn steps(graph: &Graph) -> impl Iterator<Item = impl PartialEq> {
            graph.nodes.iter().map(|node| (&node.op, node.inputs))
        }
        let alike = self.results.get(&weights_of(recipe).next())?;
        let mut same = alike.iter().filter(|(other, ..)| steps(other).eq(steps(recipe)));
        same.find_map(|(_, buffer, offset)| Some((buffer.upgrade()?, *offset)))
    }
}

impl Weights {
    /// The weights, and all that is folded from them now.
    pub(crate) fn bytes(&self) -> usize {
        let folded = self.lock_folded();
        self.loaded_bytes
            + folded
                .buffers
                .iter()
                .filter_map(Weak::upgrade)
                .map(|buffer| buffer.len())
                .sum::<usize>()
    }

    /// Where each recipe's result is. Those that are new are worked out.
    pub(crate) fn fold(&self, recipes: &[Graph], executor: &mut Executor) -> Result<Vec<Place>> {
        if recipes.is_empty() {
            return Ok(Vec::new());
        }
        let (mut folded, kind) = (self.lock_folded(), BufferType::of(self.layout.target.device));
        let mut places: Vec<_> = recipes.iter().map(|recipe| folded.find(recipe)).collect();
        let missing: Vec<usize> =
            (0..recipes.len()).filter(|&index| places[index].is_none()).collect();
        if !missing.is_empty() {
            let compile = |&index: &usize| {
                Program::of(Optimised::plain(recipes[index].clone()), &self.layout, 0)
            };
            let programs = missing.iter().map(compile).collect::<Result<Vec<_>>>()?;
            let compute = Buffer::dense(
                kind,
                programs.iter().map(Program::compute_bytes).max().unwrap_or(0),
            )?;
            let results = Buffer::dense(
                kind,
                missing.iter().map(|&index| footprint(&recipes[index], kind)).sum(),
            )?;
            folded.buffers.retain(|buffer| buffer.strong_count() > 0);
            folded.buffers.push(Arc::downgrade(&results));
            folded
                .results
                .values_mut()
                .for_each(|alike| alike.retain(|(_, buffer, _)| buffer.strong_count() > 0));

            let mut offset = 0;
            for (index, mut program) in missing.into_iter().zip(programs) {
                let recipe = &recipes[index];
                // A recipe has no state, and no recipes.
                program.bind(self, &[], &compute, &compute)?;
                program.run(executor, &[], 0, None)?.copy_to(0, &results, offset)?;
                weights_of(recipe).for_each(|weight| self.release(weight));
                let alike = folded.results.entry(weights_of(recipe).next()).or_default();
                alike.push((recipe.clone(), Arc::downgrade(&results), offset));
                places[index] = Some((results.clone(), offset));
                offset += footprint(recipe, kind);
            }
        }
        folded.latest = places.into_iter().flatten().collect();
        Ok(folded.latest.clone())
    }

    fn lock_folded(&self) -> MutexGuard<'_, Folded> {
        self.folded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
