use ggshape::prelude::*;

pub fn flip(x: Tensor![2, 3]) {
    let _ = rearrange!(x, "a b -> b a");
    // Fix: let _ = rearrange!(x[2, 3] -> [3, 2]);
}

fn main() {}
