//! Prefixes ggml's symbols, so that a binary can hold another copy of ggml beside this one.
//!
//! The preprocessor does the renaming, because no tool that rewrites objects is on every platform.

use anyhow::Result;
use std::{collections::BTreeSet, fs, path::Path};
use walkdir::WalkDir;

pub const PREFIX: &str = "ggshape_";

/// How each name starts that can end up in a symbol. C++ symbols hold the names of types too.
const STEMS: &[&str] = &[
    "ggml_",
    "quantize_",
    "dequantize_",
    "iq2xs_",
    "iq3xs_",
    "llamafile_",
    "tiled_",
    "cmp_",
    "dl_",
    "rpc_",
    "socket_t",
];
const NAMESPACE: &str = "ggml";

/// A header that renames every such name in the parts of ggml that are compiled.
pub fn header(ggml: &Path) -> Result<String> {
    let shallow = ["include", "src"].map(|dir| WalkDir::new(ggml.join(dir)).max_depth(1));
    let deep = ["src/ggml-cpu", "src/ggml-rpc"].map(|dir| WalkDir::new(ggml.join(dir)));
    let mut names = BTreeSet::from([NAMESPACE.to_owned()]);
    for entry in shallow.into_iter().chain(deep).flatten() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|end| ["c", "cpp", "h"].iter().any(|code| end == *code)) {
            let source = fs::read_to_string(path)?;
            let words = source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let words: BTreeSet<&str> = words.filter(|word| !word.is_empty()).collect();
            let is_ggmls = |word: &&str| STEMS.iter().any(|stem| word.starts_with(stem));
            names.extend(words.into_iter().filter(is_ggmls).map(String::from));
        }
    }
    Ok(names.iter().map(|name| format!("#define {name} {PREFIX}{name}\n")).collect())
}
