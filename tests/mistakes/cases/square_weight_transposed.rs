use ggshape::prelude::*;

dims!(Seq, In = 64, Out = 64);

pub fn project(x: Tensor![Seq, In], weight: &Param![Out, In]) {
    let _ = x.matmul(weight.get());
    // Fix: let _ = x.matmul(weight.get().transpose());
}

fn main() {}
