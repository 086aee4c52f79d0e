use ggshape::prelude::*;

dims!(Seq, Keys, D, Heads);

pub fn scores(q: Tensor![Seq, D], k: Tensor![Keys, D]) {
    let _ = einsum!(q[Seq, D], k[Keys, D] -> [Seq, Heads]);
    // Fix: let _ = einsum!(q[Seq, D], k[Keys, D] -> [Seq, Keys]);
}

fn main() {}
