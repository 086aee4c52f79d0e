use ggshape::prelude::*;

pub fn scale(x: Tensor![8, 64, 32], gain: Tensor![64]) {
    let _ = x * gain.along(At::<2>);
    // Fix: let _ = x * gain.along(At::<1>);
}

fn main() {}
