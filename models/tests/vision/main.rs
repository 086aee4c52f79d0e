//! The image models against timm and diffusers. `scripts/make_vision_fixtures.py` makes the
//! fixtures, and the ignored tests need `scripts/prepare_vision.py`.

mod diffusion;
mod images;
mod resnet;
mod seams;
mod support;
mod tiling;

#[test]
fn the_definitions_stay_short() {
    let count = |source: &str| {
        let lines = source.lines().map(str::trim);
        lines.filter(|line| !line.is_empty() && !line.starts_with("//")).count()
    };
    let shared = count(include_str!("../../src/vision/blocks.rs"));
    assert!(count(include_str!("../../src/vision/resnet.rs")) <= 70);
    assert!(count(include_str!("../../src/vision/vae.rs")) + shared <= 160);
    assert!(count(include_str!("../../src/vision/unet.rs")) + shared <= 240);
}
