use ggshape::prelude::*;

pub fn empty(_: Tensor![0, 3]) {}
// Fix: pub fn empty(_: Tensor![1, 3]) {}

fn main() {}
