//! `bench --size`

use crate::{model::ModelArgs, timing::median_ms};
use anyhow::{Result, ensure};
use ggshape::prelude::*;
use ggshape_models::vision::{
    ResNet, Vae,
    dims::{Batch, Height, Latent, Width},
};
use std::num::NonZero;

/// The median milliseconds for a VAE to decode to a square of this side, or for a ResNet to score one.
pub fn median(model: &ModelArgs, side: usize, repetitions: NonZero<u32>) -> Result<f64> {
    let (checkpoint, options) = (model.open()?, model.options()?);
    // Reserving comes first, so that a size past the limits is refused before its input is made.
    let square = |side| [Batch.is(1), Height.is(side), Width.is(side)];
    let has = |key| checkpoint.config().get(key).is_some();
    let (is_timm, is_diffusers) = (has("architecture"), has("block_out_channels"));
    ensure!(is_timm || is_diffusers, "--size is for a timm ResNet or a diffusers VAE");
    if is_timm {
        let mut runner = Blueprint::<ResNet>::new(checkpoint, options)?.load()?.runner();
        runner.reserve(&square(side))?;
        let image = Array::randn([1, 3, side, side], 0)?;
        return median_ms(model, repetitions, || Ok(runner.run(&image)?));
    }
    let vae = Blueprint::<Vae>::new(checkpoint, options)?.load()?;
    let factor = vae.factor();
    ensure!(side.is_multiple_of(factor), "this model decodes to multiples of {factor}, not {side}");
    let (mut runner, side) = (vae.runner(), side / factor);
    runner.reserve_call(Vae::decode, &square(side))?;
    let latents = Array::randn([1, vae.size(Latent).unwrap_or_default(), side, side], 0)?;
    median_ms(model, repetitions, || Ok(runner.call(Vae::decode, &latents)?))
}
