//! Has Cargo link what CMake would link into the loadable library: the backend and its SDK.

use anyhow::{Context, Result};
use serde_json::Value;
use std::{fs, path::Path};

/// CMake's file API, through which it describes each target.
const API: &str = ".cmake/api/v1";

/// To be called before CMake runs.
pub fn ask_cmake(build_dir: &Path) -> Result<()> {
    let queries = build_dir.join(API).join("query");
    fs::create_dir_all(&queries)?;
    Ok(fs::write(queries.join("codemodel-v2"), "")?)
}

pub fn tell_cargo(build_dir: &Path) -> Result<()> {
    let mut arguments = link_arguments(build_dir)?.into_iter();
    while let Some(argument) = arguments.next() {
        if argument == "-framework" {
            link(&format!("framework={}", arguments.next().context("a framework has no name")?));
        } else if let Some(name) = argument.strip_prefix("-l") {
            link(name);
        } else if let Some(dir) = argument.strip_prefix("-L") {
            search(Path::new(dir));
        } else if argument == "-fsycl" {
            println!("cargo::warning=link with RUSTFLAGS=\"-C linker=icpx -C link-arg=-fsycl\"");
        } else if !argument.starts_with('-') {
            link_file(&build_dir.join(argument));
        }
    }
    Ok(())
}

fn link_arguments(build_dir: &Path) -> Result<Vec<String>> {
    let replies = fs::read_dir(build_dir.join(API).join("reply"))?;
    let reply = (replies.flatten())
        .find(|file| file.file_name().to_string_lossy().starts_with("target-loadable-Release-"))
        .context("CMake did not describe the backend")?;
    let target: Value = serde_json::from_slice(&fs::read(reply.path())?)?;
    let fragments = target["link"]["commandFragments"].as_array().into_iter().flatten();
    let fragments = fragments.filter_map(|part| part["fragment"].as_str());
    let split = |text: &str| {
        shlex::split(&if cfg!(windows) { text.replace('\\', "/") } else { text.into() })
    };
    Ok(fragments.filter_map(split).flatten().collect())
}

fn link_file(path: &Path) {
    let parts = [path.file_name(), path.file_stem(), path.extension()];
    let [file, stem, extension] = parts.map(|part| part.unwrap_or_default().to_string_lossy());
    let name = if extension == "lib" { &stem } else { stem.strip_prefix("lib").unwrap_or(&stem) };
    match &*extension {
        "framework" => return link(&format!("framework={stem}")),
        // This crate has its own.
        _ if name == "ggml-base" => return,
        _ if name.starts_with("ggml-") => link(&format!("static={name}")),
        "a" | "so" | "dylib" | "tbd" | "lib" => link(name),
        _ if file.contains(".so.") => link(&format!("dylib:+verbatim={file}")),
        _ => return,
    }
    path.parent().into_iter().for_each(search);
}

fn link(library: &str) {
    println!("cargo::rustc-link-lib={library}");
}

fn search(dir: &Path) {
    println!("cargo::rustc-link-search=native={}", dir.display());
}
