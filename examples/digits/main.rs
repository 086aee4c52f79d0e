//! Reads handwritten digits with a small CNN whose weights are inside the binary.
//!
//! `cargo run --release --example digits [IMAGE]...`. `train.py` makes the weights.

mod pictures;

use ggshape::prelude::*;

dims!(Batch);

model! {
    /// Scores each of the ten digits.
    pub LeNet: [Batch, 1, 28, 28] -> [Batch, 10] {
        conv1: Conv2d<1, 6, Win<5, 1, 2>>, relu, max_pool(Win<2, 2>),
        conv2: Conv2d<6, 16, Win<5>>, relu, max_pool(Win<2, 2>),
        flatten,
        fc1: Linear<400, 120>, relu,
        fc2: Linear<120, 10>, softmax(Last),
    }
}

static WEIGHTS: Embedded<LeNet> = include_weights!(LeNet, "lenet.safetensors");

fn main() -> anyhow::Result<()> {
    let files: Vec<_> = std::env::args_os().skip(1).collect();
    let pixels = if files.is_empty() { pictures::samples()? } else { pictures::read(&files)? };
    let images: Array![Batch, 1, 28, 28] = Array::from_vec(pixels)?;

    let blueprint = WEIGHTS.blueprint(Options::new())?;
    println!("{}\n", blueprint.plan(&[Batch.is(images.sizes()[0])])?);

    let chances = blueprint.load()?.runner().run(&images)?;
    let readings: Vec<_> = chances.rows().map(likeliest).collect();
    print!("{}", pictures::draw(&images, &readings));
    Ok(())
}

fn likeliest(chances: &[f32]) -> (usize, f32) {
    chances.iter().copied().enumerate().fold((0, 0.0), |a, b| if b.1 > a.1 { b } else { a })
}

#[cfg(test)]
mod tests;
