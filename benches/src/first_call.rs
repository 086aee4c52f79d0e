//! What a new input length costs: the time to trace and compile its graph.

use crate::timing::{median, milliseconds};
use anyhow::{Result, ensure};
use ggshape::prelude::*;
use ggshape_models::{Decoder, Embedder, dims::Context, open};
use serde_json::{Value, json};

/// A length is new only once, so the median is over this many neighbouring ones.
const LENGTHS: usize = 9;

pub fn embedder(model: &str, options: Options, length: usize) -> Result<Value> {
    let mut embedder = Embedder::new(open(model)?, options)?;
    around(length, |tokens| Ok(embedder.embed_tokens(&[tokens.into()])?))
}

pub fn decoder(model: &str, options: Options, length: usize) -> Result<Value> {
    let options = options.at_most(Context.is(length + LENGTHS));
    let mut runner = Blueprint::<Decoder>::new(open(model)?, options)?.load()?.runner();
    around(length, |tokens| {
        runner.rewind(0)?;
        Ok(runner.run(tokens)?)
    })
}

fn around<T>(length: usize, mut call: impl FnMut(&[u32]) -> Result<T>) -> Result<Value> {
    ensure!(length > LENGTHS / 2, "the length must be over {}", LENGTHS / 2);
    let tokens: Vec<u32> = (1000..).take(length + LENGTHS / 2 + 1).collect();
    // A longer call comes first, so that the weights are read and the buffers have their size.
    call(&tokens)?;

    let (mut extra, mut repeated) = (Vec::new(), Vec::new());
    for length in (1..tokens.len()).rev().take(LENGTHS) {
        let mut time = || milliseconds(|| call(&tokens[..length]));
        let (first, again) = (time()?, time()?.midpoint(time()?));
        extra.push(first - again);
        repeated.push(again);
    }
    Ok(json!({"extra_ms": median(extra), "repeated_ms": median(repeated)}))
}
