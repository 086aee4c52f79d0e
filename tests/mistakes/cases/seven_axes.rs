use ggshape::prelude::*;

pub fn deep(_: Tensor![1, 2, 3, 4, 5, 6, 7]) {}
// Fix: pub fn deep(_: Tensor![1, 2, 3, 4, 5, 6 * 7]) {}

fn main() {}
