//! The options of every command that runs a model.

use crate::{devices::PlacementArgs, terminal};
use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use ggshape::{Kernels, Pass, Profiler, prelude::*};
use ggshape_models::{Decoder, Embedder, dims::Context};
use std::path::{Path, PathBuf};

/// Opens what a user named, and shows the progress of any download.
pub fn open(model: &Path) -> Result<Checkpoint> {
    Ok(ggshape_models::open_with_progress(model, terminal::byte_progress("downloading"))?)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// A folder, a .gguf file or a Hugging Face id
    #[arg(long)]
    model: PathBuf,
    /// Convert the weights as they load: f32, f16, q8_0, q4_0, ...
    #[arg(long, value_name = "TYPE")]
    weights: Option<WeightType>,
    /// The most threads to use [default: the cores that the process has]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Turn off one of the passes that make graphs faster, or all
    #[arg(long, value_name = "PASS", value_parser = pass_names())]
    skip_pass: Vec<String>,
    /// Which code computes on the CPU: ggshape's at its widest, the same up to AVX2, or only ggml's
    #[arg(long, value_name = "SET", default_value = "best", value_parser = ["best", "avx2", "ggml"])]
    kernels: String,
    #[command(flatten)]
    placement: PlacementArgs,
    #[arg(skip)]
    pub profiler: Option<Profiler>,
}

fn pass_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Pass::ALL.iter().map(|pass| pass.name()).chain(["all"]))
}

impl ModelArgs {
    pub fn open(&self) -> Result<Checkpoint> {
        open(&self.model)
    }

    pub fn options(&self) -> Result<Options> {
        let mut options = self.placement.options()?.kernels(match &*self.kernels {
            "avx2" => Kernels::Avx2,
            "ggml" => Kernels::Ggml,
            _ => Kernels::Best,
        });
        if let Some(kind) = self.weights {
            options = options.weights(kind);
        }
        if let Some(threads) = self.threads {
            options = options.threads(threads);
        }
        for name in &self.skip_pass {
            options =
                if name == "all" { options.passes(false) } else { options.skip(name.parse()?) };
        }
        Ok(self.profiler.iter().fold(options, Options::profiler))
    }

    /// Drops what has been profiled so far.
    pub fn warmed_up(&self) {
        self.profiler.iter().for_each(|profiler| drop(profiler.take()));
    }

    pub fn embedder(&self) -> Result<Embedder> {
        Ok(Embedder::new(self.open()?, self.options()?)?)
    }

    /// Loads a language model with a KV cache of up to `wanted` positions. It must have room for `needed`.
    pub fn load(
        &self,
        checkpoint: Checkpoint,
        needed: usize,
        wanted: usize,
    ) -> Result<Model<Decoder>> {
        let options = self.options()?.at_most(Context.is(wanted.max(1)));
        let blueprint = Blueprint::new(checkpoint, options)?;
        let context = blueprint.size(Context).unwrap_or_default();
        ensure!(needed <= context, "{needed} tokens do not fit the model's context of {context}");
        Ok(blueprint.load()?)
    }
}
