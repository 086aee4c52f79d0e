use ggshape::prelude::*;

dims!(B, Seq, H, D);

pub fn attend(x: Tensor![B, Seq, H, D], mask: Tensor![B, Seq]) {
    let _ = x.attention(x, x, Attend::all().padding(mask));
    // Fix: let _ = x.attention(x, x, Attend::all().padding(mask.gt(0.0)));
}

fn main() {}
