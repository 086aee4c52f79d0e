//! The `ggshape` command.
#![forbid(unsafe_code)]

mod bench;
mod generate;
mod model;

use clap::Parser;
use std::{io, process::ExitCode};

/// Runs ready-made models on ggml.
#[derive(Parser)]
#[command(name = "ggshape", version)]
enum Command {
    /// Continue a text with a language model
    Generate(generate::Generate),
    /// Measure how fast a language model reads and writes tokens
    Bench(bench::Bench),
}

fn main() -> ExitCode {
    env_logger::init();
    let outcome = match Command::try_parse() {
        Ok(Command::Generate(command)) => command.run(),
        Ok(Command::Bench(command)) => command.run(),
        // clap would exit with 2, and every failure here is a 1.
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match outcome {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
