//! ggml, built from source, with raw bindings. Call [`init`] before anything else.

#[rustfmt::skip]
#[allow(dead_code, missing_docs, non_camel_case_types, non_upper_case_globals)]
mod bindings;
mod guard;
mod linked;
mod logging;

pub use bindings::*;
// A name that is listed takes the place of the one from the line above.
pub use guard::{
    exception_of, free_buffer_with, ggml_backend_buffer_clear, ggml_backend_buft_alloc_buffer,
    ggml_backend_dev_buffer_type, ggml_backend_dev_host_buffer_type, ggml_backend_dev_init,
    ggml_backend_dev_memory, ggml_backend_free, ggml_backend_graph_compute, ggml_backend_load,
    ggml_backend_rpc_start_server, ggml_backend_tensor_alloc, ggml_backend_tensor_copy,
    ggml_backend_tensor_get, ggml_backend_tensor_memset, ggml_backend_tensor_set,
    ggml_backend_view_init,
};
use std::sync::OnceLock;

/// The tree that ggml was built from, for tests that compile against its headers.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("GGML_SOURCE_DIR");

/// Checks that this CPU can run the compiled kernels, then starts ggml with its log sent to the
/// `log` crate. Later calls repeat the answer.
///
/// # Errors
/// The name of an instruction set that the build needs and this CPU lacks.
pub fn init() -> Result<(), &'static str> {
    static OUTCOME: OnceLock<Result<(), &'static str>> = OnceLock::new();
    *OUTCOME.get_or_init(|| {
        check_cpu()?;
        logging::install();
        // SAFETY: the CPU has every instruction that the backend was compiled for.
        unsafe { ggml_cpu_init() };
        linked::register();
        Ok(())
    })
}

/// Only what the build assumed needs a check: the Rust code has any other instruction as well.
fn check_cpu() -> Result<(), &'static str> {
    #[cfg(assumes_avx2)]
    for (name, present) in [
        ("AVX2", is_x86_feature_detected!("avx2")),
        ("FMA", is_x86_feature_detected!("fma")),
        ("F16C", is_x86_feature_detected!("f16c")),
        ("BMI2", is_x86_feature_detected!("bmi2")),
    ] {
        if !present {
            return Err(name);
        }
    }
    Ok(())
}
