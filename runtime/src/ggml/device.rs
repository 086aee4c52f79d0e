use super::string;
use crate::{Error, Result};
use ggshape_sys::*;
use libloading::Library;
use std::{
    ffi::{CString, c_char, c_void},
    fmt,
    path::Path,
    ptr::{self, NonNull},
    sync::{Mutex, MutexGuard, PoisonError},
};

/// Something that computes: the CPU, or a device of a loaded backend.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(NonNull<ggml_backend_device>);

// SAFETY: a device lives as long as the process, and its methods only read it.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

/// Starts ggml and locks its list of devices, which has no lock of its own.
fn registry() -> Result<MutexGuard<'static, ()>> {
    static LOCK: Mutex<()> = Mutex::new(());
    ggshape_sys::init().map_err(|missing| {
        Error::Device(format!(
            "this build needs a CPU with {missing}, which this one lacks; \
             build with RUSTFLAGS=\"-C target-cpu=x86-64\" to run on any x86-64 CPU"
        ))
    })?;
    Ok(LOCK.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Device {
    /// The local CPU.
    pub fn cpu() -> Result<Self> {
        Self::named("CPU")
    }

    /// Every device that is known now.
    pub fn all() -> Result<Vec<Self>> {
        let _lock = registry()?;
        // SAFETY: the registry is locked, and each index is below its count.
        let devices = unsafe { (0..ggml_backend_dev_count()).map(|i| ggml_backend_dev_get(i)) };
        Ok(devices.filter_map(NonNull::new).map(Self).collect())
    }

    /// The device of this name, in any case, such as `cpu` or `cuda0`.
    pub fn named(name: &str) -> Result<Self> {
        let all = Self::all()?;
        let found = all.iter().find(|device| device.name().eq_ignore_ascii_case(name));
        let unknown =
            || Error::Device(format!("there is no device `{name}`; the devices are {all:?}"));
        found.copied().ok_or_else(unknown)
    }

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

    /// Its name in ggml.
    pub fn name(self) -> String {
        // SAFETY: the device is alive, and its name is a C string.
        unsafe { string(ggml_backend_dev_name(self.raw())) }
    }

    /// Whether it is the local CPU.
    pub fn is_cpu(self) -> bool {
        // SAFETY: the device is alive.
        unsafe { ggml_backend_dev_type(self.raw()) == GGML_BACKEND_DEVICE_TYPE_CPU }
    }

    /// All of its memory, in bytes.
    pub fn memory_total(self) -> usize {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the device is alive, and both pointers are writable.
        unsafe { ggml_backend_dev_memory(self.raw(), &mut free, &mut total) };
        total
    }

    pub(super) fn raw(self) -> ggml_backend_dev_t {
        self.0.as_ptr()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}
