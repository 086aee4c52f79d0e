//! Perplexity as `llama-perplexity` defines it.

use anyhow::{Result, ensure};
use ggshape::prelude::*;
use ggshape_models::{Decoder, Tokenizer, dims::Context, open};
use serde_json::{Value, json};
use std::fs;

/// Reads each chunk of `context` tokens afresh, and scores the predictions of its second half.
pub fn measure(
    model: &str,
    options: Options,
    text: &str,
    context: usize,
    chunks: usize,
) -> Result<Value> {
    let checkpoint = open(model)?;
    let tokens = Tokenizer::of(&checkpoint)?.encode(&fs::read_to_string(text)?)?;
    ensure!(context > 2 && tokens.len() / context >= chunks, "{text} lacks {chunks} such chunks");
    let options = options.at_most(Context.is(context));
    let mut runner = Blueprint::<Decoder>::new(checkpoint, options)?.load()?.runner();

    let mut surprises = Vec::new();
    for chunk in tokens.chunks(context).take(chunks) {
        runner.reset();
        let logits = runner.call(Decoder::all_logits, chunk)?;
        let predictions = logits.rows().zip(&chunk[1..]).skip(context / 2);
        surprises.extend(predictions.map(|(logits, &next)| surprise(logits, next)));
    }
    let mean = surprises.iter().sum::<f64>() / surprises.len() as f64;
    Ok(json!({"perplexity": mean.exp()}))
}

/// The negative log of the token's probability.
fn surprise(logits: &[f32], token: u32) -> f64 {
    let own = logits[token as usize];
    logits.iter().map(|logit| f64::from(logit - own).exp()).sum::<f64>().ln()
}
