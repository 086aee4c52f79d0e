use ggshape::prelude::*;

dims!(Heads, Seq, Past, HeadDim);

pub fn scores(q: Tensor![Heads, Seq, HeadDim], k: Tensor![Heads, Past, HeadDim]) {
    let _ = q.matmul(k);
    // Fix: let _ = q.matmul(k.swap(Past, HeadDim));
}

fn main() {}
