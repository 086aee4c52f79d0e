use ggshape::prelude::*;

dims!(Embed, Heads, HeadDim = Embed / Heads);

pub fn head(_: Tensor![Embed / Heads]) {}
// Fix: pub fn head(_: Tensor![HeadDim]) {}

fn main() {}
