//! Image models, and what it takes to use them: image files, preprocessing and tiling.

mod autoencoder;
mod blocks;
mod classifier;
pub mod dims;
mod images;
mod preprocessing;
mod resample;
mod resnet;
mod tiling;
mod tint;
mod unet;
mod vae;

pub use autoencoder::Autoencoder;
pub use classifier::{Classifier, Prediction};
pub use image::RgbImage;
pub use images::{ImageFile, Images, MAX_PIXELS, Normalization, read_image};
pub use preprocessing::Preprocessing;
pub use resnet::ResNet;
pub use tiling::Tiling;
pub use unet::UNet;
pub use vae::Vae;
