use crate::{
    Checkpoint, Error, Graph, Manifest, Memory, Options, Result, Weights, lower::StateLayout,
    options::Target, program::Program, weights::WeightLayout,
};
use std::sync::Arc;

/// Where everything that a model keeps will go. It is decided from the header alone.
pub(crate) struct Layout {
    pub target: Target,
    pub manifest: Arc<Manifest>,
    pub weights: WeightLayout,
    pub state: StateLayout,
}

impl Layout {
    /// The memory in all, beside a compute buffer of this size.
    pub fn memory(&self, compute: usize) -> Memory {
        Memory { weights: self.weights.bytes(), state: self.state.bytes, compute }
    }

    pub fn check_budget(&self, compute: usize) -> Result<()> {
        let (needed, budget) = (self.memory(compute), self.target.budget);
        if needed.total() > budget { Err(Error::Budget { needed, budget }) } else { Ok(()) }
    }

    /// The most compute memory that a graph takes, which is with its context full.
    pub fn measure(&self, graph: Graph) -> Result<usize> {
        Ok(Program::compile(graph, self, usize::MAX)?.compute_bytes())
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
        Ok(Self { checkpoint, layout: Arc::new(Layout { target, manifest, weights, state }) })
    }

    /// The memory that loading the model and running this graph take.
    pub fn measure(&self, graph: Graph) -> Result<Memory> {
        Ok(self.layout.memory(self.layout.measure(graph)?))
    }

    /// The bytes of one weight's values, in the type that it is converted to.
    pub fn weight_bytes(&self, id: crate::WeightId) -> usize {
        let weight = self.layout.weights.placement(id);
        weight.kind.bytes(&weight.shape).unwrap_or(usize::MAX)
    }

    /// Allocates the weights and reads them in.
    pub fn load(self) -> Result<Arc<Weights>> {
        self.layout.check_budget(0)?;
        Weights::load(&self.checkpoint, self.layout).map(Arc::new)
    }
}
