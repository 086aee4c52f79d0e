//! Compiles ggml's base, CPU backend and RPC backend into one static library.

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

/// Rust's name for an x86-64 feature, and the C compiler's. The first six are always on.
const X86_FEATURES: &[(&str, &str)] = &[
    ("sse4.2", "sse4.2"),
    ("avx", "avx"),
    ("avx2", "avx2"),
    ("fma", "fma"),
    ("f16c", "f16c"),
    ("bmi2", "bmi2"),
    ("avxvnni", "avxvnni"),
    ("avx512f", "avx512f"),
    ("avx512cd", "avx512cd"),
    ("avx512vl", "avx512vl"),
    ("avx512dq", "avx512dq"),
    ("avx512bw", "avx512bw"),
    ("avx512vbmi", "avx512vbmi"),
    ("avx512vnni", "avx512vnni"),
    ("avx512bf16", "avx512bf16"),
];
const X86_BASELINE: usize = 6;

pub fn compile(ggml: &Path, out_dir: &Path) -> Result<()> {
    let version = crate::source::version(ggml)?;
    fs::write(
        out_dir.join("ggml-version.h"),
        format!("#define GGML_VERSION \"{version}\"\n#define GGML_COMMIT \"unknown\"\n"),
    )?;

    let src = ggml.join("src");
    let mut base = cc::Build::new();
    base.includes([&ggml.join("include"), &src, &src.join("ggml-cpu"), out_dir])
        .opt_level(3)
        .debug(false)
        .warnings(false)
        .cargo_warnings(false)
        .force_frame_pointer(false);
    // Without NDEBUG, a NaN in the data aborts the process.
    let features = ["NDEBUG", "GGML_USE_CPU", "GGML_USE_RPC"];
    let fast_paths = ["GGML_USE_LLAMAFILE", "GGML_USE_CPU_REPACK"];
    let platforms = ["_GNU_SOURCE", "_DARWIN_C_SOURCE", "_CRT_SECURE_NO_WARNINGS"];
    for name in features.into_iter().chain(fast_paths).chain(platforms) {
        base.define(name, None);
    }

    let mut cpu = base.clone();
    let mut cpu_files: Vec<String> = CPU.iter().map(|file| file.to_string()).collect();
    if let Some(arch) = select_instructions(&mut cpu)? {
        cpu_files.extend(["quants.c", "repack.cpp"].map(|file| format!("arch/{arch}/{file}")));
    }

    let mut objects = objects(&base, &src, BASE);
    objects.extend(self::objects(&cpu, &src.join("ggml-cpu"), &cpu_files));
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

/// Gives the CPU backend the vector instructions that Rust is compiled for, AVX2 or NEON at least.
/// Returns the folder of ggml's kernels for this architecture.
fn select_instructions(cpu: &mut cc::Build) -> Result<Option<&'static str>> {
    let enabled = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let is_enabled = |feature: &str| enabled.split(',').any(|name| name == feature);
    let is_msvc = cpu.get_compiler().is_like_msvc();
    match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "x86_64" if is_msvc => {
            let avx512 = is_enabled("avx512bw");
            cpu.flag(if avx512 { "/arch:AVX512" } else { "/arch:AVX2" });
            cpu.flag("/EHsc").define("__BMI2__", None);
            Ok(Some("x86"))
        }
        "x86_64" => {
            for (index, (rust, c)) in X86_FEATURES.iter().enumerate() {
                if index < X86_BASELINE || is_enabled(rust) {
                    cpu.flag(format!("-m{c}"));
                }
            }
            cpu.flag("-ffp-contract=fast");
            Ok(Some("x86"))
        }
        "aarch64" => {
            let extensions = ["dotprod", "fp16", "i8mm"].into_iter();
            let extensions = extensions.filter(|name| is_enabled(name));
            let extensions: String = extensions.map(|name| format!("+{name}")).collect();
            if !extensions.is_empty() && !is_msvc {
                cpu.flag(format!("-march=armv8.2-a{extensions}"));
            }
            Ok(Some("arm"))
        }
        _ => {
            cpu.define("GGML_CPU_GENERIC", None);
            Ok(None)
        }
    }
}
