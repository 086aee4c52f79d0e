use ggshape::prelude::*;

dims!(Batch, Heads, Seq, Keys);

pub fn bias(scores: Tensor![Batch, Heads, Seq, Keys], bias: Tensor![Seq, Heads]) {
    let _ = scores + bias.broadcast();
    // Fix: let _ = scores + bias.transpose().broadcast();
}

fn main() {}
