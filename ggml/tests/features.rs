//! The backends' Cargo features.

#[allow(dead_code)]
#[path = "../build/backends/table.rs"]
mod table;

use ggshape_sys::*;
use std::{fs, path::Path};
use table::BACKENDS;

#[test]
fn each_crate_forwards_each_backend_of_the_table() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for (folder, dependency) in [
        ("ggml", None),
        ("runtime", Some("ggshape-sys")),
        ("dsl", Some("ggshape-runtime")),
        ("models", Some("ggshape")),
        ("cli", Some("ggshape")),
    ] {
        let manifest = fs::read_to_string(root.join(folder).join("Cargo.toml")).unwrap();
        for name in BACKENDS.iter().map(|backend| backend.name) {
            let forwarded = dependency.map(|dependency| format!("\"{dependency}/{name}\""));
            let line = format!("{name} = [{}]", forwarded.unwrap_or_default());
            assert!(manifest.lines().any(|known| known == line), "{folder} lacks {line}");
        }
    }
}

/// Most of them cannot be compiled in CI.
#[test]
fn ggml_knows_each_name_in_the_table() {
    let read = |file: &str| fs::read_to_string(Path::new(SOURCE_DIR).join(file)).unwrap();
    let (options, registry) = (read("CMakeLists.txt"), read("src/ggml-backend-reg.cpp"));
    for backend in BACKENDS {
        assert!(registry.contains(&format!("{}()", backend.entry)), "{}", backend.entry);
        assert!(Path::new(SOURCE_DIR).join(format!("src/ggml-{}", backend.name)).is_dir());
        for (variable, _) in backend.settings {
            assert!(variable.starts_with("CMAKE_") || options.contains(variable), "{variable}");
        }
    }
}

#[test]
fn a_feature_adds_its_device() {
    init().unwrap();
    // SAFETY: the name is a C string, and nothing changes the list of devices.
    let device = unsafe { ggml_backend_dev_by_name(c"BLAS".as_ptr()) };
    assert_eq!(!device.is_null(), cfg!(feature = "blas"));
}
