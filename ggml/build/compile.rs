//! Compiles ggml's base, CPU backend and RPC backend into one static library.

use crate::{instructions, source, symbols};
use anyhow::Result;
use std::{env, fs, path::Path};

// `ggml.cpp` is left out: all it does is replace the process's `std::terminate` handler.
const BASE: &[&str] = &[
    "ggml.c",
    "ggml-alloc.c",
    "ggml-quants.c",
    "ggml-backend.cpp",
    "ggml-backend-dl.cpp",
    "ggml-backend-meta.cpp",
    "ggml-backend-reg.cpp",
    "ggml-threading.cpp",
    "ggml-rpc/ggml-rpc.cpp",
    "ggml-rpc/transport.cpp",
];

const CPU: &[&str] = &[
    "ops.cpp",
    "llamafile/sgemm.cpp",
    "ggml-cpu.c",
    "quants.c",
    "ggml-cpu.cpp",
    "repack.cpp",
    "traits.cpp",
    "binary-ops.cpp",
    "unary-ops.cpp",
    "vec.cpp",
    "amx/amx.cpp",
    "amx/mmq.cpp",
    "tiled/tiled.cpp",
    "tiled/tiled-kernel.cpp",
];

const GUARD: &str = "src/guard.cpp";
const SYMBOLS_HEADER: &str = "ggshape-symbols.h";

pub fn compile(ggml: &Path, out_dir: &Path) -> Result<()> {
    // Relative paths to the generated headers let a compiler cache serve every build folder.
    env::set_current_dir(out_dir)?;
    fs::write(SYMBOLS_HEADER, symbols::header(ggml)?)?;
    let version = source::version(ggml)?;
    fs::write(
        "ggml-version.h",
        format!("#define GGML_VERSION \"{version}\"\n#define GGML_COMMIT \"unknown\"\n"),
    )?;

    let src = ggml.join("src");
    let mut base = cc::Build::new();
    base.includes([&ggml.join("include"), &src, &src.join("ggml-cpu"), Path::new(".")])
        .opt_level(3)
        .debug(false)
        .warnings(false)
        .cargo_warnings(false)
        .force_frame_pointer(false);
    let force_include = if base.get_compiler().is_like_msvc() { "/FI" } else { "-include" };
    base.flags([force_include, SYMBOLS_HEADER]);
    // Without NDEBUG, a NaN in the data aborts the process.
    let features = ["NDEBUG", "GGML_USE_CPU", "GGML_USE_RPC"];
    let fast_paths = ["GGML_USE_LLAMAFILE", "GGML_USE_CPU_REPACK"];
    let platforms = ["_GNU_SOURCE", "_DARWIN_C_SOURCE", "_CRT_SECURE_NO_WARNINGS"];
    for name in features.into_iter().chain(fast_paths).chain(platforms) {
        base.define(name, None);
    }

    let mut cpu = base.clone();
    let mut cpu_files: Vec<String> = CPU.iter().map(|file| file.to_string()).collect();
    if let Some(arch) = instructions::select(&mut cpu)? {
        cpu_files.extend(["quants.c", "repack.cpp"].map(|file| format!("arch/{arch}/{file}")));
    }

    let mut objects = objects(&base, &src, BASE);
    objects.extend(self::objects(&cpu, &src.join("ggml-cpu"), &cpu_files));
    println!("cargo::rerun-if-changed={GUARD}");
    let mut guard = base.clone();
    if guard.get_compiler().is_like_msvc() {
        // With the usual /EHsc, C functions are assumed not to throw.
        guard.flag("/EHs");
    }
    objects.extend(self::objects(&guard, Path::new(env!("CARGO_MANIFEST_DIR")), &[GUARD]));
    base.cpp(true).objects(objects).try_compile("ggshape_ggml")?;
    if env::var("CARGO_CFG_TARGET_OS")? == "windows" {
        println!("cargo::rustc-link-lib=ws2_32");
        println!("cargo::rustc-link-lib=advapi32");
    }
    Ok(())
}

fn objects(build: &cc::Build, dir: &Path, files: &[impl AsRef<Path>]) -> Vec<std::path::PathBuf> {
    let languages = [("c", "c11"), ("cpp", "c++17")].into_iter();
    languages
        .flat_map(|(extension, standard)| {
            let paths = files.iter().map(|file| dir.join(file));
            (build.clone().cpp(extension == "cpp").std(standard))
                .files(paths.filter(|path| path.extension() == Some(extension.as_ref())))
                .compile_intermediates()
        })
        .collect()
}
