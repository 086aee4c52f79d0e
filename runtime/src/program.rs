//! A graph that is ready to compute.

use crate::{
    Canceller, Element, Error, Fallback, Graph, Profiler, Result, Shape, Weights,
    arena::{self, Arena, Life},
    blueprint::Layout,
    ggml::{Buffer, Context, Executor, Schedule},
    lower::{self, Port, Ports},
    passes::Optimised,
    sites::Site,
    weights::Place,
};
use bytemuck::Pod;
use std::sync::Arc;

/// One input of a call.
#[derive(Debug, Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct Input<'a> {
    pub shape: Shape,
    pub data: Data<'a>,
}

/// Host values, in row-major order.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub enum Data<'a> {
    F32(&'a [f32]),
    Index(&'a [u32]),
}

impl Default for Data<'_> {
    fn default() -> Self {
        Self::F32(&[])
    }
}

/// The results of a call, still in the session's memory.
pub struct Outputs<'a> {
    context: &'a Context,
    ports: &'a [Port],
}

impl Outputs<'_> {
    /// The shape of output `index`.
    pub fn shape(&self, index: usize) -> Shape {
        self.ports[index].shape
    }

    /// Copies output `index` into `values`, which are `f32` or `u32`, one for each element.
    pub fn read<T: Pod>(&self, index: usize, values: &mut [T]) {
        self.context.read(self.ports[index].tensor, bytemuck::cast_slice_mut(values));
    }

    pub(crate) fn copy_to(&self, index: usize, buffer: &Arc<Buffer>, offset: usize) -> Result<()> {
        self.context.copy_to(self.ports[index].tensor, buffer, offset)
    }
}

pub(crate) struct Program {
    pub recipes: Vec<Graph>,
    profiler: Option<Profiler>,
    schedule: Schedule,
    ports: Ports,
    arena: Arena,
    /// Room to write the call's positions in, so that a call allocates nothing.
    positions: Vec<u32>,
}

impl Program {
    /// Compiles and measures a graph for a call that starts at `position`. It allocates nothing
    /// on the device.
    pub fn compile(graph: Graph, layout: &Layout, position: usize) -> Result<Self> {
        if !Arc::ptr_eq(&graph.manifest, &layout.manifest) {
            return Err(Error::Input("the graph was built for another model".into()));
        }
        graph.check_caches_keep_pace()?;
        Self::of(Optimised::new(graph, &layout.target, &layout.sites)?, layout, position)
    }

    pub fn of(graph: Optimised, layout: &Layout, position: usize) -> Result<Self> {
        let (context, ports) = lower::lower(&graph, layout, position)?;
        // Whatever follows the last stage takes no work, so it joins that one.
        let mut ends: Vec<usize> = ports.stages.iter().map(|stage| stage.end).collect();
        ends.pop();
        ends.push(ports.commit);
        let schedule = Schedule::new(context, &layout.target, ports.threads, &ends);
        let context = &schedule.context;

        let mut lives = vec![Life::default(); context.tensors().len()];
        let inputs = ports.inputs.iter().map(|port| port.tensor);
        let positions = ports.positions.iter().map(|positions| positions.tensor);
        let constants = ports.constants.iter().map(|(tensor, _)| *tensor);
        for tensor in inputs.chain(positions).chain(constants).chain(schedule.scratch) {
            lives[tensor.0].from_start = true;
        }
        for tensor in ports.outputs.iter().map(|port| port.tensor).chain(schedule.scratch) {
            lives[context.owner(tensor).0].to_end = true;
        }
        let kept = ports.weights.iter().chain(&ports.folded).map(|&(tensor, _)| tensor);
        for tensor in kept.chain(ports.state.iter().map(|&(tensor, _)| tensor)) {
            lives[tensor.0].external = true;
        }
        let arena = arena::plan(&schedule, &lives, &layout.sites);

        let positions = vec![0; ports.positions.as_ref().map_or(0, |p| p.advance.count)];
        Ok(Self {
            recipes: graph.recipes,
            profiler: layout.profiler.clone(),
            schedule,
            ports,
            arena,
            positions,
        })
    }

    pub fn compute_bytes(&self, site: Site) -> usize {
        self.arena.bytes[site.0]
    }

    pub fn fallbacks(&self) -> &[Fallback] {
        &self.ports.fallbacks
    }

    /// How many positions a call takes up.
    pub fn advance(&self) -> usize {
        self.positions.len()
    }

    /// Whether this program is the one for these inputs at this position.
    pub fn serves(&self, inputs: &[Input], position: usize) -> bool {
        let shapes = self.ports.inputs.iter().map(|port| port.shape);
        shapes.eq(inputs.iter().map(|input| input.shape))
            && self.ports.positions.as_ref().is_none_or(|positions| positions.serves(position))
    }

    pub fn bind(
        &mut self,
        weights: &Weights,
        folded: &[Place],
        state: &[Arc<Buffer>],
        compute: &[Arc<Buffer>],
    ) -> Result<()> {
        let context = &mut self.schedule.context;
        for (tensors, places) in
            [(&self.ports.weights, &weights.places[..]), (&self.ports.folded, folded)]
        {
            for &(tensor, index) in tensors {
                context.bind(tensor, &places[index].0, places[index].1)?;
            }
        }
        for (slots, buffers) in [(&self.ports.state, state), (&self.arena.slots, compute)] {
            for &(tensor, slot) in slots {
                context.bind(tensor, &buffers[slot.buffer], slot.offset)?;
            }
        }
        context.bind_views()
    }

    /// Checks everything before it computes anything, so a refused call leaves the state as it was.
    pub fn run(
        &mut self,
        executor: &mut Executor,
        inputs: &[Input],
        position: usize,
        canceller: Option<&Canceller>,
    ) -> Result<Outputs<'_>> {
        let (context, ports) = (&mut self.schedule.context, &self.ports);
        for (index, (port, input)) in ports.inputs.iter().zip(inputs).enumerate() {
            context.write(port.tensor, 0, checked_bytes(index, port, input.data)?);
        }
        if let Some(positions) = &ports.positions {
            positions.advance.check_room(position)?;
            self.positions.iter_mut().zip(position as u32..).for_each(|(slot, at)| *slot = at);
            context.write(positions.tensor, 0, bytemuck::cast_slice(&self.positions));
        }
        // The programs of a session share one buffer.
        for (tensor, constant) in &ports.constants {
            context.write(*tensor, 0, bytemuck::cast_slice(&constant.words));
        }
        let mut times = self.profiler.as_ref().map(|_| Vec::with_capacity(ports.stages.len()));
        executor.compute(&mut self.schedule, canceller, times.as_mut())?;
        if let Some((profiler, times)) = self.profiler.as_ref().zip(times) {
            profiler.record(&ports.stages, position, &times);
        }
        Ok(Outputs { context: &self.schedule.context, ports: &ports.outputs })
    }
}

fn checked_bytes<'a>(input: usize, port: &Port, data: Data<'a>) -> Result<&'a [u8]> {
    let count = port.shape.elements();
    match (port.element, data) {
        (Element::F32, Data::F32(values)) if values.len() == count => {
            Ok(bytemuck::cast_slice(values))
        }
        (Element::Index { bound }, Data::Index(values)) if values.len() == count => {
            match values.iter().position(|&value| value as usize >= bound) {
                Some(at) => Err(Error::IndexOutOfRange { input, at, value: values[at], bound }),
                None => Ok(bytemuck::cast_slice(values)),
            }
        }
        _ => {
            Err(Error::Input(format!("input {input} must be {count} values of {:?}", port.element)))
        }
    }
}
