//! Finds ggml's source and compiles it, optimised in every profile.

mod backends;
#[cfg(feature = "bindgen")]
mod bindings;
mod compile;
mod instructions;
mod source;
mod symbols;

use std::{env, path::PathBuf};

fn main() -> anyhow::Result<()> {
    println!("cargo::rerun-if-changed=build");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let ggml = source::locate(&out_dir)?;
    println!("cargo::rustc-env=GGML_SOURCE_DIR={}", ggml.display());
    // First, so that a missing SDK fails at once.
    backends::build(&ggml, &out_dir)?;
    compile::compile(&ggml, &out_dir)?;
    #[cfg(feature = "bindgen")]
    bindings::generate(&ggml, &out_dir)?;
    Ok(())
}
