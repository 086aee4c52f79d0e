use super::string;
use crate::{Error, Result};
use ggshape_sys::*;
use std::{
    ffi::{CStr, c_void},
    fmt,
    ptr::NonNull,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// What sort of thing a [`Device`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The local CPU.
    Cpu,
    /// A GPU with memory of its own.
    Gpu,
    /// A GPU that shares the CPU's memory.
    IntegratedGpu,
    /// A library or chip that takes some of the CPU's ops, such as BLAS.
    Accelerator,
    /// A device of a worker.
    Remote,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "CPU",
            Self::Gpu => "GPU",
            Self::IntegratedGpu => "integrated GPU",
            Self::Accelerator => "accelerator",
            Self::Remote => "remote",
        })
    }
}

/// Something that computes: the CPU, or a device of another backend or of a worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(pub(crate) NonNull<ggml_backend_device>);

// SAFETY: a device lives as long as the process, and its methods only read it.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

/// Starts ggml and locks its list of devices, which has no lock of its own.
pub(crate) fn registry() -> Result<MutexGuard<'static, ()>> {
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

    /// The local GPU with the most free memory or, where there is none, the CPU.
    pub fn best() -> Result<Self> {
        let rank = |device: Self| match device.kind() {
            DeviceKind::Gpu => Some((2, device.memory_free(), device)),
            DeviceKind::IntegratedGpu => Some((1, device.memory_free(), device)),
            DeviceKind::Cpu | DeviceKind::Accelerator | DeviceKind::Remote => None,
        };
        let gpus = Self::all()?.into_iter().rev().filter_map(rank);
        let best = gpus.max_by_key(|&(rank, free, _)| (rank, free));
        best.map_or_else(Self::cpu, |(.., device)| Ok(device))
    }

    /// Its name in ggml.
    pub fn name(self) -> String {
        // SAFETY: the device is alive, and its name is a C string.
        unsafe { string(ggml_backend_dev_name(self.raw())) }
    }

    /// What its maker calls it.
    pub fn description(self) -> String {
        // SAFETY: the device is alive, and its description is a C string.
        unsafe { string(ggml_backend_dev_description(self.raw())) }.trim().into()
    }

    /// What sort of thing it is.
    pub fn kind(self) -> DeviceKind {
        // SAFETY: the device is alive.
        match unsafe { ggml_backend_dev_type(self.raw()) } {
            GGML_BACKEND_DEVICE_TYPE_CPU => DeviceKind::Cpu,
            _ if self.is_remote() => DeviceKind::Remote,
            GGML_BACKEND_DEVICE_TYPE_IGPU => DeviceKind::IntegratedGpu,
            GGML_BACKEND_DEVICE_TYPE_ACCEL => DeviceKind::Accelerator,
            _ => DeviceKind::Gpu,
        }
    }

    /// Whether it is [`Device::cpu`].
    pub fn is_cpu(self) -> bool {
        // SAFETY: the device is alive, and so ggml has started.
        unsafe { ggml_backend_dev_backend_reg(self.raw()) == ggml_backend_cpu_reg() }
    }

    /// The vector instructions that a CPU has, such as `avx2`. Other devices list none.
    pub fn features(self) -> Vec<&'static str> {
        macro_rules! detected {
            ($test:ident: $($name:tt)*) => { [$(($name, std::arch::$test!($name))),*] };
        }
        #[cfg(target_arch = "x86_64")]
        let features = detected!(is_x86_feature_detected: "sse4.2" "avx" "avx2" "fma" "f16c" "avxvnni"
            "avx512f" "avx512bw" "avx512vl" "avx512vnni" "avx512bf16");
        #[cfg(target_arch = "aarch64")]
        let features =
            detected!(is_aarch64_feature_detected: "neon" "dotprod" "fp16" "i8mm" "sve" "sve2");
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let features: [(&str, bool); 0] = [];
        let is_local = self.kind() == DeviceKind::Cpu;
        features.into_iter().filter_map(|(name, has)| (has && is_local).then_some(name)).collect()
    }

    /// All of its memory, in bytes.
    pub fn memory_total(self) -> usize {
        self.memory().1
    }

    /// The bytes of its memory that are free now.
    pub fn memory_free(self) -> usize {
        self.memory().0
    }

    fn memory(self) -> (usize, usize) {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the device is alive, and both pointers are writable.
        unsafe { ggml_backend_dev_memory(self.raw(), &mut free, &mut total) };
        (free, total)
    }

    /// A function that only some backends have, or null.
    pub(super) fn extension(self, name: &CStr) -> *mut c_void {
        // SAFETY: the device is alive, and so is its backend.
        unsafe {
            ggml_backend_reg_get_proc_address(
                ggml_backend_dev_backend_reg(self.raw()),
                name.as_ptr(),
            )
        }
    }

    pub(crate) fn raw(self) -> ggml_backend_dev_t {
        self.0.as_ptr()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}
