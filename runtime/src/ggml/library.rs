//! Backends that are built apart, and loaded as libraries. Each brings its own copy of ggml's base,
//! with its own version, log and perhaps heap.

use super::{Device, device::registry, string};
use crate::{Error, Result};
use ggshape_sys::*;
use libloading::Library;
use std::{
    ffi::{CString, c_char, c_void},
    mem,
    path::Path,
    ptr,
    sync::{PoisonError, RwLock},
};

type Version = unsafe extern "C" fn() -> *const c_char;
type SetLog = unsafe extern "C" fn(ggml_log_callback, *mut c_void);
pub(super) type FreeBuffer = unsafe extern "C" fn(ggml_backend_buffer_t);

/// For the address of each backend that came from a library.
static FREE_BUFFER: RwLock<Vec<(usize, FreeBuffer)>> = RwLock::new(Vec::new());

impl Device {
    /// Adds the devices of a ggml backend library, such as `libggml-cuda.so`. This runs the
    /// library's code, so trust it as you would a program.
    ///
    /// No folder is searched, and a library from another version of ggml is refused. If a backend of
    /// the same name is there already, this changes nothing.
    pub fn load_backend(path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let path = path.canonicalize().map_err(Error::io(path))?;
        let _lock = registry()?;
        // SAFETY: the caller vouches for the library, and the registry is locked.
        unsafe { load(&path) }
            .map_err(|cause| Error::Device(format!("cannot load {}: {cause}", path.display())))
    }

    /// The name of the backend that it belongs to, such as `Vulkan`.
    pub(crate) fn backend_name(self) -> String {
        // SAFETY: the device and its backend are alive, and the name is a C string.
        unsafe { string(ggml_backend_reg_name(ggml_backend_dev_backend_reg(self.raw()))) }
    }

    /// What frees this device's buffers, if a library allocates them.
    pub(super) fn library_free(self) -> Option<FreeBuffer> {
        // SAFETY: the device is alive.
        let backend = unsafe { ggml_backend_dev_backend_reg(self.raw()) }.addr();
        let known = FREE_BUFFER.read().unwrap_or_else(PoisonError::into_inner);
        known.iter().find(|&&(address, _)| address == backend).map(|&(_, free)| free)
    }
}

/// # Safety
/// The library's code is sound, and the registry is locked.
unsafe fn load(path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let c_path = CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the caller's promise. These are ggml's signatures, and the library outlives them.
    unsafe {
        let library = Library::new(path)?;
        library.get::<*const c_void>(b"ggml_backend_init").map_err(|_| "it is no ggml backend")?;
        let theirs = string(library.get::<Version>(b"ggml_version")?());
        let ours = string(ggml_version());
        if theirs != ours {
            return Err(format!("it is built from ggml {theirs}, not {ours}").into());
        }
        let free = *library.get::<FreeBuffer>(b"ggml_backend_buffer_free")?;
        let (mut log, mut log_data) = (None, ptr::null_mut());
        ggml_log_get(&mut log, &mut log_data);
        library.get::<SetLog>(b"ggml_log_set")?(log, log_data);
        // Even a backend that fails to start may leave threads behind.
        mem::forget(library);

        let backend = ggml_backend_load(c_path.as_ptr());
        if backend.is_null() {
            return Err("it does not start; is its driver installed?".into());
        }
        if ggml_backend_reg_by_name(ggml_backend_reg_name(backend)) != backend {
            // Its devices would have the same names as those of the earlier one.
            ggml_backend_unload(backend);
            return Ok(());
        }
        FREE_BUFFER.write().unwrap_or_else(PoisonError::into_inner).push((backend.addr(), free));
    }
    Ok(())
}
