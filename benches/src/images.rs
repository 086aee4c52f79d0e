//! The image models on batches and oblongs, which `ggshape bench --size` does not take.

use crate::timing::warm_ms;
use anyhow::Result;
use ggshape::prelude::*;
use ggshape_models::{
    open,
    vision::{ResNet, Vae, dims::Latent},
};
use serde_json::{Value, json};
use std::num::NonZero;

/// The batch, height and width of the images.
type Sizes = [usize; 3];

pub fn resnet(model: &str, options: Options, sizes: Sizes, runs: NonZero<u32>) -> Result<Value> {
    let [batch, height, width] = sizes;
    let mut runner = Blueprint::<ResNet>::new(open(model)?, options)?.load()?.runner();
    let images = Array::randn([batch, 3, height, width], 0)?;
    Ok(json!({"median_ms": warm_ms(runs, || Ok(runner.run(&images)?))?}))
}

pub fn vae(model: &str, options: Options, sizes: Sizes, runs: NonZero<u32>) -> Result<Value> {
    let [batch, height, width] = sizes;
    let vae = Blueprint::<Vae>::new(open(model)?, options)?.load()?;
    let (channels, factor) = (vae.size(Latent).unwrap_or_default(), vae.factor());
    let latents = Array::randn([batch, channels, height / factor, width / factor], 0)?;
    let mut runner = vae.runner();
    Ok(json!({"median_ms": warm_ms(runs, || Ok(runner.call(Vae::decode, &latents)?))?}))
}
