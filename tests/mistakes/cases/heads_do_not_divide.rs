use ggshape::prelude::*;

dims!(Embed = 768, Heads = 10, HeadDim = Embed / Heads);
// Fix: dims!(Embed = 768, Heads = 12, HeadDim = Embed / Heads);

fn main() {}
