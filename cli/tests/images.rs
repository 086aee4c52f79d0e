//! `classify`, `vae` and `bench --size`.

mod support;

use ggshape::prelude::*;
use ggshape_models::vision::{ImageFile, Images, Normalization, RgbImage, read_image};
use std::{fs, path::Path, process::Command};
use support::*;

const FIXTURES: &str = "../tests/fixtures/vision";

fn vision(arguments: &str) -> Command {
    ggshape(&arguments.replace('@', &format!("{FIXTURES}/")))
}

fn recorded<S: ggshape::Shape>(model: &str, name: &str) -> Array<S> {
    Array::read_safetensors(format!("{FIXTURES}/{model}/reference.safetensors"), name).unwrap()
}

fn save(path: &Path, image: &RgbImage) {
    ImageFile::new(path, image.dimensions(), &[]).unwrap().write(image).unwrap();
}

#[test]
fn classify_prints_timms_five_best() {
    let logits: Array![1, 1000] = recorded("basic", "logits");
    let best = json(&mut vision("classify --model @basic @rotated.png"));
    let (index, total) = (logits.argmax().unwrap(), logits.map(f32::exp).sum());
    assert_eq!((best.as_array().unwrap().len(), &best[0]["index"]), (5, &index.into()));
    let score = best[0]["score"].as_f64().unwrap() as f32;
    assert!((score - logits[index].exp() / total).abs() < 1e-4);

    let text = stdout(&mut vision("classify --model @basic @clean.png"));
    assert!(text.lines().next().unwrap().ends_with(best[0]["label"].as_str().unwrap()), "{text}");
}

#[test]
fn vae_writes_what_diffusers_decodes() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.png", "out.png"].map(|name| folder.path().join(name));
    let [pixels, decoded] = ["pixels", "decoded"].map(|name| {
        let array: Images = recorded("vae", name);
        Normalization::SIGNED.to_images(&array).unwrap().remove(0)
    });
    save(&input, &pixels);
    assert_eq!(stdout(vision("vae --model @vae").args([&input, &output])), "");
    let ours = read_image(&output).unwrap();
    assert_eq!(ours.dimensions(), decoded.dimensions());
    assert!(ours.iter().zip(&*decoded).all(|(a, b)| a.abs_diff(*b) <= 1));

    stdout(vision("vae --model @vae --tile 32 @clean.png").arg(&output));
    assert_eq!(read_image(&output).unwrap().dimensions(), (70, 45));
}

#[test]
fn a_refusal_gives_its_cause_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output, unknown] = ["in.bmp", "out.png", "out.x"].map(|n| folder.path().join(n));
    save(&input, &RgbImage::new(8, 8));
    assert_fails(vision("vae --model @vae").args([&input, &input]), "would replace the input");
    assert_fails(vision("vae --model absent").args([&input, &unknown]), "must end in .png");
    assert_fails(vision("vae --model @vae --tile 0").args([&input, &output]), "pixels or more");
    assert_fails(vision("vae --model @unet-conv").args([&input, &output]), "AutoencoderKL");
    assert_fails(vision("vae --model @basic").args([&input, &output]), "no diffusers VAE");
    assert_fails(vision("classify --model TINY").arg(&input), "no timm classifier");
    assert_fails(
        &mut vision("classify --model @basic @basic/config.json"),
        "cannot read the image",
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn bench_times_a_resnet_and_a_vae() {
    for model in ["@bottleneck", "@vae"] {
        let timing = json(&mut vision(&format!("bench --model {model} --size 32")));
        assert!(timing["median_ms"].as_f64().unwrap() > 0.0);
        assert_fails(&mut vision(&format!("bench --model {model} --size 1000000")), "limit");
    }
    assert_fails(&mut vision("bench --model @vae --size 30"), "multiples of 4");
    assert_fails(&mut vision("bench --model TINY --size 32"), "--size is for");
}
