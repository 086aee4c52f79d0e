//! Plans a call of whichever ready-made model a checkpoint holds.

use crate::{
    Bert, Decoder, Error, Result, dims,
    vision::{self, ResNet, UNet, Vae},
};
use ggshape::{Plan, prelude::*};

/// The size of one call. What is left out gets a default, and what the model has no use for is an error.
#[derive(Debug, Clone, Copy, Default)]
pub struct Workload {
    /// Texts or images at once: 1. A decoder takes no other.
    pub batch: Option<usize>,
    /// The tokens of a text: 512 for a decoder and 128 for an embedder, if they fit, and 77 for a UNet.
    pub tokens: Option<usize>,
    /// The positions of a decoder's KV cache: all that its config allows.
    pub context: Option<usize>,
    /// The side of a square image, in pixels: 224 for a ResNet, and 512 for a VAE or a UNet.
    pub size: Option<usize>,
}

/// The pixels along a side of one of Stable Diffusion's latents.
const LATENT_PIXELS: usize = 8;

impl Workload {
    /// Plans the model that the config names. It reads the header, and no weight.
    pub fn plan(self, checkpoint: Checkpoint, options: Options) -> Result<Plan> {
        let name = checkpoint.name().to_owned();
        let refuse = |problem: String| Error::Plan { model: name.clone(), problem };
        let Self { batch, tokens, context, size } = self;
        let lacks = |unused: &[(&str, Option<usize>)]| match unused.iter().find(|u| u.1.is_some()) {
            Some((what, _)) => Err(refuse(format!("this kind of model has no `{what}`"))),
            None => Ok(()),
        };
        let fitted = |default: usize, limit: Option<usize>| match (tokens, limit) {
            (Some(tokens), Some(limit)) if tokens > limit => {
                Err(refuse(format!("{tokens} tokens do not fit the model's context of {limit}")))
            }
            _ => Ok(tokens.unwrap_or(default.min(limit.unwrap_or(default)))),
        };
        let images = |side: usize| {
            use vision::dims::{Batch, Height, Width};
            vec![Batch.is(batch.unwrap_or(1)), Height.is(side), Width.is(side)]
        };

        let keys = ["_class_name", "model_type", "general.architecture", "architecture"];
        let family = keys.into_iter().find_map(|key| Some((key, checkpoint.config().get(key)?)));
        let (key, family) = family.ok_or_else(|| {
            refuse(
                "its config names no architecture; `Blueprint::plan` plans a model of your own"
                    .into(),
            )
        })?;
        Ok(match (key, family.as_str().unwrap_or_default()) {
            ("architecture", _) => {
                lacks(&[("tokens", tokens), ("context", context)])?;
                Blueprint::<ResNet>::new(checkpoint, options)?.plan(&images(size.unwrap_or(224)))?
            }
            ("_class_name", "UNet2DConditionModel") => {
                lacks(&[("context", context)])?;
                let mut sizes = images(size.unwrap_or(512).div_ceil(LATENT_PIXELS));
                sizes.push(vision::dims::Tokens.is(tokens.unwrap_or(77)));
                Blueprint::<UNet>::new(checkpoint, options)?.plan(&sizes)?
            }
            ("_class_name", _) => {
                lacks(&[("tokens", tokens), ("context", context)])?;
                Blueprint::<Vae>::new(checkpoint, options)?.plan(&images(size.unwrap_or(512)))?
            }
            (_, "bert") => {
                lacks(&[("size", size), ("context", context)])?;
                let bert = Blueprint::<Bert>::new(checkpoint, options)?;
                let tokens = fitted(128, bert.size(dims::Positions))?;
                bert.plan(&[dims::Batch.is(batch.unwrap_or(1)), dims::Seq.is(tokens)])?
            }
            _ => {
                lacks(&[("size", size), ("batch", batch.filter(|&batch| batch != 1))])?;
                let options = options.at_most(dims::Context.is(context.unwrap_or(usize::MAX)));
                let decoder = Blueprint::<Decoder>::new(checkpoint, options)?;
                decoder.plan(&[dims::Seq.is(fitted(512, decoder.size(dims::Context))?)])?
            }
        })
    }
}
