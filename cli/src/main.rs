//! The `ggshape` command.
#![forbid(unsafe_code)]

mod bench;
mod bench_images;
mod chat;
mod classify;
mod convert;
mod devices;
mod embed;
mod generate;
mod inspect;
mod model;
mod plan;
mod sampling;
mod scaffold;
mod terminal;
mod timing;
mod vae;
mod worker;

use clap::Parser;
use std::{io, process::ExitCode};

/// Runs ready-made models on ggml.
#[derive(Parser)]
#[command(name = "ggshape", version)]
enum Command {
    /// Continue a text with a language model
    #[command(
        after_help = "Example:\n  ggshape generate --model openai-community/gpt2 --prompt \"Once upon a time\""
    )]
    Generate(generate::Generate),
    /// Talk with a language model, at the keyboard or one line a turn from a pipe
    #[command(after_help = "Example:\n  ggshape chat --model HuggingFaceTB/SmolLM2-135M-Instruct")]
    Chat(chat::Chat),
    /// Turn each line of text into a vector, with a BERT sentence embedder
    #[command(
        after_help = "Example:\n  ggshape embed --model sentence-transformers/all-MiniLM-L6-v2 lines.txt"
    )]
    Embed(embed::Embed),
    /// Write a language model as one GGUF file, which llama.cpp can also run
    #[command(
        after_help = "Example:\n  ggshape convert --model openai-community/gpt2 --weights q8_0 gpt2.gguf"
    )]
    Convert(convert::Convert),
    /// Name what an image shows, with a ResNet: the five likeliest classes
    #[command(after_help = "Example:\n  ggshape classify --model timm/resnet18.a1_in1k photo.jpg")]
    Classify(classify::Classify),
    /// Encode an image with a Stable Diffusion VAE, and decode it again
    #[command(
        after_help = "Example:\n  ggshape vae --model stabilityai/sd-vae-ft-mse --tile 256 in.jpg out.png"
    )]
    Vae(vae::Vae),
    /// List a checkpoint's metadata and tensors
    Inspect(inspect::Inspect),
    /// Show a model's layers, memory and arithmetic, from its header alone
    #[command(
        after_help = "Example:\n  ggshape plan --model openai-community/gpt2 --picture gpt2.svg"
    )]
    Plan(plan::Plan),
    /// Write the Rust that loads a checkpoint, with all but `forward`
    #[command(after_help = "Example:\n  ggshape scaffold model.safetensors > src/net.rs")]
    Scaffold(scaffold::Scaffold),
    /// List the devices that a model can run on
    Devices(devices::Devices),
    /// Measure how fast a model runs
    Bench(bench::Bench),
    /// Lend this machine's devices to a model that runs elsewhere
    #[command(after_help = "Example:\n  ggshape worker --listen 127.0.0.1:50052")]
    Worker(worker::Worker),
}

fn main() -> ExitCode {
    env_logger::init();
    let outcome = match Command::try_parse() {
        Ok(Command::Generate(command)) => command.run(),
        Ok(Command::Chat(command)) => command.run(),
        Ok(Command::Embed(command)) => command.run(),
        Ok(Command::Convert(command)) => command.run(),
        Ok(Command::Classify(command)) => command.run(),
        Ok(Command::Vae(command)) => command.run(),
        Ok(Command::Inspect(command)) => command.run(),
        Ok(Command::Plan(command)) => command.run(),
        Ok(Command::Scaffold(command)) => command.run(),
        Ok(Command::Devices(command)) => command.run(),
        Ok(Command::Bench(command)) => command.run(),
        Ok(Command::Worker(command)) => command.run(),
        // clap would exit with 2, and every failure here is a 1.
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match outcome {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {}", ggshape_models::printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
