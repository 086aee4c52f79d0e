use ggshape::prelude::*;

dims!(B, Seq, Keys, H, D);

type Real<Len> = Tensor![B, Len; Bool];

pub fn cross(q: Tensor![B, Seq, H, D], kv: Tensor![B, Keys, H, D], real: (Real<Seq>, Real<Keys>)) {
    let _ = q.attention(kv, kv, Attend::all().padding(real.0));
    // Fix: let _ = q.attention(kv, kv, Attend::all().padding(real.1));
}

fn main() {}
