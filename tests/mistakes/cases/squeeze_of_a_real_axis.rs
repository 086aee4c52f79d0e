use ggshape::prelude::*;

dims!(Batch, Embed);

pub fn first(x: Tensor![Batch, 1, Embed]) {
    let _ = x.squeeze(Batch);
    // Fix: let _ = x.squeeze(At::<1>);
}

fn main() {}
