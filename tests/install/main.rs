//! The program that `scripts/test-install` builds outside the checkout, with ggshape renamed to `nn`.

use nn::prelude::*;

dims!(Batch);

model! {
    LeNet: [Batch, 1, 28, 28] -> [Batch, 10] {
        conv1: Conv2d<1, 6, Win<5, 1, 2>>, relu, max_pool(Win<2, 2>),
        conv2: Conv2d<6, 16, Win<5>>, relu, max_pool(Win<2, 2>),
        flatten,
        fc1: Linear<400, 120>, relu,
        fc2: Linear<120, 10>,
    }
}

static WEIGHTS: Embedded<LeNet> = include_weights!(LeNet, "lenet.safetensors");

#[module]
struct Sum {
    fc: Linear<64, 8>,
}

fn main() -> nn::Result<()> {
    let seven = <Array![Batch, 1, 28, 28]>::from_fn([1, 1, 28, 28], |[.., y, x]| {
        let is_bar = (6..9).contains(&y) && (7..21).contains(&x);
        let is_stem = (6..25).contains(&y) && (x + y / 2).abs_diff(23) < 2;
        f32::from(is_bar || is_stem)
    })?;
    let scores = WEIGHTS.load()?.runner().run(&seven)?;
    let digit = (0..10).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or_default();

    // Quantised products are where ggml's code differs most between CPUs.
    let ones = Checkpoint::from_tensors([("fc.weight", &[8, 64][..], &[1.0; 512][..])])?;
    let model = Blueprint::<Sum>::new(ones, Options::new().weights(WeightType::Q4_0))?.load()?;
    let sums = model.runner().call(|sum, x: Tensor![64]| sum.fc.forward(x), &[0.5; 64])?;

    println!("digit {digit}, sum {:.1}", sums[7]);
    Ok(())
}
