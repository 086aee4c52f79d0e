//! ggml, built from source, with raw bindings. Call [`init`] before anything else.

#[rustfmt::skip]
#[allow(missing_docs, non_camel_case_types, non_upper_case_globals)]
mod bindings;
mod logging;

pub use bindings::*;
use std::sync::OnceLock;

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
