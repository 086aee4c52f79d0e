//! timm's evaluation transform.

use super::{
    Images, Normalization,
    resample::{Cut, Filter},
};
use crate::{Error, Result};
use ggshape::Checkpoint;
use image::RgbImage;
use serde::{Deserialize, de::DeserializeOwned};

/// The longest side of a classifier's input.
const MAX_SIDE: usize = 4096;

/// Resizes, crops and normalises an image as a timm checkpoint's `pretrained_cfg` says.
#[derive(Debug, Clone)]
pub struct Preprocessing {
    side: usize,
    /// The share of the resized side that the crop keeps.
    crop: f64,
    mode: CropMode,
    filter: Filter,
    normalization: Normalization,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CropMode {
    Center,
    Squash,
}

pub(super) fn bad_config(checkpoint: &Checkpoint, problem: impl Into<String>) -> Error {
    Error::Config { model: checkpoint.name().into(), problem: problem.into() }
}

/// timm puts a key at the top of `config.json` or in its `pretrained_cfg`, by its version.
pub(super) fn setting<T: DeserializeOwned>(
    checkpoint: &Checkpoint,
    key: &str,
) -> Result<Option<T>> {
    let config = checkpoint.config();
    let value = config.get(key).or_else(|| config.get(&format!("pretrained_cfg.{key}")));
    let parsed = value.map(T::deserialize).transpose();
    parsed.map_err(|error| bad_config(checkpoint, format!("`{key}`: {error}")))
}

impl Preprocessing {
    /// Reads the config. What that leaves out has timm's default, but it must give the input size.
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let refuse = |problem: String| Err(bad_config(checkpoint, problem));
        let side = match setting::<[usize; 3]>(checkpoint, "input_size")? {
            Some([3, side @ 1..=MAX_SIDE, width]) if side == width => side,
            Some(size) => {
                return refuse(format!(
                    "`input_size` is {size:?}, and must be [3, n, n] with n up to {MAX_SIDE}"
                ));
            }
            None => return refuse("it has no `input_size`, so this is no timm classifier".into()),
        };
        let crop = setting(checkpoint, "crop_pct")?.unwrap_or(0.875);
        if !(0.1..=1.0).contains(&crop) {
            return refuse(format!("`crop_pct` is {crop}, and must be from 0.1 to 1"));
        }
        let normalization = Normalization {
            mean: setting(checkpoint, "mean")?.unwrap_or([0.485, 0.456, 0.406]),
            std: setting(checkpoint, "std")?.unwrap_or([0.229, 0.224, 0.225]),
        };
        if normalization.std.contains(&0.0) {
            return refuse("`std` must not be 0".into());
        }
        let mode = setting(checkpoint, "crop_mode")?.unwrap_or(CropMode::Center);
        let filter = setting(checkpoint, "interpolation")?.unwrap_or(Filter::Bicubic);
        Ok(Self { side, crop, mode, filter, normalization })
    }

    /// The model's input for one image.
    pub fn apply(&self, image: &RgbImage) -> Result<Images> {
        let shorter = image.width().min(image.height()) as usize;
        if shorter == 0 {
            return Err(ggshape::Error::Input("the image has no pixels".into()).into());
        }
        let resized = (self.side as f64 / self.crop) as usize;
        let cut = |old: u32| {
            let len = match self.mode {
                CropMode::Center => resized * old as usize / shorter,
                CropMode::Squash => resized,
            };
            // torchvision centres the crop with Python's `round`.
            let start = ((len - self.side) as f64 / 2.0).round_ties_even() as usize;
            Cut { len, kept: start..start + self.side }
        };
        let cropped = self.filter.resize(image, cut(image.width()), cut(image.height()));
        self.normalization.to_array(&cropped)
    }
}
