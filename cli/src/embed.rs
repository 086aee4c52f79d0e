use crate::{model::ModelArgs, terminal};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{
    fs::File,
    io::{self, IsTerminal, Read, Write},
    num::NonZero,
    path::PathBuf,
};

/// Enough lines to find many of each length.
const LINES_AT_ONCE: NonZero<usize> = NonZero::new(256).unwrap();

#[derive(clap::Args)]
pub struct Embed {
    /// A file with one text a line [default: standard input]
    file: Option<PathBuf>,
    /// Changes nothing: the output is always one JSON array for each line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

impl Embed {
    pub fn run(self) -> Result<()> {
        let file = self.file.filter(|file| file.as_os_str() != "-");
        let is_typed = file.is_none() && io::stdin().is_terminal();
        let input: Box<dyn Read> = match file {
            Some(file) => Box::new(
                File::open(&file).with_context(|| format!("cannot read {}", file.display()))?,
            ),
            None => Box::new(io::stdin()),
        };
        let mut embedder = self.model.embedder()?;
        let at_once = if is_typed { NonZero::<usize>::MIN } else { LINES_AT_ONCE };
        if is_typed {
            eprintln!("Type a text and press Enter. Ctrl-D ends the input.");
        }

        let mut out = io::stdout().lock();
        // On a terminal, the vectors show the progress themselves.
        let progress =
            if is_typed || out.is_terminal() { ProgressBar::hidden() } else { counter() };
        for vector in embedder.stream(terminal::lines(input), at_once) {
            writeln!(out, "{}", serde_json::to_string(&vector?)?)?;
            progress.inc(1);
        }
        Ok(())
    }
}

fn counter() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {human_pos} lines embedded in {elapsed}");
    let bar = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
    bar.with_finish(ProgressFinish::AndClear)
}
