use ggshape::prelude::*;

dims!(Batch, Seq, Keys);

pub fn hide(scores: Tensor![Batch, Seq, Keys], mask: Tensor![Keys, Seq; Bool]) {
    let _ = scores.masked_fill(mask, f32::NEG_INFINITY);
    // Fix: let _ = scores.masked_fill(mask.transpose(), f32::NEG_INFINITY);
}

fn main() {}
