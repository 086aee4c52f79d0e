use ggshape::prelude::*;

dims!(Seq, Embed, Hidden);

pub fn mlp(up: &Linear<Embed, Hidden>, norm: &RmsNorm<Embed>, x: Tensor![Seq, Embed]) {
    let _ = norm.forward(up.forward(x));
    // Fix: let _ = up.forward(norm.forward(x));
}

fn main() {}
