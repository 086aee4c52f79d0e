use crate::{Device, Error, Pass, Profiler, Result, WeightType, kernels::Level, sites::Site};
use std::{num::NonZero, thread};

/// How a model is loaded and run. `ggshape::Options` documents each field.
#[derive(Debug, Clone, Default)]
#[allow(missing_docs)]
pub struct Options {
    pub device: Option<Device>,
    pub modules: Vec<(String, Device)>,
    pub first_layers: Option<usize>,
    pub split: Vec<Device>,
    pub is_strict: bool,
    pub threads: Option<usize>,
    pub weights: Option<WeightType>,
    pub budget: Option<usize>,
    pub kernels: Kernels,
    pub owned: bool,
    pub skipped: Vec<Pass>,
    pub profiler: Option<Profiler>,
}

/// Which code computes on a CPU.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kernels {
    /// ggshape's kernels at the CPU's widest vectors, and ggml's for the other ops. An unoptimised
    /// build uses ggml's alone.
    #[default]
    Best,
    /// The same, but no wider than AVX2.
    Avx2,
    /// ggml's alone.
    Ggml,
}

/// How the CPU computes: [`Options`] with the defaults filled in.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    /// The cores that the process may use.
    pub cores: usize,
    pub threads: usize,
    /// A bit for each pass.
    skipped: u32,
    /// The instruction set of the Rust kernels, where they are used.
    pub level: Option<Level>,
}

impl Target {
    pub fn runs(&self, pass: Pass) -> bool {
        self.skipped & 1 << pass as u32 == 0
    }

    pub fn level_at(&self, site: Site) -> Option<Level> {
        self.level.filter(|_| site == Site::HOST)
    }

    pub fn new(options: &Options) -> Result<Self> {
        if options.threads == Some(0) {
            return Err(Error::Config("the thread count must be at least 1".into()));
        }
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        // ggml's threads spin while they wait for each other, so surplus ones are ruinous.
        let most_threads = cores.min(ggshape_sys::GGML_MAX_N_THREADS as usize);
        let level = match options.kernels {
            Kernels::Best if cfg!(optimised) => Level::widest(),
            Kernels::Best | Kernels::Ggml => None,
            Kernels::Avx2 => Level::narrowest(),
        };
        Ok(Self {
            cores,
            threads: options.threads.unwrap_or(cores).min(most_threads),
            skipped: options.skipped.iter().fold(0, |bits, &pass| bits | 1 << pass as u32),
            level,
        })
    }
}
