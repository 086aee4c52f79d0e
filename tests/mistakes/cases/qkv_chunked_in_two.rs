use ggshape::prelude::*;

dims!(Seq, Embed);

pub fn heads(qkv: Tensor![Seq, 3 * Embed]) {
    let [_q, _k] = qkv.chunk(Last);
    // Fix: let [_q, _k, _v] = qkv.chunk(Last);
}

fn main() {}
