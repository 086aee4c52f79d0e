//! Owns ggml's tensor headers, and moves data in and out of their memory.

use super::{
    Buffer, BufferType, Device,
    custom::{Alarm, CustomOp},
    string,
};
use crate::{Error, Result, sites::Site};
use ggshape_sys::*;
use std::{ops::Range, ptr, sync::Arc};
use tinyvec::ArrayVec;

/// The most that a custom op can have.
pub(crate) const MAX_SOURCES: usize = GGML_MAX_SRC as usize - 1;

/// Sizes in ggml's order: the innermost axis first.
pub(crate) type Extent = [usize; 4];

/// A tensor's place in its [`Context`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Tensor(pub usize);

struct Header {
    raw: *mut ggml_tensor,
    sources: ArrayVec<[Tensor; MAX_SOURCES]>,
    /// The tensor whose memory this one is: itself, unless it is a view.
    owner: Tensor,
    site: Site,
}

/// Tensors in the order that they were made, which is the order that they are computed in.
#[derive(Default)]
pub(crate) struct Context {
    /// Where the tensors that are made from now on are computed.
    pub site: Site,
    pools: Vec<HeaderPool>,
    headers: Vec<Header>,
    buffers: Vec<Arc<Buffer>>,
    pub(super) custom_ops: Vec<(Tensor, Arc<CustomOp>)>,
    pub(super) alarm: Arc<Alarm>,
}

// SAFETY: the headers belong to this context alone, and ggml ties none of it to a thread.
unsafe impl Send for Context {}

/// A `ggml_context` that holds headers and no data.
pub(super) struct HeaderPool(pub *mut ggml_context);

impl HeaderPool {
    pub fn new(mem_size: usize) -> Self {
        // SAFETY: with no buffer given, ggml allocates its own.
        Self(unsafe {
            ggml_init(ggml_init_params { mem_size, mem_buffer: ptr::null_mut(), no_alloc: true })
        })
    }
}

impl Drop for HeaderPool {
    fn drop(&mut self) {
        // SAFETY: the pool is freed once, with whatever points into it.
        unsafe { ggml_free(self.0) };
    }
}

impl Context {
    /// Adds the one tensor that `make` creates from `sources`.
    pub(super) fn add_tensor(
        &mut self,
        sources: &[Tensor],
        make: impl FnOnce(*mut ggml_context, &[*mut ggml_tensor]) -> *mut ggml_tensor,
    ) -> Tensor {
        // A ggml pool cannot grow, so a full one is followed by another.
        const HEADERS_PER_POOL: usize = 128;
        let id = Tensor(self.headers.len());
        if id.0.is_multiple_of(HEADERS_PER_POOL) {
            // SAFETY: this takes no arguments.
            self.pools.push(HeaderPool::new(HEADERS_PER_POOL * unsafe { ggml_tensor_overhead() }));
        }
        let mut pointers = [ptr::null_mut(); MAX_SOURCES];
        pointers.iter_mut().zip(sources).for_each(|(pointer, &source)| *pointer = self.raw(source));
        let raw = make(self.pools[id.0 / HEADERS_PER_POOL].0, &pointers[..sources.len()]);
        // SAFETY: ggml has just made this header.
        let viewed = unsafe { (*raw).view_src };
        let mut owners = sources.iter().map(|&source| self.owner(source));
        let owner = owners.find(|&owner| self.raw(owner) == viewed).unwrap_or(id);
        let sources = sources.iter().copied().collect();
        self.headers.push(Header { raw, sources, owner, site: self.site });
        id
    }

    pub(super) fn raw(&self, tensor: Tensor) -> *mut ggml_tensor {
        self.headers[tensor.0].raw
    }

    pub(super) fn header(&self, tensor: Tensor) -> &ggml_tensor {
        // SAFETY: the header lives in this context, and changes only through `&mut self`.
        unsafe { &*self.raw(tensor) }
    }

    pub fn tensors(&self) -> impl ExactSizeIterator<Item = Tensor> + use<> {
        (0..self.headers.len()).map(Tensor)
    }

    pub fn sources(&self, tensor: Tensor) -> &[Tensor] {
        &self.headers[tensor.0].sources
    }

    pub fn owner(&self, tensor: Tensor) -> Tensor {
        self.headers[tensor.0].owner
    }

    pub fn site_of(&self, tensor: Tensor) -> Site {
        self.headers[tensor.0].site
    }

    /// A leaf that is filled from a dense tensor in other memory.
    pub fn transfer(&mut self, source: Tensor) -> Tensor {
        // SAFETY: the source is alive, and the context has room for one header.
        self.add_tensor(&[source], |context, sources| unsafe {
            let copy = ggml_dup_tensor(context, sources[0]);
            // ggml wants the same strides even for axes of 1.
            (*copy).nb = (*sources[0]).nb;
            copy
        })
    }

    pub fn transferred_from(&self, tensor: Tensor) -> Option<Tensor> {
        self.sources(tensor).first().copied().filter(|_| self.is_leaf(tensor))
    }

    /// Fills a tensor that [`Self::transfer`] made.
    pub(super) fn run_transfer(&self, copy: Tensor) {
        let [source, copy] = [self.sources(copy)[0], copy].map(|tensor| self.bound(tensor, 0));
        // SAFETY: both are bound, and have one layout.
        unsafe { ggml_backend_tensor_copy(source, copy) };
    }

    pub(super) fn is_leaf(&self, tensor: Tensor) -> bool {
        self.header(tensor).op == GGML_OP_NONE
    }

    pub fn extent(&self, tensor: Tensor) -> Extent {
        self.header(tensor).ne.map(|size| size as usize)
    }

    pub fn bytes(&self, tensor: Tensor) -> usize {
        // SAFETY: the header is alive.
        unsafe { ggml_nbytes(self.raw(tensor)) }
    }

    /// The room that a tensor takes in a buffer of this type.
    pub fn footprint(&self, tensor: Tensor, kind: BufferType) -> usize {
        // SAFETY: both are alive.
        kind.padded(unsafe { ggml_backend_buft_get_alloc_size(kind.raw, self.raw(tensor)) })
    }

    /// Whether it takes any work, as a leaf or a view does not.
    pub fn is_computed(&self, tensor: Tensor) -> bool {
        !matches!(
            self.header(tensor).op,
            GGML_OP_NONE | GGML_OP_RESHAPE | GGML_OP_VIEW | GGML_OP_PERMUTE
        )
    }

    /// Whether the op's result may overwrite its first source.
    pub fn works_in_place(&self, tensor: Tensor) -> bool {
        matches!(
            self.header(tensor).op,
            GGML_OP_ADD
                | GGML_OP_SUB
                | GGML_OP_MUL
                | GGML_OP_DIV
                | GGML_OP_SCALE
                | GGML_OP_UNARY
                | GGML_OP_RMS_NORM
                | GGML_OP_ROPE
                | GGML_OP_SOFT_MAX
        )
    }

    /// Fails if the device cannot compute this tensor's op.
    pub fn check_support(&self, tensor: Tensor, device: Device) -> Result<(), String> {
        // SAFETY: both are alive, and an op's name is a static C string.
        unsafe {
            match ggml_backend_dev_supports_op(device.raw(), self.raw(tensor)) {
                true => Ok(()),
                false => Err(string(ggml_op_desc(self.raw(tensor)))),
            }
        }
    }

    /// Whether the device has the op that `make` adds to an empty context.
    pub fn probe(device: Device, make: impl FnOnce(&mut Self) -> Tensor) -> bool {
        let mut context = Self::default();
        let result = make(&mut context);
        context.check_support(result, device).is_ok()
    }

    /// Keeps ggml from fusing a tensor away.
    pub fn mark_output(&mut self, tensor: Tensor) {
        for tensor in [tensor, self.owner(tensor)] {
            // SAFETY: the header is alive.
            unsafe { ggml_set_output(self.raw(tensor)) };
        }
    }

    /// Makes a weight count as repacked before it is loaded. Says whether ggml can repack it.
    pub fn assume_repacked(&mut self, weight: Tensor, device: Device) -> bool {
        let (Some(probe), raw) = (Buffer::repacking_probe(device), self.raw(weight)) else {
            return false;
        };
        // SAFETY: both are alive, and this buffer type only looks at the header.
        unsafe {
            (*raw).buffer = probe.raw.as_ptr();
            ggml_backend_buffer_init_tensor(probe.raw.as_ptr(), raw);
            !(*raw).extra.is_null()
        }
    }

    /// Gives a tensor its memory. Its views follow with [`Self::bind_views`].
    pub fn bind(&mut self, tensor: Tensor, buffer: &Arc<Buffer>, offset: usize) -> Result<()> {
        assert!(self.owner(tensor) == tensor && offset + self.bytes(tensor) <= buffer.len());
        let raw = self.raw(tensor);
        // SAFETY: both are alive. A worker's answer can have changed since it was measured.
        if offset + unsafe { ggml_backend_buffer_get_alloc_size(buffer.raw.as_ptr(), raw) }
            > buffer.len()
        {
            return Err(Error::Device("a device wants more room than it was measured to".into()));
        }
        if !self.buffers.iter().any(|held| Arc::ptr_eq(held, buffer)) {
            self.buffers.push(buffer.clone());
        }
        // SAFETY: the tensor lies within the buffer, which this context keeps alive.
        status(unsafe {
            let base = ggml_backend_buffer_get_base(buffer.raw.as_ptr());
            (*raw).buffer = ptr::null_mut();
            ggml_backend_tensor_alloc(
                buffer.raw.as_ptr(),
                raw,
                base.wrapping_byte_add(buffer.skew + offset),
            )
        })
    }

    pub fn bind_views(&mut self) -> Result<()> {
        let mut views = self.tensors().filter(|&tensor| self.owner(tensor) != tensor);
        // SAFETY: a view lies within its owner, and ggml checks that the owner is bound.
        views.try_for_each(|view| status(unsafe { ggml_backend_view_init(self.raw(view)) }))
    }

    pub fn write(&mut self, tensor: Tensor, offset: usize, bytes: &[u8]) {
        let raw = self.bound(tensor, offset + bytes.len());
        // SAFETY: the range lies within the bound tensor.
        unsafe { ggml_backend_tensor_set(raw, bytes.as_ptr().cast(), offset, bytes.len()) };
    }

    pub fn read(&self, tensor: Tensor, bytes: &mut [u8]) {
        let raw = self.bound(tensor, bytes.len());
        // SAFETY: the range lies within the bound tensor.
        unsafe { ggml_backend_tensor_get(raw, bytes.as_mut_ptr().cast(), 0, bytes.len()) };
    }

    /// Copies a dense tensor of the CPU's to a place on any device.
    pub fn copy_to(&self, tensor: Tensor, buffer: &Arc<Buffer>, offset: usize) -> Result<()> {
        let mut other = Self::default();
        let copy = other.leaf(self.header(tensor).type_, self.extent(tensor));
        other.bind(copy, buffer, offset)?;
        // SAFETY: both are bound, and have the same size.
        unsafe {
            let values = (*self.bound(tensor, 0)).data;
            ggml_backend_tensor_set(other.raw(copy), values, 0, other.bytes(copy));
        }
        Ok(())
    }

    pub fn zero(&mut self, tensor: Tensor, bytes: Range<usize>) {
        let raw = self.bound(tensor, bytes.end);
        // SAFETY: the range lies within the bound tensor.
        unsafe { ggml_backend_tensor_memset(raw, 0, bytes.start, bytes.len()) };
    }

    fn bound(&self, tensor: Tensor, end: usize) -> *mut ggml_tensor {
        assert!(!self.header(tensor).data.is_null() && end <= self.bytes(tensor));
        self.raw(tensor)
    }
}

pub(super) fn status(status: ggml_status) -> Result<()> {
    if status == GGML_STATUS_SUCCESS {
        return Ok(());
    }
    // SAFETY: every status has a static description.
    Err(Error::Device(unsafe { string(ggml_status_to_string(status)) }))
}
