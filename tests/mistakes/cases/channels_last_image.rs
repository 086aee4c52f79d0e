use ggshape::prelude::*;

dims!(Batch, Height, Width, Rgb);

pub fn normalise(norm: &BatchNorm<Rgb>, x: Tensor![Batch, Height, Width, Rgb]) {
    let _ = norm.forward(x);
    // Fix: let _ = norm.forward(x.permute((Batch, Rgb, Height, Width)));
}

fn main() {}
