//! Builds `toy.cpp`, with clang if it is installed, so that two compilers' code has to get along.

use ggshape::Device;
use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_long},
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

pub struct Toy {
    pub path: PathBuf,
    name: String,
    library: Library,
    _folder: TempDir,
}

impl Toy {
    /// Each test needs a name of its own, since a backend stays loaded.
    pub fn new(name: &str) -> Self {
        // SAFETY: the version is a static C string.
        let version = unsafe { CStr::from_ptr(ggshape_sys::ggml_version()) };
        Self::of_version(name, version.to_str().unwrap())
    }

    pub fn of_version(name: &str, version: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, ggml) = (folder.path().join("libtoy.so"), Path::new(ggshape_sys::SOURCE_DIR));
        let compile = |compiler| {
            Command::new(compiler)
                .args(["-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden"])
                .args(["include", "src"].map(|dir| format!("-I{}", ggml.join(dir).display())))
                .args([format!("-DNAME={name:?}"), format!("-DVERSION={version:?}")])
                .args([concat!(env!("CARGO_MANIFEST_DIR"), "/backends/toy.cpp"), "-o"])
                .arg(&path)
                .status()
        };
        assert!(compile("clang++").or_else(|_| compile("c++")).unwrap().success());
        // SAFETY: the library runs no code as it loads.
        let library = unsafe { Library::new(&path) }.unwrap();
        Self { path, name: name.into(), library, _folder: folder }
    }

    pub fn load(&self) -> Device {
        Device::load_backend(&self.path).unwrap();
        Device::named(&self.name).unwrap()
    }

    pub fn count(&self, what: &str) -> c_long {
        let name = format!("toy_{what}");
        // SAFETY: each counter has this type.
        unsafe { self.library.get::<unsafe extern "C" fn() -> c_long>(name.as_bytes()).unwrap()() }
    }

    pub fn throw_in(&self, step: &CStr) {
        type ThrowIn = unsafe extern "C" fn(*const c_char);
        // SAFETY: it has this type, and room for the name of any step.
        unsafe { self.library.get::<ThrowIn>(b"toy_throw_in").unwrap()(step.as_ptr()) }
    }
}
