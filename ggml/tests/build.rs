//! What the build promises: the pinned version, the fast paths, the log, its own symbols
//! and current bindings.

use ggshape_sys::*;
use std::{ffi::CStr, sync::Mutex};

#[test]
fn ggml_is_the_pinned_version_with_its_fast_paths() {
    init().unwrap();
    // SAFETY: these take no arguments, and the version is a static C string.
    unsafe {
        assert_eq!(CStr::from_ptr(ggml_version()), c"0.26.0");
        assert_eq!(ggml_cpu_has_avx2() + ggml_cpu_has_neon(), 1);
        assert_eq!(ggml_cpu_has_llamafile(), 1);
    }
}

#[test]
fn ggml_messages_reach_the_log_crate() {
    struct Errors(Mutex<Vec<String>>);
    impl log::Log for Errors {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            let line = format!("{}: {}", record.target(), record.args());
            self.0.lock().unwrap().push(line);
        }
        fn flush(&self) {}
    }
    static ERRORS: Errors = Errors(Mutex::new(Vec::new()));
    log::set_logger(&ERRORS).unwrap();
    log::set_max_level(log::LevelFilter::Error);

    init().unwrap();
    // SAFETY: the path is a C string, and names no library.
    assert!(unsafe { ggml_backend_load(c"/no/such/backend.so".as_ptr()) }.is_null());
    let lines = ERRORS.0.lock().unwrap();
    assert!(lines[0].starts_with("ggml: ") && lines[0].contains("/no/such/backend.so"));
}

#[cfg(target_os = "linux")]
#[test]
fn every_symbol_is_prefixed_but_those_of_the_cpp_library() {
    let archive = concat!(env!("OUT_DIR"), "/libggshape_ggml.a");
    let mut nm = std::process::Command::new("nm");
    let output = nm.args(["--extern-only", "--defined-only", "--demangle", archive]).output();
    let listing = String::from_utf8(output.unwrap().stdout).unwrap();
    let symbols: Vec<&str> =
        listing.lines().filter_map(|line| line.splitn(3, ' ').nth(2)).collect();
    assert!(symbols.contains(&"ggshape_ggml_init"));

    // A template of the library's is the same code in every copy, unless it is over a type of ggml's.
    let is_the_librarys = |symbol: &str| {
        let name = symbol.split(['<', '(']).next().unwrap();
        let mut words = symbol.split(|c: char| !c.is_alphanumeric() && c != '_');
        ["std::", "__gnu_cxx::", "DW.ref.", "__clang"].iter().any(|mark| name.contains(mark))
            && !words.any(|word| word.starts_with("ggml") || word.starts_with("rpc_"))
    };
    let can_clash = |symbol: &&str| !symbol.contains("ggshape_") && !is_the_librarys(symbol);
    assert_eq!(symbols.into_iter().filter(can_clash).collect::<Vec<_>>(), [""; 0]);
}

#[cfg(feature = "bindgen")]
#[test]
fn checked_in_bindings_are_current() {
    let fresh = concat!(env!("OUT_DIR"), "/bindings.rs");
    let is_current = std::fs::read_to_string(fresh).unwrap() == include_str!("../src/bindings.rs");
    assert!(is_current, "copy {fresh} to ggml/src/bindings.rs");
}
