use crate::{model::ModelArgs, sampling::SamplingArgs, terminal};
use anyhow::{Result, ensure};
use ggshape_models::{Error, Generation, Tokenizer};
use serde_json::json;
use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Generate {
    /// The text to continue, taken as it is, with no chat template
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: String,
    /// Stop after this many new tokens, if the model has not stopped
    #[arg(long, value_name = "N", default_value_t = 128)]
    max_tokens: usize,
    /// Print {"prompt_tokens", "tokens", "text"} at the end
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
    #[command(flatten)]
    model: ModelArgs,
}

impl Generate {
    pub fn run(self) -> Result<()> {
        let sampling = self.sampling.sampling()?;
        // A start token alone would pass for a prompt.
        ensure!(!self.prompt.is_empty(), Error::EmptyPrompt);
        let checkpoint = self.model.open()?;
        let tokenizer = Tokenizer::of(&checkpoint)?;
        let prompt = tokenizer.encode(&self.prompt)?;
        let positions = prompt.len().saturating_add(self.max_tokens);
        let mut runner = self.model.load(checkpoint, prompt.len(), positions)?.runner();
        let pieces = Generation::new(&mut runner, &tokenizer, &prompt, sampling)?;
        let pieces = pieces.take(self.max_tokens);

        if self.json {
            let tokens = pieces.map(|piece| Ok(piece?.token)).collect::<Result<Vec<_>>>()?;
            let text = tokenizer.decode(&tokens)?;
            writeln!(
                io::stdout(),
                "{}",
                json!({"prompt_tokens": prompt, "tokens": tokens, "text": text})
            )?;
            return Ok(());
        }
        terminal::stream(pieces)
    }
}
