use super::*;
use image::{DynamicImage, Rgba, RgbaImage, imageops::FilterType};

fn chances(pixels: Vec<f32>) -> Array![Batch, 10] {
    let model = WEIGHTS.load().unwrap();
    model.runner().run(&Array::from_vec(pixels).unwrap()).unwrap()
}

#[test]
fn samples_get_pytorchs_scores() {
    #[module]
    struct Recorded {
        scores: Param![10, 10],
    }
    let recorded = Model::<Recorded>::from_bytes(&include_bytes!("sample-scores.safetensors")[..]);
    let scores = recorded.unwrap().runner().call(|file, ()| file.scores.get(), ()).unwrap();

    let chances = chances(pictures::samples().unwrap());
    for (digit, (ours, theirs)) in chances.rows().zip(scores.rows()).enumerate() {
        assert_eq!(likeliest(ours).0, digit);
        for (chance, score) in ours.iter().zip(theirs) {
            assert!(((chance / ours[digit]).ln() - (score - theirs[digit])).abs() < 1e-4);
        }
    }
}

#[test]
fn digits_are_read_in_any_size_place_and_colours() {
    let samples = image::load_from_memory(include_bytes!("samples.png")).unwrap();
    let styles: [fn(u8) -> [u8; 4]; 4] = [
        |ink| [230 - ink / 2, 220 - ink / 2, 200, 255],
        |ink| [ink, ink, 30, 255],
        |ink| [0, 0, 0, ink],
        |ink| [255, 255, 255, ink],
    ];
    for style in styles {
        for digit in 0..10 {
            let large =
                samples.crop_imm(0, digit * 28, 28, 28).resize(140, 140, FilterType::Triangle);
            let large = large.into_luma8();
            let picture = RgbaImage::from_fn(300, 200, |x, y| {
                Rgba(style(large.get_pixel_checked(x.wrapping_sub(150), y).map_or(0, |ink| ink[0])))
            });
            let pixels = pictures::normalise(&picture.into()).unwrap();
            assert_eq!(likeliest(&chances(pixels)).0, digit as usize);
        }
    }
    assert!(pictures::normalise(&DynamicImage::new_rgb8(9, 9)).is_err());
}
