use ggshape::prelude::*;

dims!(Heads, KvHeads, Group = Heads / KvHeads, Seq, D);

pub fn scores(q: Tensor![KvHeads * Group, Seq, D], k: Tensor![KvHeads, D, Seq]) {
    let _ = q.matmul(k);
    // Fix: let _ = q.matmul(k.repeat_interleave(KvHeads, Group));
}

fn main() {}
