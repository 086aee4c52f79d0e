use crate::model::ModelArgs;
use anyhow::Result;
use ggshape_models::{Generation, Sampling, Tokenizer};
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
    /// Higher is more varied; 0 always takes the likeliest token
    #[arg(long, value_name = "T", default_value_t = 0.7, allow_negative_numbers = true)]
    temperature: f32,
    /// The same seed gives the same text [default: random]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Print {"prompt_tokens", "tokens", "text"} at the end
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

impl Generate {
    pub fn run(self) -> Result<()> {
        let sampling = Sampling::new(self.temperature, self.seed.unwrap_or_else(rand::random))?;
        let checkpoint = self.model.open()?;
        let tokenizer = Tokenizer::of(&checkpoint)?;
        let prompt = tokenizer.encode(&self.prompt)?;
        let positions = prompt.len().saturating_add(self.max_tokens);
        let mut runner = self.model.load(checkpoint, prompt.len(), positions)?.runner();
        let pieces = Generation::new(&mut runner, &tokenizer, &prompt, sampling)?;
        let mut pieces = pieces.take(self.max_tokens);

        let mut out = io::stdout().lock();
        if self.json {
            let tokens = pieces.map(|piece| Ok(piece?.token)).collect::<Result<Vec<_>>>()?;
            let text = tokenizer.decode(&tokens)?;
            writeln!(out, "{}", json!({"prompt_tokens": prompt, "tokens": tokens, "text": text}))?;
            return Ok(());
        }
        let outcome = pieces.try_for_each(|piece| {
            write!(out, "{}", piece?.text)?;
            Ok(out.flush()?)
        });
        writeln!(out)?;
        outcome
    }
}
