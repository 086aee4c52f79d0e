use ggshape::prelude::*;

dims!(Batch, Seq, Embed);

pub fn mix(conv: &Conv1d<Embed, Embed, Win<3>>, x: Tensor![Batch, Seq, Embed]) {
    let _ = conv.forward(x);
    // Fix: let _ = conv.forward(x.swap(Seq, Embed));
}

fn main() {}
