use ggshape::prelude::*;

pub fn double(x: Tensor![3]) -> Tensor![3] {
    x * 2
    // Fix: x * 2.0
}

fn main() {}
