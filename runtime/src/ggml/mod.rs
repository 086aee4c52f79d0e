//! The fence around ggml: each of its handles is one owning type, and every call to it is here.

mod buffer;
mod context;
mod custom;
mod device;
mod exception;
mod executor;
mod library;
mod ops;
mod pool;
mod schedule;
mod weight_type;

pub(crate) use buffer::{Buffer, BufferType};
pub(crate) use context::{Context, Extent, MAX_SOURCES, Tensor};
pub(crate) use custom::{Kernel, Operands, Shared, Worker};
pub(crate) use device::registry;
pub use device::{Device, DeviceKind};
pub(crate) use executor::Executor;
pub(crate) use schedule::Schedule;
pub use weight_type::WeightType;

use std::ffi::{CStr, c_char};

/// # Safety
/// `text` points to a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
