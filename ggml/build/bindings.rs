//! Generates the bindings that `src/bindings.rs` is a copy of.

use crate::symbols::PREFIX;
use anyhow::Result;
use bindgen::callbacks::{ItemInfo, ParseCallbacks};
use std::{fs, path::Path};

const HEADERS: [&str; 5] = ["ggml.h", "ggml-alloc.h", "ggml-backend.h", "ggml-cpu.h", "ggml-rpc.h"];
/// What a backend is written against: its tables of functions, and the fields of a graph.
const BACKEND_HEADERS: [&str; 2] = ["ggml-backend-impl.h", "ggml-impl.h"];

#[derive(Debug)]
struct Prefixed;

impl ParseCallbacks for Prefixed {
    fn generated_link_name_override(&self, item: ItemInfo) -> Option<String> {
        Some(format!("{PREFIX}{}", item.name))
    }
}

pub fn generate(ggml: &Path, out_dir: &Path) -> Result<()> {
    let include = ggml.join("include");
    let bindings = bindgen::builder()
        .headers(HEADERS.map(|header| include.join(header).display().to_string()))
        .headers(BACKEND_HEADERS.map(|header| ggml.join("src").join(header).display().to_string()))
        .clang_arg(format!("-I{}", include.display()))
        .allowlist_item("(ggml|GGML|RPC_PROTO)_.*")
        // `FILE` differs between platforms, and one set of bindings serves them all.
        .blocklist_function("ggml_fopen")
        .blocklist_type("FILE|_IO_.*|__off.*")
        .prepend_enum_name(false)
        .generate_comments(false)
        .layout_tests(false)
        .merge_extern_blocks(true)
        .use_core()
        .parse_callbacks(Box::new(Prefixed))
        .generate()?;
    // This mark would stop the compiler from adding the underscore that macOS puts before a symbol.
    fs::write(out_dir.join("bindings.rs"), bindings.to_string().replace(r"\u{1}", ""))?;
    Ok(())
}
