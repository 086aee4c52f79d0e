//! Computes a schedule on its devices.

use super::{
    Schedule,
    context::status,
    custom::{Alarm, IS_IN_KERNEL},
    pool::Lease,
    schedule::Piece,
};
use crate::{Canceller, Error, Result, blueprint::Layout, sites::Site};
use ggshape_sys::*;
use std::{
    ffi::c_void,
    mem,
    ptr::{self, NonNull},
    sync::Arc,
    time::Instant,
};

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
        unsafe { &*brakes.cast::<Self>() }.are_wanted()
    }

    fn are_wanted(&self) -> bool {
        self.alarm.is_raised() || self.canceller.is_some_and(Canceller::is_pending)
    }

    fn check(&self) -> Result<()> {
        match self.alarm.take() {
            Some(failure) => Err(failure),
            None if self.canceller.is_some_and(Canceller::take) => Err(Error::Cancelled),
            None => Ok(()),
        }
    }
}

/// One session's hold on its devices.
pub(crate) struct Executor {
    layout: Arc<Layout>,
    /// For each site. They start on first use, and the CPU needs none.
    backends: Vec<Option<NonNull<ggml_backend>>>,
}

// SAFETY: a backend may move between threads, and `&mut self` keeps it to one at a time.
unsafe impl Send for Executor {}

impl Executor {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { backends: vec![None; layout.sites.all().len()], layout }
    }

    /// Computes a schedule whose tensors are all bound, and whose indices are in range. With `times`,
    /// it adds when each stage began and ended.
    pub fn compute(
        &mut self,
        schedule: &mut Schedule,
        canceller: Option<&Canceller>,
        mut times: Option<&mut Vec<[Instant; 2]>>,
    ) -> Result<()> {
        let Schedule { context, scratch, stages, commit, cpu_plan } = &*schedule;
        if cpu_plan.is_some() && IS_IN_KERNEL.get() {
            // It would wait for ever for the threads that are running it.
            return Err(Error::Device("a custom op cannot run a model".into()));
        }
        let (brakes, mut lease) = (Brakes { alarm: &context.alarm, canceller }, None);
        let is_timed = times.is_some();
        let mut run = |piece: &Piece, abort_callback: ggml_abort_callback| {
            // Other runners may have the cores while this one waits for a device.
            lease.take_if(|_| piece.site != Site::HOST);
            piece.transfers.iter().for_each(|&copy| context.run_transfer(copy));
            // What a lost device gave is no valid index.
            self.layout.sites.check_so_far()?;
            let Some((graph, _)) = piece.graph else { return Ok(()) };
            let Some(plan) = cpu_plan.filter(|_| piece.site == Site::HOST) else {
                // No read follows a write to state, so nothing else would show that it failed.
                let is_commit = abort_callback.is_none();
                return self.compute_on_device(piece.site, graph, is_timed || is_commit);
            };
            let take = || Lease::take(plan.n_threads as usize, self.layout.target.cores);
            let threadpool = lease.get_or_insert_with(take).raw();
            // For a small model, entering ggml's loop is a tenth of the call.
            if let Some(kernels) = piece.kernels.clone().filter(|_| plan.n_threads == 1) {
                let may_go_on = |_: &usize| !brakes.are_wanted();
                // SAFETY: the schedule is bound, and is this call's alone.
                kernels
                    .take_while(may_go_on)
                    .for_each(|index| unsafe { context.run_kernel(index) });
                return Ok(());
            }
            let mut plan = ggml_cplan {
                threadpool,
                work_data: scratch
                    .map_or(ptr::null_mut(), |scratch| context.header(scratch).data.cast()),
                abort_callback,
                abort_callback_data: (&raw const brakes).cast_mut().cast(),
                ..plan
            };
            // SAFETY: the plan covers every piece, with its scratch and a pool that nothing else uses.
            status(unsafe { ggml_graph_compute(graph, &mut plan) })
        };
        brakes.check()?;
        for stage in stages {
            let start = times.is_some().then(Instant::now);
            for piece in stage {
                let outcome = run(piece, Some(Brakes::are_on));
                brakes.check().and(outcome)?;
            }
            times
                .iter_mut()
                .zip(start)
                .for_each(|(times, start)| times.push([start, Instant::now()]));
        }
        commit.iter().try_for_each(|piece| run(piece, None))
    }

    fn compute_on_device(
        &mut self,
        site: Site,
        graph: *mut ggml_cgraph,
        must_wait: bool,
    ) -> Result<()> {
        let device = self.layout.sites.device(site);
        // A worker takes requests in order, so the read of its results is all the waiting it needs.
        let compute = match device.is_remote() && !must_wait {
            true => ggml_backend_graph_compute_async,
            false => ggml_backend_graph_compute,
        };
        let backend = self.backends[site.0].or_else(|| self.start(site));
        self.backends[site.0] = backend;
        let outcome = backend.map_or_else(
            || Err(Error::Device("it does not start".into())),
            // SAFETY: the backend is this executor's, and supports every op.
            |backend| status(unsafe { compute(backend.as_ptr(), graph) }),
        );
        if must_wait { device.check() } else { device.check_so_far() }?;
        outcome.map_err(|cause| Error::Device(format!("{device:?} failed: {cause}")))
    }

    fn start(&self, site: Site) -> Option<NonNull<ggml_backend>> {
        let device = self.layout.sites.device(site);
        // SAFETY: the device is alive, failure is a null pointer, and the name stands for a function
        // of this type.
        unsafe {
            let backend = NonNull::new(ggml_backend_dev_init(device.raw(), ptr::null()))?;
            let set_threads: ggml_backend_set_n_threads_t =
                mem::transmute(device.extension(c"ggml_backend_set_n_threads"));
            set_threads.inspect(|set| set(backend.as_ptr(), self.layout.target.threads as i32));
            Some(backend)
        }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        for backend in self.backends.iter().flatten() {
            // SAFETY: the backend is this executor's, and is idle.
            unsafe { ggml_backend_free(backend.as_ptr()) };
        }
    }
}
