use crate::{
    Checkpoint, Error, Graph, Manifest, Memory, Options, Profiler, Result, Weights,
    ggml::BufferType,
    lower::StateLayout,
    options::Target,
    program::Program,
    weights::{WeightLayout, footprint},
};
use std::sync::Arc;

/// Where everything that a model keeps will go. It is decided from the header alone.
pub(crate) struct Layout {
    pub target: Target,
    pub manifest: Arc<Manifest>,
    pub weights: WeightLayout,
    pub state: StateLayout,
    pub profiler: Option<Profiler>,
}

impl Layout {
    /// The memory in all, while this program runs.
    pub fn memory(&self, program: Option<&Program>) -> Memory {
        let kind = BufferType::of(self.target.device);
        let folded = program
            .iter()
            .flat_map(|program| &program.recipes)
            .map(|recipe| footprint(recipe, kind));
        let weights = folded.fold(self.weights.bytes(), usize::saturating_add);
        Memory {
            weights,
            state: self.state.bytes,
            compute: program.map_or(0, Program::compute_bytes),
        }
    }

    pub fn check_budget(&self, program: Option<&Program>) -> Result<()> {
        let (needed, budget) = (self.memory(program), self.target.budget);
        if needed.total() > budget { Err(Error::Budget { needed, budget }) } else { Ok(()) }
    }

    /// A graph as it takes the most memory, which is with its context full.
    pub fn largest(&self, graph: Graph) -> Result<Program> {
        Program::compile(graph, self, usize::MAX)
    }
}

/// A model that is laid out and not yet loaded.
pub struct Blueprint {
    checkpoint: Checkpoint,
    layout: Arc<Layout>,
}

impl Blueprint {
    /// Lays out a manifest's weights and state, reading no tensor.
    pub fn new(checkpoint: Checkpoint, manifest: Arc<Manifest>, options: &Options) -> Result<Self> {
        let target = Target::new(options)?;
        let weights = WeightLayout::new(&checkpoint, &manifest, options, &target)?;
        let state = StateLayout::new(&manifest, &target)?;
        let layout =
            Layout { target, manifest, weights, state, profiler: options.profiler.clone() };
        Ok(Self { checkpoint, layout: Arc::new(layout) })
    }

    /// The memory that loading the model and running this graph take.
    pub fn measure(&self, graph: Graph) -> Result<Memory> {
        Ok(self.layout.memory(Some(&self.layout.largest(graph)?)))
    }

    /// The bytes of one weight's values, in the type that it is converted to.
    pub fn weight_bytes(&self, id: crate::WeightId) -> usize {
        let weight = self.layout.weights.placement(id);
        weight.kind.bytes(&weight.shape).unwrap_or(usize::MAX)
    }

    /// Allocates the weights and reads them in.
    pub fn load(self) -> Result<Arc<Weights>> {
        self.layout.check_budget(None)?;
        Weights::load(&self.checkpoint, self.layout).map(Arc::new)
    }
}
