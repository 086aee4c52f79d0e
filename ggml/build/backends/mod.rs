//! Builds the backends whose features are on with ggml's own CMake files, and links them statically.

mod linking;
mod table;

use crate::symbols::{self, PREFIX};
use anyhow::{Context, Result, anyhow, bail};
use std::{
    env,
    fs::{self, File},
    panic::{self, AssertUnwindSafe},
    path::{self, Path, PathBuf},
};
use table::{BACKENDS, Backend};

const EXTRA_ARGUMENTS: &str = "GGSHAPE_CMAKE_ARGS";
const BUILD_FOLDER: &str = "GGSHAPE_CMAKE_DIR";

/// Also writes `entries.rs`, the list of the functions that start them.
pub fn build(ggml: &Path, out_dir: &Path) -> Result<()> {
    let mut entries = String::new();
    for backend in enabled()? {
        println!("cargo::rerun-if-changed=backend");
        let dir = setting(BUILD_FOLDER).map_or_else(|| out_dir.into(), PathBuf::from);
        let dir = path::absolute(dir)?.join(backend.name);
        compile(backend, ggml, &dir)?;
        let entry = format!("{PREFIX}{}", backend.entry);
        entries += &format!(
            "{{ unsafe extern \"C\" {{ fn {entry}() -> ggml_backend_reg_t; }} {entry} }},"
        );
    }
    Ok(fs::write(out_dir.join("entries.rs"), format!("&[{entries}]"))?)
}

fn enabled() -> Result<Vec<&'static Backend>> {
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    let is_on = |backend: &&Backend| features.split(',').any(|feature| feature == backend.name);
    let enabled: Vec<_> = BACKENDS.iter().filter(is_on).collect();
    for (index, later) in enabled.iter().enumerate() {
        if let Some(earlier) = enabled[..index].iter().find(|other| other.entry == later.entry) {
            bail!(
                "the features `{}` and `{}` define the same symbols; load one of them as a library",
                earlier.name,
                later.name
            );
        }
    }
    Ok(enabled)
}

fn compile(backend: &Backend, ggml: &Path, dir: &Path) -> Result<()> {
    let Backend { name, entry, settings, needs } = backend;
    fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
    // Several Cargo builds can share the folder.
    let lock = File::create(dir.join("lock"))?;
    lock.lock()?;

    // A newer header would recompile everything.
    let (header, renames) = (dir.join("ggshape-symbols.h"), symbols::header(ggml)?);
    if !fs::read_to_string(&header).is_ok_and(|old| old == renames) {
        fs::write(&header, renames)?;
    }
    let build_dir = dir.join("build");
    linking::ask_cmake(&build_dir)?;

    let mut cmake = cmake::Config::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("backend"));
    cmake
        .out_dir(dir)
        .profile("Release")
        .build_target(&format!("ggml-{name}"))
        .define("GGML", ggml)
        .define("BACKEND", name)
        .define("ENTRY", format!("{PREFIX}{entry}"))
        .define("SYMBOLS", header)
        .define(format!("GGML_{}", name.to_uppercase()), "ON");
    for (variable, value) in *settings {
        cmake.define(variable, value);
    }
    let arguments = shlex::split(&setting(EXTRA_ARGUMENTS).unwrap_or_default());
    for argument in arguments.with_context(|| format!("{EXTRA_ARGUMENTS} has an open quote"))? {
        cmake.configure_arg(argument);
    }
    // The `cmake` crate fails by panicking.
    panic::catch_unwind(AssertUnwindSafe(|| cmake.build())).map_err(|_| {
        anyhow!("cannot build the `{name}` backend. It needs CMake 3.19 or later, and {needs}")
    })?;
    linking::tell_cargo(&build_dir)
}

fn setting(variable: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={variable}");
    env::var(variable).ok().filter(|value| !value.is_empty())
}
