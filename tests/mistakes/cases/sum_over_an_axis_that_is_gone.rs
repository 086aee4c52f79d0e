use ggshape::prelude::*;

dims!(Batch, Seq, Embed);

pub fn pool(x: Tensor![Batch, Seq, Embed]) {
    let _ = x.mean(Seq).sum(Seq);
    // Fix: let _ = x.mean(Seq).sum(Embed);
}

fn main() {}
