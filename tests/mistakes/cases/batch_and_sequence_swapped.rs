use ggshape::prelude::*;

dims!(Batch, Seq, Embed);

pub fn add(x: Tensor![Batch, Seq, Embed], y: Tensor![Seq, Batch, Embed]) {
    let _ = x + y;
    // Fix: let _ = x + y.swap(Seq, Batch);
}

fn main() {}
