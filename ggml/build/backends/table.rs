//! The backends that have a Cargo feature.

pub struct Backend {
    /// Its feature, and its name in ggml's CMake files.
    pub name: &'static str,
    /// The function that starts it.
    pub entry: &'static str,
    /// CMake variables.
    pub settings: &'static [(&'static str, &'static str)],
    /// What to install, besides CMake.
    pub needs: &'static str,
}

// Lowering uses flash attention on the CPU alone, and its kernels are the slowest to compile.
const NO_FLASH_ATTENTION: (&str, &str) = ("GGML_CUDA_FA", "OFF");
const FEWEST_ATTENTION_TYPES: (&str, &str) = ("GGML_CUDA_FA_QUANTS", "f16-f16");

pub const BACKENDS: &[Backend] = &[
    Backend {
        name: "cuda",
        entry: "ggml_backend_cuda_reg",
        settings: &[
            ("CMAKE_CUDA_ARCHITECTURES", "native"),
            ("GGML_CUDA_GRAPHS", "ON"),
            ("GGML_CUDA_NCCL", "OFF"),
            NO_FLASH_ATTENTION,
            FEWEST_ATTENTION_TYPES,
        ],
        needs: "the CUDA Toolkit with cuBLAS, and its `nvcc` on PATH. It compiles for this \
                machine's GPU; for another, set GGSHAPE_CMAKE_ARGS=-DCMAKE_CUDA_ARCHITECTURES=89",
    },
    Backend {
        name: "vulkan",
        entry: "ggml_backend_vk_reg",
        settings: &[],
        needs: "the Vulkan SDK, with VULKAN_SDK set to its folder; or `glslc`, Vulkan's headers \
                and loader, and SPIRV-Headers",
    },
    Backend {
        name: "metal",
        entry: "ggml_backend_metal_reg",
        settings: &[("GGML_METAL_EMBED_LIBRARY", "ON")],
        needs: "macOS with Xcode's command line tools (`xcode-select --install`)",
    },
    Backend {
        name: "hip",
        entry: "ggml_backend_cuda_reg",
        settings: &[NO_FLASH_ATTENTION, FEWEST_ATTENTION_TYPES],
        needs: "ROCm 6.1 or later with hipBLAS and rocBLAS, in /opt/rocm or at ROCM_PATH",
    },
    Backend {
        name: "musa",
        entry: "ggml_backend_cuda_reg",
        settings: &[NO_FLASH_ATTENTION, FEWEST_ATTENTION_TYPES],
        needs: "the MUSA SDK, in /usr/local/musa or at MUSA_PATH",
    },
    Backend {
        name: "sycl",
        entry: "ggml_backend_sycl_reg",
        settings: &[("CMAKE_C_COMPILER", "icx"), ("CMAKE_CXX_COMPILER", "icpx")],
        needs: "Intel's oneAPI Base Toolkit, with its `setvars.sh` sourced",
    },
    Backend {
        name: "opencl",
        entry: "ggml_backend_opencl_reg",
        settings: &[],
        needs: "Python 3, and OpenCL's headers and loader (Debian: ocl-icd-opencl-dev)",
    },
    Backend {
        name: "cann",
        entry: "ggml_backend_cann_reg",
        settings: &[],
        needs: "the Ascend CANN toolkit, with its `set_env.sh` sourced",
    },
    Backend {
        name: "blas",
        entry: "ggml_backend_blas_reg",
        settings: &[],
        needs: "pkg-config and a BLAS with its C headers (Debian: libopenblas-dev)",
    },
];
