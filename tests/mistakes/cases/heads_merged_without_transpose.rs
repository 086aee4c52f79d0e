use ggshape::prelude::*;

dims!(Seq, Heads, HeadDim);

pub fn join(x: Tensor![Heads, Seq, HeadDim]) -> Tensor![Seq, Heads * HeadDim] {
    x.merge(Heads, HeadDim)
    // Fix: x.swap(Heads, Seq).merge(Heads, HeadDim)
}

fn main() {}
