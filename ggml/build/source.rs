//! Where ggml's source is.

use anyhow::{Context, Result, ensure};
use std::{
    env, fs,
    path::{self, Path, PathBuf},
    process::Command,
};

const OVERRIDE: &str = "GGSHAPE_GGML_DIR";
const CARRIER: &str = "llama-cpp-sys-2";

/// The root of the ggml tree: the user's own, or the one inside the pinned crate.
pub fn locate(out_dir: &Path) -> Result<PathBuf> {
    println!("cargo::rerun-if-env-changed={OVERRIDE}");
    let root = match env::var_os(OVERRIDE) {
        Some(dir) => {
            println!("cargo::rerun-if-changed={}", dir.display());
            path::absolute(dir)?
        }
        None => carrier_dir(out_dir)?.join("llama.cpp/ggml"),
    };
    ensure!(
        root.join("include/ggml.h").is_file(),
        "{} is not a ggml source tree; point {OVERRIDE} at one",
        root.display()
    );
    Ok(root)
}

/// The version that the tree's `CMakeLists.txt` declares.
pub fn version(ggml: &Path) -> Result<String> {
    let cmake = fs::read_to_string(ggml.join("CMakeLists.txt"))?;
    let parts = ["MAJOR", "MINOR", "PATCH"].map(|part| {
        let (_, rest) = cmake.split_once(&format!("set(GGML_VERSION_{part} "))?;
        rest.split(')').next()
    });
    let parts: Option<Vec<&str>> = parts.into_iter().collect();
    Ok(parts.context("ggml declares no version")?.join("."))
}

/// Cargo tells a build script nothing about a dependency that it does not build.
fn carrier_dir(out_dir: &Path) -> Result<PathBuf> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let manifest = fs::read_to_string("Cargo.toml")?;
    let pin = manifest
        .split_once(CARRIER)
        .and_then(|(_, rest)| rest.split('"').nth(1))
        .context("the manifest does not pin ggml's source")?;
    beside_this_crate(pin.trim_start_matches('='))?.map_or_else(|| ask_cargo(pin, out_dir), Ok)
}

/// Where `cargo vendor` puts it. [`ask_cargo`] would miss that, if the build folder is outside the
/// project whose configuration names the vendored crates.
fn beside_this_crate(version: &str) -> Result<Option<PathBuf>> {
    let this = env::current_dir()?;
    let dirs = [CARRIER, &format!("{CARRIER}-{version}")].map(|name| this.with_file_name(name));
    let heading = format!("name = \"{CARRIER}\"\nversion = \"{version}\"");
    let is_pinned = |manifest: String| manifest.contains(&heading);
    Ok(dirs.into_iter().find(|dir| fs::read_to_string(dir.join("Cargo.toml")).is_ok_and(is_pinned)))
}

/// By way of a small manifest with the same dependency.
fn ask_cargo(pin: &str, out_dir: &Path) -> Result<PathBuf> {
    let probe = out_dir.join("probe");
    fs::create_dir_all(&probe)?;
    fs::write(probe.join("lib.rs"), "")?;
    fs::write(
        probe.join("Cargo.toml"),
        format!(
            "[workspace]\n[package]\nname = 'probe'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n\
             [dependencies]\n{CARRIER} = {{ version = '{pin}', default-features = false }}\n"
        ),
    )?;

    let metadata = cargo_metadata(&probe, &["--offline"])
        .or_else(|_| cargo_metadata(&probe, &[]))
        .with_context(|| {
            format!("cannot fetch ggml's source: run `cargo fetch` while online, or set {OVERRIDE}")
        })?;
    let manifest_path = (metadata["packages"].as_array().into_iter().flatten())
        .find(|package| package["name"] == CARRIER)
        .and_then(|package| package["manifest_path"].as_str())
        .with_context(|| format!("cargo did not report {CARRIER}"))?;
    Ok(Path::new(manifest_path).with_file_name(""))
}

fn cargo_metadata(dir: &Path, flags: &[&str]) -> Result<serde_json::Value> {
    let output = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version=1", "--filter-platform"])
        .arg(env::var("HOST")?)
        .args(flags)
        .current_dir(dir)
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}
