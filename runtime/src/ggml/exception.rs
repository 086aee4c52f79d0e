//! A backend's C++ exceptions, as errors.

use super::{Device, string};
use crate::{Error, Result};
use ggshape_sys::*;

impl Device {
    /// Has the backend set the device up. Vulkan does that in whichever call comes first, and may throw.
    pub(crate) fn open(self) -> Result<()> {
        // SAFETY: the device is alive.
        unsafe { ggml_backend_dev_buffer_type(self.raw()) };
        self.check_exceptions()
    }

    /// Fails for good once the device has thrown: its backend may have stopped anywhere.
    pub(crate) fn check_exceptions(self) -> Result<()> {
        // SAFETY: the result is null, or a C string that is never freed.
        unsafe {
            let message = exception_of(self.raw());
            if message.is_null() {
                return Ok(());
            }
            Err(Error::Device(format!("{self:?} has failed: {}", string(message))))
        }
    }
}
