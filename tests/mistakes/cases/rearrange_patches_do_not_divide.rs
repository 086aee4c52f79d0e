use ggshape::prelude::*;

pub fn patches(x: Tensor![3, 30, 32]) {
    let _ = rearrange!(x[3, 8 * 4, 32] -> [8, 3 * 4, 32]);
    // Fix: let _ = rearrange!(x[3, 6 * 5, 32] -> [6, 3 * 5, 32]);
}

fn main() {}
