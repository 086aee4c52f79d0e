//! Backends that are built apart, and loaded as libraries.

use super::{Device, device::registry, string};
use crate::{Error, Result};
use ggshape_sys::*;
use libloading::Library;
use std::{
    ffi::{CString, c_char, c_void},
    path::Path,
    ptr::{self, NonNull},
};

impl Device {
    /// Adds the devices of a ggml backend library, such as `libggml-cuda.so`. This runs the
    /// library's code, so trust it as you would a program.
    pub fn load_backend(path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let path = path.canonicalize().map_err(Error::io(path))?;
        let _lock = registry()?;
        let load = || -> Result<(), Box<dyn std::error::Error>> {
            type Version = unsafe extern "C" fn() -> *const c_char;
            type SetLog = unsafe extern "C" fn(ggml_log_callback, *mut c_void);
            let c_path = CString::new(path.as_os_str().as_encoded_bytes())?;
            // SAFETY: the caller vouches for the library, these are ggml's signatures, and the
            // registry is locked.
            unsafe {
                // The library brings its own copy of ggml's base, with its own version and log.
                let library = Library::new(&path)?;
                let theirs = string(library.get::<Version>(b"ggml_version")?());
                let ours = string(ggml_version());
                if theirs != ours {
                    return Err(format!("it is built from ggml {theirs}, not {ours}").into());
                }
                let (mut log, mut log_data) = (None, ptr::null_mut());
                ggml_log_get(&mut log, &mut log_data);
                library.get::<SetLog>(b"ggml_log_set")?(log, log_data);
                NonNull::new(ggml_backend_load(c_path.as_ptr())).ok_or("it is no ggml backend")?;
            }
            Ok(())
        };
        load().map_err(|cause| Error::Device(format!("cannot load {}: {cause}", path.display())))
    }
}
