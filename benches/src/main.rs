//! The measurements of `benches/run` that the `ggshape` command cannot make. Each prints JSON.

mod first_call;
mod images;
mod limits;
mod mlp;
mod perplexity;
mod timing;

use anyhow::{Result, bail};
use ggshape::Options;
use std::env;

const USAGE: &str = "usage: probes PROBE --threads N [--skip-pass all], where PROBE is one of
  limits
  mlp FOLDER
  first-call embedder|decoder MODEL LENGTH
  perplexity MODEL TEXT CONTEXT CHUNKS
  images resnet|vae MODEL BATCH HEIGHT WIDTH REPETITIONS";

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let before_skip = arguments.strip_suffix(&["--skip-pass", "all"]);
    let [probe @ .., "--threads", threads] = before_skip.unwrap_or(&arguments) else {
        bail!(USAGE)
    };
    let threads = threads.parse()?;
    let options = Options::new().threads(threads).passes(before_skip.is_none());

    let figures = match *probe {
        ["limits"] => limits::measure(threads),
        ["mlp", folder] => mlp::measure(folder.as_ref(), options)?,
        ["first-call", "embedder", model, length] => {
            first_call::embedder(model, options, length.parse()?)?
        }
        ["first-call", "decoder", model, length] => {
            first_call::decoder(model, options, length.parse()?)?
        }
        ["perplexity", model, text, context, chunks] => {
            perplexity::measure(model, options, text, context.parse()?, chunks.parse()?)?
        }
        ["images", kind @ ("resnet" | "vae"), model, batch, height, width, repetitions] => {
            let measure = if kind == "vae" { images::vae } else { images::resnet };
            let sizes = [batch.parse()?, height.parse()?, width.parse()?];
            measure(model, options, sizes, repetitions.parse()?)?
        }
        _ => bail!(USAGE),
    };
    println!("{figures}");
    Ok(())
}
