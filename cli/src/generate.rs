use crate::{model::ModelArgs, sampling::SamplingArgs, terminal};
use anyhow::{Result, ensure};
use ggshape::Model;
use ggshape_models::{Decoder, Error, Generation, Tokenizer, dims::Context};
use serde_json::json;
use std::{
    io::{self, Write},
    panic, thread,
};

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
        let load = |needed: usize, tokens: usize| {
            self.model.load(checkpoint.clone(), needed, tokens.saturating_add(self.max_tokens))
        };
        // A tokenizer takes as long to load as a small model, so the two load side by side, with room for
        // a token for each byte. For a long prompt that would be too much room.
        let guess = self.prompt.len() + 8;
        let (early, tokenizer) = thread::scope(|scope| {
            let tokenizer = scope.spawn(|| Tokenizer::of(&checkpoint));
            ((guess <= 2048).then(|| load(1, guess)), tokenizer.join())
        });
        let tokenizer = tokenizer.unwrap_or_else(|panic| panic::resume_unwind(panic))?;
        let prompt = tokenizer.encode(&self.prompt)?;
        let has_room = |model: &Model<Decoder>| {
            model.size(Context).is_some_and(|context| prompt.len() <= guess.min(context))
        };
        let early = early.transpose()?.filter(has_room);
        let mut runner = early.map_or_else(|| load(prompt.len(), prompt.len()), Ok)?.runner();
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
