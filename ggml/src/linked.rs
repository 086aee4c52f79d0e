//! The backends that Cargo features link in.

use crate::{ggml_backend_reg_t, guard};

type Entry = unsafe extern "C" fn() -> ggml_backend_reg_t;

const ENTRIES: &[Entry] = include!(concat!(env!("OUT_DIR"), "/entries.rs"));

/// A backend that does not start, for want of a driver say, adds no devices.
pub(crate) fn register() {
    for &entry in ENTRIES {
        // SAFETY: `init` calls this once, before any other thread can be inside ggml.
        unsafe { guard::start_backend(entry) };
    }
}
