//! Computes a context's tensors on a device.

use super::{
    Context, Tensor,
    context::{HeaderPool, status},
    custom::{Alarm, IS_IN_KERNEL},
    pool::Lease,
};
use crate::{Error, Result, options::Target};
use ggshape_sys::*;
use std::{
    ptr::{self, NonNull},
    sync::Arc,
};

/// A finished context as a ggml graph.
pub(crate) struct Schedule {
    pub context: Context,
    /// The CPU kernels' working memory: a tensor like any other, so that it is measured.
    pub scratch: Option<Tensor>,
    graph: *mut ggml_cgraph,
    cpu_plan: Option<ggml_cplan>,
    _graph_memory: HeaderPool,
}

// SAFETY: the graph and the plan point only into memory that the schedule owns.
unsafe impl Send for Schedule {}

impl Schedule {
    pub fn new(mut context: Context, target: &Target) -> Self {
        let capacity = context.tensors().len().max(1);
        // SAFETY: the pool has room for the graph, and the graph for every tensor. Sources come
        // before their users, so ggml never recurses.
        let (graph, memory) = unsafe {
            let memory = HeaderPool::new(ggml_graph_overhead_custom(capacity, false));
            let graph = ggml_new_graph_custom(memory.0, capacity, false);
            context
                .tensors()
                .for_each(|tensor| ggml_build_forward_expand(graph, context.raw(tensor)));
            (graph, memory)
        };
        // SAFETY: planning only reads headers.
        let plan = || unsafe { ggml_graph_plan(graph, target.threads as i32, ptr::null_mut()) };
        let cpu_plan = target.device.is_cpu().then(plan);
        let scratch = (cpu_plan.filter(|plan| plan.work_size > 0))
            .map(|plan| context.leaf(GGML_TYPE_I8, [plan.work_size, 1, 1, 1]));
        Self { context, scratch, graph, cpu_plan, _graph_memory: memory }
    }
}

/// One session's hold on its device.
pub(crate) struct Executor {
    target: Target,
    /// Started on first use. The CPU needs none.
    backend: Option<NonNull<ggml_backend>>,
}

// SAFETY: a backend may move between threads, and `&mut self` keeps it to one at a time.
unsafe impl Send for Executor {}

impl Executor {
    pub fn new(target: Target) -> Self {
        Self { target, backend: None }
    }

    /// Computes a schedule whose tensors are all bound, and whose indices are in range.
    pub fn compute(&mut self, schedule: &mut Schedule) -> Result<()> {
        let Some(mut plan) = schedule.cpu_plan else {
            // SAFETY: the backend is this executor's, and supports every op of the graph.
            return status(unsafe { ggml_backend_graph_compute(self.backend()?, schedule.graph) });
        };
        if IS_IN_KERNEL.get() {
            // It would wait for ever for the threads that are running it.
            return Err(Error::Device("a custom op cannot run a model".into()));
        }
        plan.abort_callback = Some(Alarm::should_stop);
        plan.abort_callback_data = Arc::as_ptr(&schedule.context.alarm).cast_mut().cast();
        let pool = Lease::take(self.target.threads, self.target.cores);
        plan.threadpool = pool.raw();
        if let Some(scratch) = schedule.scratch {
            plan.work_data = schedule.context.header(scratch).data.cast();
        }
        // SAFETY: the plan is this graph's, with its scratch and a pool that nothing else uses.
        let outcome = unsafe { ggml_graph_compute(schedule.graph, &mut plan) };
        schedule.context.alarm.take().map_or_else(|| status(outcome), Err)
    }

    fn backend(&mut self) -> Result<ggml_backend_t> {
        let device = self.target.device;
        // SAFETY: the device is alive, and failure is a null pointer.
        let start = || NonNull::new(unsafe { ggml_backend_dev_init(device.raw(), ptr::null()) });
        self.backend = self.backend.or_else(start);
        let failed = || Error::Device(format!("{device:?} does not start"));
        self.backend.map(NonNull::as_ptr).ok_or_else(failed)
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        if let Some(backend) = self.backend {
            // SAFETY: the backend is this executor's, and is idle.
            unsafe { ggml_backend_free(backend.as_ptr()) };
        }
    }
}
