use ggshape::prelude::*;

pub fn stem(conv: &Conv2d<Rgb, Features, Win<3>>, x: Tensor![1, Rgb, 8, 8]) {
    let _ = conv.forward(x.last(At::<0>));
    // Fix: let _ = conv.forward(x);
}

dims!(Rgb = 3, Features);

fn main() {}
