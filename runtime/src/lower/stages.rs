//! What each step of a program costs, for the profiler and for choosing the threads.

use super::Lowering;
use crate::{NodeId, Op, Pass, profile::Stage, sites::Site};

/// Work that a profile reports.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub flops: u64,
    /// Read and written, each once.
    pub bytes: u64,
}

impl Lowering<'_> {
    /// A node's own cost, and what each position that is already in the context adds to it.
    fn costs(&self, id: NodeId) -> [Cost; 2] {
        let node = self.graph.node(id);
        let bytes_of =
            |id: NodeId| (self.graph.node(id).shape.elements() * size_of::<f32>()) as u64;
        let mut own = Cost { flops: self.graph.flops(id), bytes: bytes_of(id) };
        match node.op {
            _ if node.inputs.is_empty() => return Default::default(),
            Op::Reshape(_) => return Default::default(),
            Op::Narrow { .. } => own.bytes *= 2,
            _ => own.bytes += node.inputs.into_iter().map(bytes_of).sum::<u64>(),
        }
        match node.op {
            Op::Project(weight) => {
                let weight = self.layout.weights.placement(weight);
                own.bytes += weight.kind.row_bytes(weight.shape.elements()) as u64;
            }
            Op::Attend(..) => {
                let keys = node.shape[0] as u64;
                return [
                    own,
                    Cost { flops: own.flops / keys, bytes: 2 * bytes_of(node.inputs[1]) / keys },
                ];
            }
            _ => {}
        }
        [own, Cost::default()]
    }

    /// Says that the tensors since the last stage are this node's.
    pub(super) fn end_stage(&mut self, id: NodeId) {
        if self.layout.profiler.is_some() {
            self.push_stage(self.graph.node(id).op.name(), id, self.costs(id));
        }
    }

    /// The same, for work on the node's operand.
    pub(super) fn end_preparation(&mut self, name: &'static str, id: NodeId) {
        let bytes =
            self.graph.node(self.graph.node(id).inputs[0]).shape.elements() * size_of::<f32>();
        if self.layout.profiler.is_some() {
            self.push_stage(name, id, [Cost { flops: 0, bytes: bytes as u64 }, Cost::default()]);
        }
    }

    fn push_stage(&mut self, op: &'static str, id: NodeId, [cost, per_position]: [Cost; 2]) {
        let (start, end) =
            (self.ports.stages.last().map_or(0, |stage| stage.end), self.ggml.tensors().len());
        if self.ggml.tensors().skip(start).any(|tensor| self.ggml.is_computed(tensor)) {
            let module = self.graph.node(id).origin.module.clone();
            self.ports.stages.push(Stage { end, op, module, cost, per_position });
        }
    }

    /// Threads wait for each other after every step, and pass their results between cores.
    pub(super) fn threads_for(&self, order: &[NodeId]) -> usize {
        const LEAST_NANOSECONDS_A_STEP: u64 = 1500;
        let target = &self.layout.target;
        if !target.runs(Pass::OneThread) {
            return target.threads;
        }
        let on_cpu = self.ggml.tensors().filter(|&tensor| self.ggml.site_of(tensor) == Site::HOST);
        let steps = on_cpu.filter(|&tensor| self.ggml.is_computed(tensor)).count() as u64;
        let depth = self.graph.positions.map_or(0, |(_, advance)| advance.capacity as u64);
        let mut nanoseconds = 0u64;
        for &id in order.iter().filter(|id| self.node_sites[id.0] == Site::HOST) {
            let [own, per_position] =
                self.costs(id).map(|cost| (cost.flops / 100).max(cost.bytes / 50));
            nanoseconds =
                nanoseconds.saturating_add(own).saturating_add(depth.saturating_mul(per_position));
            if nanoseconds > steps * LEAST_NANOSECONDS_A_STEP
                || matches!(self.graph.node(id).op, Op::Custom(_))
            {
                return target.threads;
            }
        }
        1
    }
}
