//! An image of any size through a VAE and back.

use super::{
    Images, Normalization, Tiling, Vae,
    dims::{Batch, Height, Width},
    preprocessing::bad_config,
    tint::Tint,
};
use crate::{Error, Result};
use ggshape::prelude::*;
use image::{RgbImage, imageops};

/// The shortest tile, in latents. Three of them go to the overlap.
const MIN_TILE: usize = 4;

/// The layers that a config can switch off, by their keys.
const OPTIONAL_PARTS: [(&str, &str); 4] = [
    ("use_quant_conv", "quant_conv."),
    ("use_post_quant_conv", "post_quant_conv."),
    ("mid_block_add_attention", "encoder.mid_block.attentions."),
    ("mid_block_add_attention", "decoder.mid_block.attentions."),
];

/// A [`Vae`] that takes and gives images.
pub struct Autoencoder {
    runner: Runner<Vae>,
    factor: usize,
}

impl Autoencoder {
    /// Loads a checkpoint as diffusers saves it.
    pub fn new(checkpoint: Checkpoint, options: Options) -> Result<Self> {
        if checkpoint.config().get("block_out_channels").is_none() {
            let problem = "it has no `block_out_channels`, so this is no diffusers VAE";
            return Err(bad_config(&checkpoint, problem));
        }
        let blueprint = Blueprint::<Vae>::new(checkpoint.clone(), options)?;
        check_optional_parts(&checkpoint)?;
        let model = blueprint.load()?;
        let mut this = Self { runner: model.runner(), factor: model.factor() };
        // Layers that do not fit each other show up now, so that a later refusal is about size.
        this.reserve([this.factor; 2])?;
        Ok(this)
    }

    /// Encodes an image to its likeliest latents, and decodes those to an image of the same size.
    ///
    /// With a `tile`, it computes at most that many pixels a side at once. `progress` is told how
    /// many tiles are done, and out of how many.
    pub fn round_trip(
        &mut self,
        image: &RgbImage,
        tile: Option<usize>,
        progress: impl FnMut(u64, u64),
    ) -> Result<RgbImage> {
        let ((width, height), factor) = (image.dimensions(), self.factor);
        let padded = [height, width].map(|side| (side as usize).next_multiple_of(factor));
        let tiling = match tile {
            Some(side) => Tiling::new(side).margin((side / 16).max(1)).blend((side / 8).max(1)),
            None => Tiling::new(padded[0].max(padded[1])).margin(0).blend(0),
        };
        let (tiling, least) = (tiling.grid(factor), MIN_TILE * factor);
        if let Some(side) = tile.filter(|&side| side < least) {
            return Err(Error::Tiling(format!(
                "this model needs {least} pixels or more, not {side}"
            )));
        } else if image.is_empty() {
            return Err(ggshape::Error::Input("the image has no pixels".into()).into());
        }
        let largest @ [rows, columns] = tiling.largest(padded);
        self.reserve(largest).map_err(|error| {
            let cause = match error {
                ggshape::Error::Op { .. } => "a tensor would pass the limit on its size".into(),
                other => other.to_string(),
            };
            Error::TooLarge { width: columns, height: rows, cause }
        })?;

        let extended = RgbImage::from_fn(padded[1] as u32, padded[0] as u32, |x, y| {
            image[(x.min(width - 1), y.min(height - 1))]
        });
        let output =
            self.in_tiles(&Normalization::SIGNED.to_array(&extended)?, tiling, progress)?;
        let output = Normalization::SIGNED.to_images(&output)?;
        Ok(imageops::crop_imm(&output[0], 0, 0, width, height).to_image())
    }

    /// The bytes that it holds now.
    pub fn memory(&self) -> ggshape::Memory {
        self.runner.memory()
    }

    /// Each tile is decoded from its own latents, which undoes most of its tint. What is left is
    /// exchanged for the tint of all tiles together, so a single tile stays as the model gives it.
    fn in_tiles(
        &mut self,
        input: &Images,
        tiling: Tiling,
        progress: impl FnMut(u64, u64),
    ) -> Result<Images> {
        let mut overall = Tint::default();
        let untinted = |tile: &Images| {
            let (mut output, mut own) = (self.runner.run(tile)?, Tint::default());
            if output.sizes() != tile.sizes() {
                let problem = "the decoder does not undo the encoder's change of size";
                return Err(ggshape::Error::Config(problem.into()));
            }
            overall.measure(tile, &output);
            own.measure(tile, &output);
            own.apply(-1.0, tile, &mut output);
            Ok(output)
        };
        let mut output = tiling.run(input, untinted, progress)?;
        overall.apply(1.0, input, &mut output);
        Ok(output)
    }

    fn reserve(&mut self, [height, width]: [usize; 2]) -> ggshape::Result<()> {
        self.runner.reserve(&[Batch.is(1), Height.is(height), Width.is(width)])
    }
}

/// A [`Vae`] runs the optional layers that its file has, which must be those that the config has.
fn check_optional_parts(checkpoint: &Checkpoint) -> Result<()> {
    for (key, prefix) in OPTIONAL_PARTS {
        let is_wanted = checkpoint.config().get(key) != Some(false.into());
        if is_wanted != checkpoint.tensors().keys().any(|name| name.starts_with(prefix)) {
            let verb = if is_wanted { "lack" } else { "have" };
            let problem = format!("`{key}` is {is_wanted}, but the weights {verb} `{prefix}*`");
            return Err(bad_config(checkpoint, problem));
        }
    }
    Ok(())
}
