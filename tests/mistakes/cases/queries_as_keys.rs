use ggshape::prelude::*;

dims!(Seq, Context, Heads, KvHeads, HeadDim);

type Cache = KvCache<Context, KvHeads, HeadDim>;

pub fn attend(cache: &Cache, q: Tensor![Seq, Heads, HeadDim], kv: Tensor![Seq, KvHeads, HeadDim]) {
    let _ = cache.attend(q, q, kv, Attend::causal());
    // Fix: let _ = cache.attend(q, kv, kv, Attend::causal());
}

fn main() {}
