//! Chooses the vector instructions of ggml's CPU backend, which has no choice at run time.

use anyhow::Result;
use std::env;

/// What an x86-64 build has unless it names its CPU.
const X86_DEFAULT: &[&str] = &["ssse3", "sse4.2", "avx", "avx2", "fma", "f16c", "bmi2"];
const X86_FURTHER: &[&str] = &[
    "avxvnni",
    "avx512f",
    "avx512cd",
    "avx512vl",
    "avx512dq",
    "avx512bw",
    "avx512vbmi",
    "avx512vnni",
    "avx512bf16",
];

/// Gives the backend the instructions that Rust is compiled for, and on x86-64 AVX2 as well unless
/// `-C target-cpu` names a CPU. Returns the folder of ggml's kernels for this architecture.
pub fn select(cpu: &mut cc::Build) -> Result<Option<&'static str>> {
    println!("cargo::rustc-check-cfg=cfg(assumes_avx2)");
    let enabled = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let is_enabled = |feature: &str| enabled.split(',').any(|name| name == feature);
    let is_msvc = cpu.get_compiler().is_like_msvc();
    match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "x86_64" => {
            let assumes_avx2 = !names_its_cpu();
            if assumes_avx2 {
                println!("cargo::rustc-cfg=assumes_avx2");
            }
            let has = |name: &str| is_enabled(name) || assumes_avx2 && X86_DEFAULT.contains(&name);
            if is_msvc {
                cpu.flag("/EHsc");
                if has("avx2") {
                    cpu.flag(if has("avx512bw") { "/arch:AVX512" } else { "/arch:AVX2" });
                    cpu.define("__BMI2__", None);
                }
            } else {
                let features = X86_DEFAULT.iter().chain(X86_FURTHER).filter(|name| has(name));
                cpu.flags(features.map(|name| format!("-m{name}"))).flag("-ffp-contract=fast");
            }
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

fn names_its_cpu() -> bool {
    // rustc takes either spelling.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().replace('_', "-");
    flags.contains("target-cpu=")
}
