//! One caller's state, compute buffer and compiled graphs.

use crate::{
    Canceller, Error, Graph, Input, Memory, Outputs, Result, StateDecl, Weights,
    ggml::{Buffer, Executor},
    program::Program,
};
use std::{any::TypeId, sync::Arc};

/// Programs share the session's buffers, so each costs only its tensors' headers.
const MAX_PROGRAMS: usize = 16;

/// Identifies the function that a graph is built by. With the inputs' shapes, it must decide the
/// graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Entry {
    pub address: usize,
    pub signature: TypeId,
}

/// Runs a model's graphs, one call at a time.
pub struct Session {
    executor: Executor,
    canceller: Canceller,
    /// In order of use. The last is the selected one.
    programs: Vec<(Entry, Program)>,
    state: Option<Vec<Arc<Buffer>>>,
    /// For each site.
    compute: Vec<Option<Arc<Buffer>>>,
    position: usize,
    graphs_built: usize,
    weights: Arc<Weights>,
}

impl Session {
    /// A session that has allocated nothing yet.
    pub fn new(weights: Arc<Weights>) -> Self {
        Self {
            executor: Executor::new(weights.layout.clone()),
            canceller: Canceller::default(),
            programs: Vec::new(),
            state: None,
            compute: vec![None; weights.layout.sites.all().len()],
            position: 0,
            graphs_built: 0,
            weights,
        }
    }

    /// Allocates now all that this graph can need.
    pub fn reserve(&mut self, graph: Graph) -> Result<()> {
        self.prepare(&mut self.weights.layout.largest(graph)?)
    }

    /// Selects the compiled graph that serves this call, if there is one.
    pub fn select(&mut self, entry: Entry, inputs: &[Input]) -> bool {
        let serves = |(key, program): &(Entry, Program)| {
            *key == entry && program.serves(inputs, self.position)
        };
        let found = self.programs.iter().rposition(serves);
        found.map(|index| self.programs[index..].rotate_left(1)).is_some()
    }

    /// Compiles a graph for the next call, and selects it.
    pub fn compile(&mut self, entry: Entry, graph: Graph) -> Result<()> {
        // An over-long input is refused before memory is found for it.
        graph.positions.map_or(Ok(()), |(_, advance)| advance.check_room(self.position))?;
        let mut program = Program::compile(graph, &self.weights.layout, self.position)?;
        self.prepare(&mut program)?;
        if self.programs.len() == MAX_PROGRAMS {
            self.programs.remove(0);
        }
        self.programs.push((entry, program));
        self.graphs_built += 1;
        Ok(())
    }

    /// Computes the selected graph.
    pub fn run(&mut self, inputs: &[Input]) -> Result<Outputs<'_>> {
        let position = self.position;
        let Some((_, program)) =
            self.programs.last_mut().filter(|(_, program)| program.serves(inputs, position))
        else {
            return Err(Error::Input("no graph is selected for these inputs".into()));
        };
        let advance = program.advance();
        let outputs = program.run(&mut self.executor, inputs, position, Some(&self.canceller));
        match (&outputs, &self.state) {
            (Ok(_), _) => self.position += advance,
            // The call stopped, perhaps after some caches had taken the call's keys.
            (Err(Error::Op { .. } | Error::Device(_) | Error::Cancelled), Some(state)) => {
                self.weights.layout.state.clear(state, position..position + advance, false);
            }
            (Err(_), _) => {}
        }
        outputs
    }

    /// What stops this session's calls.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// How many positions of the context are used.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Returns the state to how it started.
    pub fn reset(&mut self) {
        self.forget_from(0);
    }

    /// Forgets the positions from `position` on.
    pub fn rewind(&mut self, position: usize) -> Result<()> {
        let is_tensor = |state: &StateDecl| matches!(state, StateDecl::Tensor(_));
        if self.weights.layout.manifest.states.iter().any(is_tensor) {
            return Err(Error::Input(
                "a `State` keeps no history, so this model can only be reset".into(),
            ));
        } else if position > self.position {
            return Err(Error::Input(format!(
                "cannot rewind from position {} to {position}",
                self.position
            )));
        }
        self.forget_from(position);
        Ok(())
    }

    /// The sizes of the buffers that are allocated now.
    pub fn memory(&self) -> Memory {
        Memory {
            weights: self.weights.bytes(),
            state: self.state.iter().flatten().map(|buffer| buffer.len()).sum(),
            compute: self.compute.iter().flatten().map(|buffer| buffer.len()).sum(),
        }
    }

    /// How many calls have had to build a graph.
    pub fn graphs_built(&self) -> usize {
        self.graphs_built
    }

    /// Gives a program its memory.
    fn prepare(&mut self, program: &mut Program) -> Result<()> {
        let layout = &self.weights.layout;
        layout.check_budget(Some(program))?;
        let folded =
            self.weights.fold(&std::mem::take(&mut program.recipes), &mut self.executor)?;
        let state = self.state.take().map_or_else(|| layout.state.allocate(), Ok)?;
        let state = self.state.insert(state);

        let mut compute = Vec::new();
        for (site, held) in layout.sites.all().zip(&mut self.compute) {
            let bytes = program.compute_bytes(site);
            let buffer = match held.take().filter(|buffer| buffer.len() >= bytes) {
                Some(buffer) => buffer,
                None => {
                    // They point into the old buffer, and would keep it alive beside the new one.
                    self.programs.clear();
                    Buffer::dense(layout.sites.compute_buffer_type(site), bytes)?
                }
            };
            compute.push(held.insert(buffer).clone());
        }
        let outcome = program.bind(&self.weights, &folded, state, &compute);
        layout.sites.check().and(outcome)
    }

    fn forget_from(&mut self, position: usize) {
        if let Some(buffers) = &self.state {
            self.weights.layout.state.clear(buffers, position..self.position, true);
        }
        self.position = position;
    }
}
