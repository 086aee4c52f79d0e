//! Generates the bindings that `src/bindings.rs` is a copy of.

use anyhow::Result;
use std::path::Path;

const HEADERS: [&str; 5] = ["ggml.h", "ggml-alloc.h", "ggml-backend.h", "ggml-cpu.h", "ggml-rpc.h"];

pub fn generate(ggml: &Path, out_dir: &Path) -> Result<()> {
    let include = ggml.join("include");
    bindgen::builder()
        .headers(HEADERS.map(|header| include.join(header).display().to_string()))
        .allowlist_item("(ggml|GGML)_.*")
        // `FILE` differs between platforms, and one set of bindings serves them all.
        .blocklist_function("ggml_fopen")
        .blocklist_type("FILE|_IO_.*|__off.*")
        .prepend_enum_name(false)
        .generate_comments(false)
        .layout_tests(false)
        .merge_extern_blocks(true)
        .use_core()
        .generate()?
        .write_to_file(out_dir.join("bindings.rs"))?;
    Ok(())
}
