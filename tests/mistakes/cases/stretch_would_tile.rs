use ggshape::prelude::*;

pub fn add(x: Tensor![3, 4], y: Tensor![3, 2]) {
    let _ = x + y.stretch();
    // Fix: let _ = x + y.sum(Last).unsqueeze(Last).stretch();
}

fn main() {}
