use crate::{
    Checkpoint, Device, Error, Fallback, Graph, Manifest, Memory, Options, Profiler, Result,
    Weights,
    lower::StateLayout,
    options::Target,
    program::Program,
    sites::{Site, Sites},
    weights::{WeightLayout, shelve},
};
use std::sync::Arc;

/// Where everything that a model keeps will go. It is decided from the header alone.
pub(crate) struct Layout {
    pub target: Target,
    pub sites: Sites,
    pub manifest: Arc<Manifest>,
    pub weights: WeightLayout,
    pub state: StateLayout,
    pub profiler: Option<Profiler>,
    budget: Option<usize>,
    /// The bytes that each site had to offer before anything was loaded.
    room: Vec<usize>,
}

impl Layout {
    /// The memory of each site, while this program runs.
    fn memory(&self, program: Option<&Program>) -> Vec<Memory> {
        let (folded, _) = shelve(program.iter().flat_map(|program| &program.recipes), &self.sites);
        let of_site = |site| Memory {
            weights: self.weights.bytes_in(site).saturating_add(folded.bytes_in(site)),
            state: self.state.shelves.bytes_in(site),
            compute: program.map_or(0, |program| program.compute_bytes(site)),
        };
        self.sites.all().map(of_site).collect()
    }

    pub fn check_budget(&self, program: Option<&Program>) -> Result<()> {
        let memory = self.memory(program);
        if let Some(budget) = self.budget {
            let needed: Memory = memory.into_iter().sum();
            return if needed.total() > budget {
                Err(Error::Budget { needed, budget })
            } else {
                Ok(())
            };
        }
        let Some(site) = self.sites.all().find(|site| memory[site.0].total() > self.room[site.0])
        else {
            return Ok(());
        };
        let (needed, free) = (memory[site.0], self.room[site.0]);
        Err(match site {
            Site::HOST => Error::Budget { needed, budget: free },
            _ => Error::DeviceFull { device: self.sites.device(site).name(), needed, free },
        })
    }

    /// A graph as it takes the most memory, which is with its context full.
    pub fn largest(&self, graph: Graph) -> Result<Program> {
        Program::compile(graph, self, usize::MAX)
    }
}

/// What loading a model and running one graph take.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Measurement {
    /// The CPU comes first.
    pub devices: Vec<(Device, Memory)>,
    pub fallbacks: Vec<Fallback>,
}

/// A model that is laid out and not yet loaded.
pub struct Blueprint {
    checkpoint: Checkpoint,
    layout: Arc<Layout>,
}

impl Blueprint {
    /// Lays out a manifest's weights and state, reading no tensor.
    pub fn new(checkpoint: Checkpoint, manifest: Arc<Manifest>, options: &Options) -> Result<Self> {
        let (sites, target) = (Sites::new(&checkpoint, &manifest, options)?, Target::new(options)?);
        let weights = WeightLayout::new(&checkpoint, &manifest, options, &target, &sites)?;
        let state = StateLayout::new(&manifest, &target, &sites)?;
        let room = |site| match sites.device(site).memory_total() {
            // The device does not say.
            0 => usize::MAX,
            total if site == Site::HOST => total,
            _ => sites.device(site).memory_free(),
        };
        let (room, profiler, budget) =
            (sites.all().map(room).collect(), options.profiler.clone(), options.budget);
        let layout = Layout { target, sites, manifest, weights, state, profiler, budget, room };
        Ok(Self { checkpoint, layout: Arc::new(layout) })
    }

    /// What loading the model and running this graph take.
    pub fn measure(&self, graph: Graph) -> Result<Measurement> {
        let (program, sites) = (self.layout.largest(graph)?, &self.layout.sites);
        let devices = sites.all().map(|site| sites.device(site));
        Ok(Measurement {
            devices: devices.zip(self.layout.memory(Some(&program))).collect(),
            fallbacks: program.fallbacks().to_vec(),
        })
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
