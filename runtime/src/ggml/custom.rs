//! Runs Rust kernels as nodes of a ggml graph, on ggml's threads.

use super::{Context, Extent, Tensor};
use crate::Error;
use bytemuck::Pod;
use ggshape_sys::*;
use std::{
    any::Any,
    cell::Cell,
    ffi::{c_int, c_void},
    marker::PhantomData,
    mem,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    slice,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

thread_local!(pub(super) static IS_IN_KERNEL: Cell<bool> = const { Cell::new(false) });

/// Code that every thread runs at once, each on its own share of the result.
pub(crate) trait Kernel: Send + Sync + 'static {
    fn run(&self, operands: Operands, worker: Worker);

    /// The error for a panic in it.
    fn failure(&self, problem: String) -> Error {
        Error::Device(format!("a CPU kernel failed: {problem}"))
    }
}

/// One of the threads that are inside a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Worker {
    index: usize,
    count: usize,
}

impl Worker {
    pub fn index(self) -> usize {
        self.index
    }

    pub fn count(self) -> usize {
        self.count
    }

    /// The worker this many places on, round and round.
    pub fn after(self, places: usize) -> Self {
        Self { index: (self.index + places) % self.count, ..self }
    }

    /// This worker's run of `0..jobs`. No two workers' shares overlap.
    pub fn share(self, jobs: usize) -> Range<usize> {
        match self.count {
            1 => 0..jobs,
            count => jobs * self.index / count..jobs * (self.index + 1) / count,
        }
    }
}

/// A node's sources and result, all dense. The result overlaps no source.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a>(&'a ggml_tensor);

impl<'a> Operands<'a> {
    pub fn input<T: Pod>(self, index: usize) -> &'a [T] {
        let Shared { start, len, .. } = self.state(index);
        // SAFETY: a kernel writes only to its result, or to a source that it takes with `state`.
        unsafe { slice::from_raw_parts(start, len) }
    }

    pub fn output<T: Pod>(self) -> Shared<'a, T> {
        Shared::of(self.0)
    }

    /// A source that the kernel writes to.
    pub fn state<T: Pod>(self, index: usize) -> Shared<'a, T> {
        // SAFETY: a source that is set lives as long as its node.
        Shared::of(unsafe { self.0.src[index].as_ref() }.expect("the node has this source"))
    }
}

/// Memory that several workers write to, each in its own places.
#[derive(Clone, Copy)]
pub(crate) struct Shared<'a, T> {
    start: *mut T,
    len: usize,
    memory: PhantomData<&'a mut [T]>,
}

impl<'a, T: Pod> Shared<'a, T> {
    fn of(tensor: &'a ggml_tensor) -> Self {
        let start = tensor.data.cast::<T>();
        assert!(start.is_aligned());
        let len = tensor.nb[3] * tensor.ne[3] as usize / size_of::<T>();
        Self { start, len, memory: PhantomData }
    }

    /// For prefetching.
    #[inline(always)]
    pub fn address(self, offset: usize) -> *const T {
        self.start.wrapping_add(offset)
    }

    /// The start of a range that is in bounds.
    #[inline(always)]
    pub fn pointer(self, offset: usize, len: usize) -> *mut T {
        assert!(offset + len <= self.len);
        self.start.wrapping_add(offset)
    }

    /// # Safety
    /// Nothing else may use these elements while the slice lives.
    #[inline(always)]
    pub unsafe fn part(self, offset: usize, len: usize) -> &'a mut [T] {
        // SAFETY: the range is in bounds, and the caller has it alone.
        unsafe { slice::from_raw_parts_mut(self.pointer(offset, len), len) }
    }
}

pub(super) struct CustomOp {
    kernel: Box<dyn Kernel>,
    alarm: Arc<Alarm>,
}

/// The first panic in any of a graph's kernels.
#[derive(Default)]
pub(super) struct Alarm {
    is_raised: AtomicBool,
    failure: Mutex<Option<Error>>,
}

impl Alarm {
    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::Relaxed)
    }

    pub fn take(&self) -> Option<Error> {
        let was_raised = self.is_raised() && self.is_raised.swap(false, Ordering::Relaxed);
        was_raised.then(|| self.failure.lock().ok()?.take())?
    }
}

impl Context {
    /// Adds a node that `kernel` computes, on the CPU.
    pub fn custom(
        &mut self,
        kernel: impl Kernel,
        sources: &[Tensor],
        kind: ggml_type,
        ne: Extent,
    ) -> Tensor {
        let op = Arc::new(CustomOp { kernel: Box::new(kernel), alarm: self.alarm.clone() });
        let user_data = Arc::as_ptr(&op).cast_mut().cast();
        self.custom_ops.push((Tensor(self.tensors().len()), op));
        let [ne0, ne1, ne2, ne3] = ne.map(|size| size as i64);
        self.add_tensor(sources, |context, sources| {
            let (list, count) = (sources.as_ptr().cast_mut(), sources.len() as c_int);
            // SAFETY: ggml only reads the list, and this context keeps the op alive.
            unsafe {
                ggml_custom_4d(
                    context,
                    kind,
                    ne0,
                    ne1,
                    ne2,
                    ne3,
                    list,
                    count,
                    Some(enter),
                    GGML_N_TASKS_MAX,
                    user_data,
                )
            }
        })
    }
}

impl Context {
    /// Where these tensors' kernels are in the list, if nothing else among them is computed.
    pub(super) fn only_kernels(&self, tensors: Range<usize>) -> Option<Range<usize>> {
        let place = |end| self.custom_ops.partition_point(|(tensor, _)| tensor.0 < end);
        let kernels = place(tensors.start)..place(tensors.end);
        let computed = tensors.map(Tensor).filter(|&tensor| self.is_computed(tensor));
        (computed.count() == kernels.len()).then_some(kernels)
    }

    /// Runs one kernel of that list on this thread.
    ///
    /// # Safety
    /// Its tensors are bound, and nothing else uses its result.
    pub(super) unsafe fn run_kernel(&self, index: usize) {
        let (tensor, op) = &self.custom_ops[index];
        // SAFETY: these are the node and the op that ggml would pass.
        unsafe { enter(self.raw(*tensor), 0, 1, Arc::as_ptr(op).cast_mut().cast()) };
    }
}

unsafe extern "C" fn enter(node: *mut ggml_tensor, index: c_int, count: c_int, op: *mut c_void) {
    // SAFETY: ggml passes back the node and the op that `custom` gave it.
    let (node, op) = unsafe { (&*node, &*op.cast::<CustomOp>()) };
    let worker = Worker { index: index as usize, count: count as usize };
    IS_IN_KERNEL.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| op.kernel.run(Operands(node), worker)));
    IS_IN_KERNEL.set(false);
    if let Err(payload) = outcome.map_err(message)
        && let Ok(mut failure) = op.alarm.failure.lock()
    {
        failure.get_or_insert(op.kernel.failure(format!("it panicked: {payload}")));
        op.alarm.is_raised.store(true, Ordering::Relaxed);
    }
}

fn message(payload: Box<dyn Any + Send>) -> String {
    let other = match payload.downcast::<String>() {
        Ok(text) => return *text,
        Err(other) => other,
    };
    other.downcast::<&str>().map(|text| text.to_string()).unwrap_or_else(|other| {
        // Dropping it could panic again, and that would abort.
        mem::forget(other);
        "with no message".into()
    })
}
