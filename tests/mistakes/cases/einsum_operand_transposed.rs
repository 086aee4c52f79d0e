use ggshape::prelude::*;

dims!(Seq, Keys, D);

pub fn scores(q: Tensor![Seq, D], k: Tensor![Keys, D]) {
    let _ = einsum!(q[Seq, D], k[D, Keys] -> [Seq, Keys]);
    // Fix: let _ = einsum!(q[Seq, D], k[Keys, D] -> [Seq, Keys]);
}

fn main() {}
