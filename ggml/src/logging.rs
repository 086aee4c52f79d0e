//! Sends ggml's messages to the `log` crate, under the target `ggml`.

use crate::*;
use log::Level;
use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_void},
    panic, ptr,
};

pub(crate) fn install() {
    // SAFETY: `init` calls this once, before any other thread can be inside ggml.
    unsafe { ggml_log_set(Some(forward), ptr::null_mut()) };
}

unsafe extern "C" fn forward(level: ggml_log_level, text: *const c_char, _: *mut c_void) {
    thread_local!(static LAST_LEVEL: Cell<Level> = const { Cell::new(Level::Debug) });
    let level = match level {
        GGML_LOG_LEVEL_ERROR => Level::Error,
        GGML_LOG_LEVEL_WARN => Level::Warn,
        GGML_LOG_LEVEL_INFO => Level::Info,
        GGML_LOG_LEVEL_CONT => LAST_LEVEL.get(),
        _ => Level::Debug,
    };
    LAST_LEVEL.set(level);
    // SAFETY: ggml passes a C string that lives until this call returns.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    // A logger's panic must not unwind into C.
    let _ = panic::catch_unwind(|| log::log!(target: "ggml", level, "{}", text.trim_end()));
}
