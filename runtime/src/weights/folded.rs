//! The results of recipes, which a model's sessions share.

use super::Weights;
use crate::{
    Graph, Op, Result, WeightId,
    ggml::{Buffer, Executor},
    passes::Optimised,
    program::Program,
    shelves::{Shelves, Slot},
    sites::{Site, Sites},
};
use std::{
    collections::HashMap,
    sync::{Arc, MutexGuard, PoisonError, Weak},
};

/// A buffer, and an offset in it.
pub(crate) type Place = (Arc<Buffer>, usize);

struct Known {
    recipe: Graph,
    buffer: Weak<Buffer>,
    offset: usize,
}

/// A result lives while a program uses it, so this does not grow with the kinds of call.
#[derive(Default)]
pub(super) struct Folded {
    /// By the first weight of the recipe.
    results: HashMap<Option<WeightId>, Vec<Known>>,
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

fn memory_of(recipe: &Graph, sites: &Sites) -> Site {
    sites.memory(sites.of(&recipe.node(recipe.outputs[0]).origin.module))
}

/// Lays out the results of recipes.
pub(crate) fn shelve<'a>(
    recipes: impl Iterator<Item = &'a Graph>,
    sites: &Sites,
) -> (Shelves, Vec<Slot>) {
    let mut shelves = Shelves::default();
    let slots = recipes.map(|recipe| {
        let (memory, values) =
            (memory_of(recipe, sites), recipe.node(recipe.outputs[0]).shape.elements());
        let kind = sites.buffer_type(memory);
        shelves.add(memory, kind, kind.padded(values * size_of::<f32>()))
    });
    let slots = slots.collect();
    (shelves, slots)
}

impl Folded {
    fn find(&self, recipe: &Graph, sites: &Sites) -> Option<Place> {
        fn steps(graph: &Graph) -> impl Iterator<Item = impl PartialEq> {
            graph.nodes.iter().map(|node| (&node.op, node.inputs))
        }
        let alike = self.results.get(&weights_of(recipe).next())?;
        let mut same = alike.iter().filter(|known| {
            steps(&known.recipe).eq(steps(recipe))
                && memory_of(&known.recipe, sites) == memory_of(recipe, sites)
        });
        same.find_map(|known| Some((known.buffer.upgrade()?, known.offset)))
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
        let (mut folded, sites) = (self.lock_folded(), &self.layout.sites);
        let mut places: Vec<_> = recipes.iter().map(|recipe| folded.find(recipe, sites)).collect();
        let missing: Vec<usize> =
            (0..recipes.len()).filter(|&index| places[index].is_none()).collect();
        if !missing.is_empty() {
            let compile = |&index: &usize| {
                Program::of(Optimised::plain(recipes[index].clone()), &self.layout, 0)
            };
            let programs = missing.iter().map(compile).collect::<Result<Vec<_>>>()?;
            let compute = sites.all().map(|site| {
                let bytes = programs.iter().map(|program| program.compute_bytes(site)).max();
                Buffer::dense(sites.buffer_type(site), bytes.unwrap_or(0))
            });
            let compute = compute.collect::<Result<Vec<_>>>()?;
            let (shelves, slots) = shelve(missing.iter().map(|&index| &recipes[index]), sites);
            let results = shelves.allocate(Buffer::dense)?;
            folded.buffers.retain(|buffer| buffer.strong_count() > 0);
            folded.buffers.extend(results.iter().map(Arc::downgrade));
            for alike in folded.results.values_mut() {
                alike.retain(|known| known.buffer.strong_count() > 0);
            }

            for ((index, mut program), Slot { buffer, offset }) in
                missing.into_iter().zip(programs).zip(slots)
            {
                let (recipe, buffer) = (&recipes[index], &results[buffer]);
                // A recipe has no state, and no recipes.
                program.bind(self, &[], &[], &compute)?;
                program.run(executor, &[], 0, None)?.copy_to(0, buffer, offset)?;
                weights_of(recipe).for_each(|weight| self.release(weight));
                let alike = folded.results.entry(weights_of(recipe).next()).or_default();
                alike.push(Known {
                    recipe: recipe.clone(),
                    buffer: Arc::downgrade(buffer),
                    offset,
                });
                places[index] = Some((buffer.clone(), offset));
            }
        }
        folded.latest = places.into_iter().flatten().collect();
        Ok(folded.latest.clone())
    }

    fn lock_folded(&self) -> MutexGuard<'_, Folded> {
        self.folded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
