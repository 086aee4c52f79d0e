use ggshape::prelude::*;

dims!(Seq, Heads, HeadDim);

pub fn heads(q: Tensor![Seq, Heads * HeadDim]) {
    let _ = q.split(HeadDim, Heads);
    // Fix: let _ = q.split(Heads, HeadDim).swap(Heads, HeadDim);
}

fn main() {}
