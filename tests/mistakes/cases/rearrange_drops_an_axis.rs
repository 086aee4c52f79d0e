use ggshape::prelude::*;

dims!(Seq, Heads, HeadDim);

pub fn join(x: Tensor![Heads, Seq, HeadDim]) {
    let _ = rearrange!(x[Heads, Seq, HeadDim] -> [Seq, HeadDim]);
    // Fix: let _ = rearrange!(x[Heads, Seq, HeadDim] -> [Seq, Heads * HeadDim]);
}

fn main() {}
