use super::{Device, library::FreeBuffer, string};
use crate::{Error, Result, checkpoint::Bytes};
use ggshape_sys::*;
use memmap2::MmapMut;
use std::{
    mem,
    ptr::NonNull,
    sync::{Arc, OnceLock},
};

/// A kind of memory on a device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BufferType {
    pub(super) raw: ggml_backend_buffer_type_t,
    device: Device,
}

// SAFETY: a buffer type lives as long as the process and never changes.
unsafe impl Send for BufferType {}
// SAFETY: as above.
unsafe impl Sync for BufferType {}

impl BufferType {
    /// The device's ordinary memory.
    pub fn of(device: Device) -> Self {
        // SAFETY: the device is alive.
        Self { raw: unsafe { ggml_backend_dev_buffer_type(device.raw()) }, device }
    }

    /// Memory of the CPU's that the device copies to and from at full speed.
    pub fn pinned(device: Device) -> Option<Self> {
        // SAFETY: the device is alive.
        let raw = unsafe { ggml_backend_dev_host_buffer_type(device.raw()) };
        (!raw.is_null()).then_some(Self { raw, device })
    }

    /// Whether the device can compute in this memory.
    pub fn suits(self, device: Device) -> bool {
        // SAFETY: both are alive.
        unsafe { ggml_backend_dev_supports_buft(device.raw(), self.raw) }
    }

    /// The most bytes that a buffer should have.
    pub fn largest(self) -> usize {
        // SAFETY: the buffer type is alive.
        unsafe { ggml_backend_buft_get_max_size(self.raw) }
    }

    /// Memory whose weights ggml reorders for its faster CPU kernels.
    pub fn repacking(device: Device) -> Option<Self> {
        // SAFETY: the name stands for a function of this type, which gives a list that ends in null.
        unsafe {
            let list: ggml_backend_dev_get_extra_bufts_t =
                mem::transmute(device.extension(c"ggml_backend_dev_get_extra_bufts"));
            let list = NonNull::new(list?(device.raw()))?;
            (0..)
                .map(|index| list.add(index).read())
                .take_while(|raw| !raw.is_null())
                .find(|&raw| string(ggml_backend_buft_name(raw)) == "CPU_REPACK")
                .map(|raw| Self { raw, device })
        }
    }

    /// The room that `bytes` take when tensors are laid end to end.
    pub fn padded(self, bytes: usize) -> usize {
        const CACHE_LINE: usize = 64;
        // SAFETY: the buffer type is alive.
        let alignment = unsafe { ggml_backend_buft_get_alignment(self.raw) };
        bytes.next_multiple_of(alignment.max(CACHE_LINE))
    }
}

/// Memory that tensors are bound to.
pub(crate) struct Buffer {
    pub(super) raw: NonNull<ggml_backend_buffer>,
    /// How far the first usable byte is from the base that ggml was given.
    pub(super) skew: usize,
    len: usize,
    /// That of the library that allocated it, if one did.
    free: Option<FreeBuffer>,
    _backing: Option<Arc<dyn Send + Sync>>,
}

// SAFETY: a buffer's description never changes once it is made. Who may write its contents is
// settled where they are written.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Allocates zeros. On the CPU, pages cost nothing until they are touched.
    pub fn zeroed(kind: BufferType, bytes: usize) -> Result<Arc<Self>> {
        Self::allocate(kind, bytes, false)
    }

    /// Allocates zeros that will be used with no gaps, in huge pages where the system has them.
    pub fn dense(kind: BufferType, bytes: usize) -> Result<Arc<Self>> {
        Self::allocate(kind, bytes, true)
    }

    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    fn allocate(kind: BufferType, bytes: usize, huge_pages: bool) -> Result<Arc<Self>> {
        let refused = || Error::OutOfMemory { bytes, device: kind.device.name() };
        if kind.device.is_cpu() && kind == BufferType::of(kind.device) {
            let mut pages = MmapMut::map_anon(bytes).map_err(|_| refused())?;
            #[cfg(target_os = "linux")]
            if huge_pages {
                let _ = pages.advise(memmap2::Advice::HugePage);
            }
            return Ok(Self::around(pages.as_mut_ptr(), bytes, Arc::new(pages)));
        }
        // SAFETY: the buffer type is alive, and failure is a null pointer.
        let raw = NonNull::new(unsafe { ggml_backend_buft_alloc_buffer(kind.raw, bytes) });
        let raw = raw.ok_or_else(|| kind.device.check().err().unwrap_or_else(refused))?;
        // SAFETY: the buffer is new, so nothing else uses it.
        unsafe { ggml_backend_buffer_clear(raw.as_ptr(), 0) };
        let free = kind.device.library_free();
        Ok(Arc::new(Self { raw, skew: 0, len: bytes, free, _backing: None }))
    }

    /// A file's bytes, for weights that are used in place. No op writes to a weight.
    pub fn lent(file: &Arc<Bytes>) -> Arc<Self> {
        Self::around(file.as_ptr().cast_mut(), file.len(), file.clone())
    }

    /// A token buffer of the repacking type, for asking about weights that are not loaded.
    pub fn repacking_probe(device: Device) -> Option<&'static Self> {
        static PROBE: OnceLock<Option<Arc<Buffer>>> = OnceLock::new();
        let make = || Self::zeroed(BufferType::repacking(device)?, 1).ok();
        device.is_cpu().then(|| PROBE.get_or_init(make).as_deref())?
    }

    fn around(start: *mut u8, len: usize, backing: Arc<dyn Send + Sync>) -> Arc<Self> {
        // ggml insists on an aligned base, but only reads where tensors are.
        let skew = start.addr() % 32;
        // SAFETY: the base is aligned, and `backing` keeps the memory alive.
        let raw = unsafe {
            ggml_backend_cpu_buffer_from_ptr(start.wrapping_sub(skew).cast(), len + skew)
        };
        let raw = NonNull::new(raw).expect("ggml only wraps the pointer");
        Arc::new(Self { raw, skew, len, free: None, _backing: Some(backing) })
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: each context that has a tensor here holds an `Arc` to the buffer, so none is left.
        unsafe { free_buffer_with(self.free, self.raw.as_ptr()) };
    }
}
