use ggshape::prelude::*;

dims!(Seq, Embed);

pub fn centre(x: Tensor![Seq, Embed]) -> Tensor![Seq, Embed] {
    x - x.mean(Embed)
    // Fix: x - x.mean(Embed).broadcast()
}

fn main() {}
