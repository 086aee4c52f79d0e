//! Writes each case with its fix in place of its mistake.

mod case;

use case::{Case, FIX, cases};
use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cases");
    // A case and its fix are compiled in different folders, so they name weight files by variables.
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for (variable, file) in [
        ("LENET", "examples/digits/lenet.safetensors"),
        ("LLAMA", "tests/fixtures/text/llama3/model.safetensors"),
    ] {
        println!("cargo::rustc-env={variable}={}", root.join(file).display());
    }
    let modules = cases().into_iter().map(|Case { path, mut lines, mistake }| {
        lines[mistake] = lines.remove(mistake + 1).replacen(FIX, "", 1);
        format!("mod {} {{\n{}\n}}\n", path.file_stem().unwrap().display(), lines.join("\n"))
    });
    let out_dir = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&out_dir).join("corrected.rs"), modules.collect::<String>())
}
