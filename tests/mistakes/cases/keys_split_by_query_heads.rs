use ggshape::prelude::*;

dims!(Seq, Heads, KvHeads, HeadDim);

pub fn keys(k: Tensor![Seq, KvHeads * HeadDim]) {
    let _ = k.split(Heads, HeadDim);
    // Fix: let _ = k.split(KvHeads, HeadDim);
}

fn main() {}
