use crate::{
    model::ModelArgs,
    sampling::SamplingArgs,
    terminal::{self, INTERRUPTED},
};
use anyhow::Result;
use ggshape_models::{ChatTemplate, Message, Piece};
use serde_json::json;
use std::{
    io::{self, IsTerminal, Write},
    iter,
    sync::atomic::Ordering,
};

#[derive(clap::Args)]
pub struct Chat {
    /// Standing instructions for the model, such as "Answer in French."
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// End a reply after this many tokens, if the model has not ended it
    #[arg(long, value_name = "N", default_value_t = 1024)]
    max_tokens: usize,
    /// Make room for a conversation of this many tokens, or as many as the model allows
    #[arg(long, value_name = "N", default_value_t = 4096)]
    context: usize,
    /// Print {"prompt_tokens", "cached", "tokens", "text"} on one line for each reply
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
    #[command(flatten)]
    model: ModelArgs,
}

impl Chat {
    pub fn run(self) -> Result<()> {
        let sampling = self.sampling.sampling()?;
        let checkpoint = self.model.open()?;
        let template = ChatTemplate::of(&checkpoint)?;
        let model = self.model.load(checkpoint, 1, self.context)?;
        let mut chat = ggshape_models::Chat::new(&model, template, sampling);
        chat.messages_mut().extend(self.system.map(Message::system));

        for line in turns()? {
            let line = line?;
            if line.trim().is_empty() {
                continue;
            }
            INTERRUPTED.store(false, Ordering::Relaxed);
            let reply = chat.reply(&line)?.cancel_on(&INTERRUPTED);
            if !self.json {
                terminal::stream(reply.take(self.max_tokens))?;
                continue;
            }
            let (prompt, cached) = (reply.prompt().to_vec(), reply.cached());
            let pieces: Vec<Piece> = reply.take(self.max_tokens).collect::<Result<_, _>>()?;
            let (tokens, text): (Vec<u32>, String) =
                pieces.into_iter().map(|piece| (piece.token, piece.text)).unzip();
            let turn =
                json!({"prompt_tokens": prompt, "cached": cached, "tokens": tokens, "text": text});
            writeln!(io::stdout(), "{turn}")?;
        }
        Ok(())
    }
}

fn turns() -> Result<Box<dyn Iterator<Item = Result<String>>>> {
    if !io::stdin().is_terminal() {
        return Ok(Box::new(terminal::lines(io::stdin())));
    }
    terminal::catch_interrupt()?;
    eprintln!("Type a message and press Enter. Ctrl-C stops a reply, and Ctrl-D ends the chat.");
    Ok(Box::new(iter::from_fn(|| {
        // There is no reply to stop now, so Ctrl-C ends the process.
        INTERRUPTED.store(true, Ordering::Relaxed);
        eprint!("\n> ");
        let line = io::stdin().lines().next();
        if line.is_none() {
            eprintln!();
        }
        line.map(|line| Ok(line?))
    })))
}
