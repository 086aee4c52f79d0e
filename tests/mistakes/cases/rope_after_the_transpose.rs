use ggshape::prelude::*;

dims!(Seq, Heads, HeadDim);

pub fn turn(q: Tensor![Seq, Heads, HeadDim], rope: Rope) {
    let _ = q.swap(Seq, Heads).rope(arange(Seq), rope);
    // Fix: let _ = q.rope(arange(Seq), rope).swap(Seq, Heads);
}

fn main() {}
