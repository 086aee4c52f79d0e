use crate::{
    model,
    terminal::{self, INTERRUPTED},
};
use anyhow::Result;
use ggshape::WeightType;
use ggshape_models::Conversion;
use std::{num::NonZero, path::PathBuf};

#[derive(clap::Args)]
pub struct Convert {
    /// A folder, a .gguf file or a Hugging Face id: Llama, Mistral, Qwen2, Qwen3 or GPT-2
    #[arg(long)]
    model: PathBuf,
    /// How to store the weights: f16 is near exact, q8_0 half that size, q4_0 about a third
    #[arg(long, value_name = "TYPE")]
    weights: WeightType,
    /// The most threads to use [default: the cores that the process has]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// The file to write
    #[arg(value_name = "OUT.gguf")]
    out: PathBuf,
}

impl Convert {
    pub fn run(self) -> Result<()> {
        let checkpoint = model::open(&self.model)?;
        let threads = self.threads.map_or(usize::MAX, usize::from);
        let conversion = Conversion::new(&checkpoint, self.weights)?.threads(threads);
        // Ctrl-C would otherwise leave the partial file behind.
        terminal::catch_interrupt()?;
        let progress = terminal::byte_progress("converting");
        Ok(conversion.cancel_on(&INTERRUPTED).write(&self.out, progress)?)
    }
}
