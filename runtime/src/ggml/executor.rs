//! Computes a context's tensors on a device.

use super::{
    Context, Tensor,
    context::{HeaderPool, status},
    custom::{Alarm, IS_IN_KERNEL},
    pool::Lease,
};
use crate::{Canceller, Error, Result, options::Target};
use ggshape_sys::*;
use std::{
    ffi::c_void,
    ops::Range,
    ptr::{self, NonNull},
    time::Instant,
};

/// Some of a context's tensors as a ggml graph.
struct Piece {
    graph: *mut ggml_cgraph,
    _memory: HeaderPool,
}

impl Piece {
    /// ggml fuses ops only in a graph that it has `explored`, which has to start at the first tensor.
    fn new(context: &Context, tensors: Range<usize>, is_explored: bool) -> Self {
        let capacity = tensors.len().max(1);
        // SAFETY: the pool has room for the graph, and the graph for every tensor. Sources come
        // before their users, so ggml never recurses.
        unsafe {
            let memory = HeaderPool::new(ggml_graph_overhead_custom(capacity, false));
            let graph = ggml_new_graph_custom(memory.0, capacity, false);
            for tensor in tensors.map(Tensor) {
                if is_explored {
                    ggml_build_forward_expand(graph, context.raw(tensor));
                } else if context.is_computed(tensor) {
                    (*context.raw(tensor)).flags |= GGML_TENSOR_FLAG_COMPUTE as i32;
                    ggml_graph_add_node(graph, context.raw(tensor));
                }
            }
            Self { graph, _memory: memory }
        }
    }
}

/// A finished context, in pieces that run one after another.
pub(crate) struct Schedule {
    pub context: Context,
    /// The CPU kernels' working memory: a tensor like any other, so that it is measured.
    pub scratch: Option<Tensor>,
    pieces: Vec<Piece>,
    /// The writes to state. Nothing stops them, so they happen all or not at all.
    commit: Option<Piece>,
    cpu_plan: Option<ggml_cplan>,
}

// SAFETY: the graphs and the plan point only into memory that the schedule owns.
unsafe impl Send for Schedule {}

impl Schedule {
    /// `ends` has the tensor after each piece. Any that follow are the writes to state.
    pub fn new(mut context: Context, target: &Target, threads: usize, ends: &[usize]) -> Self {
        let (starts, is_explored) =
            ([&0].into_iter().chain(ends), ends.len() == 1 && target.level.is_none());
        let pieces: Vec<_> = starts
            .zip(ends)
            .map(|(&start, &end)| Piece::new(&context, start..end, is_explored))
            .collect();
        let rest = ends.last().copied().unwrap_or(0)..context.tensors().len();
        let commit = (!rest.is_empty()).then(|| Piece::new(&context, rest, false));

        // SAFETY: planning only reads headers.
        let plan = |piece: &Piece| unsafe {
            ggml_graph_plan(piece.graph, threads as i32, ptr::null_mut())
        };
        let plans = pieces.iter().chain(&commit).filter(|_| target.device.is_cpu()).map(plan);
        let cpu_plan = plans.reduce(|a, b| ggml_cplan {
            work_size: a.work_size.max(b.work_size),
            n_threads: a.n_threads.max(b.n_threads),
            ..a
        });
        let scratch = (cpu_plan.filter(|plan| plan.work_size > 0))
            .map(|plan| context.leaf(GGML_TYPE_I8, [plan.work_size, 1, 1, 1]));
        Self { context, scratch, pieces, commit, cpu_plan }
    }
}

/// The reasons to stop between two nodes.
struct Brakes<'a> {
    alarm: &'a Alarm,
    canceller: Option<&'a Canceller>,
}

impl Brakes<'_> {
    /// ggml's abort callback.
    ///
    /// # Safety
    /// `brakes` points to a `Brakes`.
    unsafe extern "C" fn are_on(brakes: *mut c_void) -> bool {
        // SAFETY: the caller's promise.
        let Self { alarm, canceller } = unsafe { &*brakes.cast::<Self>() };
        alarm.is_raised() || canceller.is_some_and(Canceller::is_pending)
    }

    fn check(&self) -> Result<()> {
        match self.alarm.take() {
            Some(failure) => Err(failure),
            None if self.canceller.is_some_and(Canceller::take) => Err(Error::Cancelled),
            None => Ok(()),
        }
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

    /// Computes a schedule whose tensors are all bound, and whose indices are in range. With `times`,
    /// it adds when each piece began and ended.
    pub fn compute(
        &mut self,
        schedule: &mut Schedule,
        canceller: Option<&Canceller>,
        mut times: Option<&mut Vec<[Instant; 2]>>,
    ) -> Result<()> {
        let (brakes, mut plan) =
            (Brakes { alarm: &schedule.context.alarm, canceller }, schedule.cpu_plan);
        let mut _lease = None;
        if let Some(plan) = &mut plan {
            if IS_IN_KERNEL.get() {
                // It would wait for ever for the threads that are running it.
                return Err(Error::Device("a custom op cannot run a model".into()));
            }
            plan.threadpool =
                _lease.insert(Lease::take(plan.n_threads as usize, self.target.cores)).raw();
            plan.abort_callback_data = (&raw const brakes).cast_mut().cast();
            if let Some(scratch) = schedule.scratch {
                plan.work_data = schedule.context.header(scratch).data.cast();
            }
        }
        let mut run = |piece: &Piece, abort_callback: ggml_abort_callback| {
            // SAFETY: the plan covers every piece, with its scratch and a pool that nothing else uses.
            // The backend is this executor's, and supports every op.
            status(unsafe {
                match plan {
                    Some(plan) => {
                        ggml_graph_compute(piece.graph, &mut ggml_cplan { abort_callback, ..plan })
                    }
                    None => ggml_backend_graph_compute(self.backend()?, piece.graph),
                }
            })
        };
        brakes.check()?;
        for piece in &schedule.pieces {
            let start = times.is_some().then(Instant::now);
            let outcome = run(piece, Some(Brakes::are_on));
            times
                .iter_mut()
                .zip(start)
                .for_each(|(times, start)| times.push([start, Instant::now()]));
            brakes.check().and(outcome)?;
        }
        schedule.commit.iter().try_for_each(|piece| run(piece, None))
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
