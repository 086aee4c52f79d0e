//! One model, and a runner for each thread that is using it.

use anyhow::{Result, ensure};
use ggshape::prelude::*;
use ggshape_models::{
    Bert, Tokenizer,
    dims::{Batch, Embed, Positions, Seq},
};
use std::sync::Mutex;

pub struct Encoder {
    model: Model<Bert>,
    tokenizer: Tokenizer,
    /// Runners keep their graphs and buffers, so they are worth using again.
    idle: Mutex<Vec<Runner<Bert>>>,
}

impl Encoder {
    /// Takes a BERT model that is trained for mean pooling, as MiniLM and E5 are.
    pub fn open(name: &str) -> Result<Self> {
        let checkpoint = ggshape_models::open(name)?;
        let tokenizer = Tokenizer::of(&checkpoint)?;
        let model = Blueprint::new(checkpoint, Options::new())?.load()?;
        Ok(Self { model, tokenizer, idle: Mutex::default() })
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokenizer.encode(text)?;
        let (count, limit) = (tokens.len(), self.model.size(Positions).unwrap_or_default());
        ensure!(count <= limit, "a text has {count} tokens, and the model takes {limit}");
        let (tokens, is_real) = (Array::new([1, count], tokens)?, Array::full([1, count], 1)?);

        let idle = || self.idle.lock().expect("nothing panics with the lock");
        let mut runner = idle().pop().unwrap_or_else(|| self.model.runner());
        let vector = runner.call(unit_mean, (&tokens, &is_real)).map(|vector| vector.to_vec());
        idle().push(runner);
        Ok(vector?)
    }
}

fn unit_mean(bert: &Bert, input: <Bert as Forward>::Input) -> Tensor![Batch, Embed] {
    let mean = bert.forward(input).mean(Seq);
    mean * (mean * mean).sum(Embed).rsqrt().broadcast()
}
