//! Pictures to and from the form that the model was trained on: light ink on black, 28 by 28.

use anyhow::{Context, Result};
use image::{
    DynamicImage, GrayImage, ImageDecoder, ImageReader, Luma,
    imageops::{self, FilterType},
};
use std::{ffi::OsString, path::Path};

const SIDE: u32 = 28;
/// MNIST fits each digit into a box of this side, and puts its centre of mass in the middle.
const BOX: u32 = 20;

/// One held-out MNIST image of each digit, in order.
pub fn samples() -> Result<Vec<f32>> {
    Ok(image::load_from_memory(include_bytes!("samples.png"))?.to_luma32f().into_raw())
}

/// One digit from each file, in any size and colours.
pub fn read(files: &[OsString]) -> Result<Vec<f32>> {
    let mut pixels = Vec::new();
    for path in files.iter().map(Path::new) {
        let picture = open(path).and_then(|picture| normalise(&picture));
        pixels.extend(picture.with_context(|| format!("cannot read {}", path.display()))?);
    }
    Ok(pixels)
}

fn open(path: &Path) -> Result<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

pub fn normalise(picture: &DynamicImage) -> Result<Vec<f32>> {
    let ink = ink(picture);
    let strokes = || ink.enumerate_pixels().filter(|(.., value)| value[0] > 64);
    let (left, top) = (strokes().map(|(x, ..)| x).min(), strokes().map(|(_, y, _)| y).min());
    let (left, top) = left.zip(top).context("the picture is blank")?;
    let (width, height) =
        strokes().fold((1, 1), |(w, h), (x, y, _)| (w.max(x + 1 - left), h.max(y + 1 - top)));
    let digit = DynamicImage::from(ink).crop_imm(left, top, width, height);
    let digit = digit.resize(BOX, BOX, FilterType::Triangle).into_luma8();

    let (mut mass, mut moment_x, mut moment_y) = (0, 0, 0);
    for (x, y, &Luma([value])) in digit.enumerate_pixels() {
        let value = u32::from(value);
        (mass, moment_x, moment_y) = (mass + value, moment_x + x * value, moment_y + y * value);
    }
    let offset = |moment: u32| i64::from(SIDE / 2) - i64::from((moment + mass / 2) / mass.max(1));
    let mut canvas = GrayImage::new(SIDE, SIDE);
    imageops::replace(&mut canvas, &digit, offset(moment_x), offset(moment_y));
    // Shrinking makes thin strokes faint.
    let brightest = canvas.iter().fold(1, |most, &value| value.max(most));
    Ok(canvas.iter().map(|&value| f32::from(value) / f32::from(brightest)).collect())
}

/// How far each pixel is from the background, which is the median of the picture's border.
fn ink(picture: &DynamicImage) -> GrayImage {
    const FAINTEST: f32 = 0.25;
    let picture = picture.to_luma_alpha8();
    let (width, height) = picture.dimensions();
    // On a transparent background, ink of any colour shows in the opacity.
    let shade = |x, y| {
        let [grey, opacity] = picture[(x, y)].0.map(f32::from);
        (grey + 255.0) * opacity
    };
    let rows = (0..width).flat_map(|x| [shade(x, 0), shade(x, height - 1)]);
    let columns = (0..height).flat_map(|y| [shade(0, y), shade(width - 1, y)]);
    let mut border: Vec<f32> = rows.chain(columns).collect();
    border.sort_by(f32::total_cmp);
    let contrast = |x, y| (shade(x, y) - border[border.len() / 2]).abs();
    let most = picture.enumerate_pixels().map(|(x, y, _)| contrast(x, y)).fold(1.0, f32::max);
    GrayImage::from_fn(width, height, |x, y| {
        Luma([((contrast(x, y) / most - FAINTEST) / (1.0 - FAINTEST) * 255.0) as u8])
    })
}

/// The images as text, five to a line, each above its reading.
pub fn draw(pixels: &[f32], readings: &[(usize, f32)]) -> String {
    const SIDE: usize = self::SIDE as usize;
    let mut text = String::new();
    for (images, readings) in pixels.chunks(5 * SIDE * SIDE).zip(readings.chunks(5)) {
        for y in (0..SIDE).step_by(4) {
            for image in images.chunks(SIDE * SIDE) {
                for x in (0..SIDE).step_by(2) {
                    let is_inked = |y: usize| {
                        let cell = [0, 1, SIDE, SIDE + 1].map(|at| image[y * SIDE + x + at]);
                        usize::from(cell.iter().sum::<f32>() > 1.2)
                    };
                    text.push([' ', '▀', '▄', '█'][is_inked(y) + 2 * is_inked(y + 2)]);
                }
            }
            text.push('\n');
        }
        for (digit, chance) in readings {
            text += &format!("{:^14}", format!("{digit} ({:.0}%)", chance * 100.0));
        }
        text.push('\n');
    }
    text
}
