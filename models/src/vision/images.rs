//! Image files, and images as arrays.

use super::dims::{Batch, Height, Width};
use crate::{
    Error, Result,
    whole_file::{WholeFile, cannot_write},
};
use ggshape::Array;
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage, codecs::jpeg::JpegEncoder,
    metadata::Orientation,
};
use std::{
    io::Cursor,
    path::{Path, PathBuf},
};

/// The most pixels in an image that [`read_image`] decodes.
pub const MAX_PIXELS: u64 = 100_000_000;

/// The `image` crate's default of 75 would cost more detail than a VAE does.
const JPEG_QUALITY: u8 = 95;

/// Red, green and blue planes.
pub type Images = Array![Batch, 3, Height, Width];

/// Reads a BMP, GIF, JPEG, PNG or WebP file, whatever its extension, as upright 8-bit RGB.
///
/// Alpha is dropped, as PIL's `convert("RGB")` drops it.
pub fn read_image(path: impl AsRef<Path>) -> Result<RgbImage> {
    let path = path.as_ref();
    decode(path).map_err(|error| Error::Image { path: path.into(), problem: error.to_string() })
}

fn decode(path: &Path) -> Result<RgbImage, Box<dyn std::error::Error>> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(format!("it is {width}x{height}, and the limit is {MAX_PIXELS} pixels").into());
    }
    // Damaged metadata is no reason to refuse good pixels.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image.into_rgb8())
}

/// A place to write an image, checked before the work of making that.
pub struct ImageFile {
    path: PathBuf,
    format: ImageFormat,
}

impl ImageFile {
    /// Fails if the extension names no format that can hold a width and height, or if the file
    /// cannot be made or would replace one of the inputs.
    pub fn new(path: impl AsRef<Path>, size: (u32, u32), inputs: &[PathBuf]) -> Result<Self> {
        let path = path.as_ref();
        let format = ImageFormat::from_path(path).ok().filter(ImageFormat::writing_enabled);
        let unknown = || cannot_write(path, "it must end in .png, .jpg, .webp, .bmp or .gif");
        let file = Self { path: path.into(), format: format.ok_or_else(unknown)? };
        // The formats limit each side, so one row and one column show whether the whole fits.
        file.encode(&RgbImage::new(size.0, 1))?;
        file.encode(&RgbImage::new(1, size.1))?;
        WholeFile::create(path, inputs.iter().cloned())?;
        Ok(file)
    }

    /// Writes the file, whole or not at all.
    pub fn write(&self, image: &RgbImage) -> Result<()> {
        let bytes = self.encode(image)?;
        let mut file = WholeFile::create(&self.path, [])?;
        file.write(&bytes)?;
        file.finish()
    }

    fn encode(&self, image: &RgbImage) -> Result<Vec<u8>> {
        let mut bytes = Cursor::new(Vec::new());
        let outcome = match self.format {
            ImageFormat::Jpeg => {
                image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))
            }
            format => image.write_to(&mut bytes, format),
        };
        outcome.map(|()| bytes.into_inner()).map_err(|error| cannot_write(&self.path, error))
    }
}

/// How a model wants its pixels: a channel's value from 0 to 1 becomes `(value - mean) / std`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub struct Normalization {
    pub mean: [f32; 3],
    pub std: [f32; 3],
}

impl Normalization {
    /// From 0 to 1.
    pub const UNIT: Self = Self { mean: [0.0; 3], std: [1.0; 3] };
    /// From -1 to 1.
    pub const SIGNED: Self = Self { mean: [0.5; 3], std: [0.5; 3] };

    /// A batch of one image.
    pub fn to_array(&self, image: &RgbImage) -> Result<Images> {
        let sizes = [1, 3, image.height() as usize, image.width() as usize];
        Ok(Images::from_fn(sizes, |[_, channel, y, x]| {
            let value = f32::from(image[(x as u32, y as u32)][channel]) / 255.0;
            (value - self.mean[channel]) / self.std[channel]
        })?)
    }

    /// Each image of a batch, rounded and clamped. A value that is not finite is an error.
    pub fn to_images(&self, array: &Images) -> Result<Vec<RgbImage>> {
        if !array.iter().all(|value| value.is_finite()) {
            return Err(Error::NotFinite);
        }
        let [batch, _, height, width] = array.sizes();
        let image = |index| {
            RgbImage::from_fn(width as u32, height as u32, |x, y| {
                Rgb([0, 1, 2].map(|channel| {
                    let value = array[[index, channel, y as usize, x as usize]];
                    ((value * self.std[channel] + self.mean[channel]) * 255.0).round() as u8
                }))
            })
        };
        Ok((0..batch).map(image).collect())
    }
}
