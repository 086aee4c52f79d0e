use ggshape::prelude::*;

dims!(B, Seq, Heads, D);

pub fn attend(q: Tensor![B, Seq, Heads, D], k: Tensor![B, Seq, D, Heads]) {
    let _ = q.attention(k, q, Attend::causal());
    // Fix: let _ = q.attention(k.transpose(), q, Attend::causal());
}

fn main() {}
