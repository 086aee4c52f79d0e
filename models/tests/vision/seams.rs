//! The real VAE in tiles, against itself in one piece.

use crate::support::*;
use ggshape::prelude::*;
use ggshape_models::vision::{Autoencoder, Normalization, RgbImage, Tiling, Vae, read_image};
use image::imageops;

fn round_trips(photo: &RgbImage, tile: usize) -> [RgbImage; 2] {
    let mut vae = Autoencoder::new(open(&real("sd-vae-ft-mse")), Options::new()).unwrap();
    [None, Some(tile)].map(|tile| vae.round_trip(photo, tile, |_, _| {}).unwrap())
}

/// The differences of two images in one colour, over a region.
fn errors([a, b]: [&RgbImage; 2], colour: usize, region: impl Fn(u32, u32) -> bool) -> Vec<f32> {
    let pixels = a.enumerate_pixels().filter(|&(x, y, _)| region(x, y));
    pixels.map(|(x, y, pixel)| f32::from(pixel[colour]) - f32::from(b[(x, y)][colour])).collect()
}

#[test]
#[ignore = "needs a real checkpoint"]
fn the_error_grows_no_more_at_seams_than_inside_tiles() {
    let photo = read_image(real("small-photo.png")).unwrap();
    let [whole, tiled] = round_trips(&photo, 96);
    // Tiles start at columns 0, 56 and 112, and at rows 0 and 48.
    let is_seam = |x, y| (56..96).contains(&x) || (112..152).contains(&x) || (48..96).contains(&y);
    // Detail differs from place to place, so a region's error is taken relative to the untiled one.
    let [seams, interior] = [true, false].map(|wanted| {
        let [tiled, whole] = [&tiled, &whole].map(|image| {
            let all =
                (0..3).flat_map(|c| errors([image, &photo], c, |x, y| is_seam(x, y) == wanted));
            all.map(|error| error * error).sum::<f32>().sqrt()
        });
        tiled / whole
    });
    println!("error relative to untiled: seams {seams:.3}, interior {interior:.3}");
    assert!(seams <= interior * 1.05 && interior <= 1.1);
}

#[test]
#[ignore = "needs a real checkpoint"]
fn a_smooth_sky_has_no_colour_steps_even_in_small_tiles() {
    let photo = read_image(real("small-photo.png")).unwrap();
    let photo = imageops::crop_imm(&photo, 0, 0, 208, 64).to_image();
    let [whole, tiled] = round_trips(&photo, 64);
    // Blending alone shows that the measure can see a step.
    let (mut vae, signed) =
        (runner::<Vae>(open(&real("sd-vae-ft-mse"))).unwrap(), Normalization::SIGNED);
    let pixels = signed.to_array(&photo).unwrap();
    let blended = Tiling::new(64).grid(8).run(&pixels, |tile| vae.run(tile), |_, _| {}).unwrap();
    let blended = signed.to_images(&blended).unwrap().remove(0);

    // The sky is the top 32 rows from column 72 on. A step is a change in the mean error from one
    // band of 8 columns to the next but one, which spans a blend.
    let largest_step = |image: &RgbImage| {
        let mean = |band, colour| {
            errors([image, &whole], colour, |x, y| x / 8 == band && y < 32).iter().sum::<f32>()
                / 256.0
        };
        let steps =
            (9..24).flat_map(|band| [0, 1, 2].map(|c| (mean(band + 2, c) - mean(band, c)).abs()));
        steps.fold(0.0, f32::max)
    };
    let (ours, plain) = (largest_step(&tiled), largest_step(&blended));
    println!("largest step in levels of 255: {ours:.1}, and {plain:.1} with blending alone");
    assert!(ours <= plain / 2.0);
}
