use ggshape::prelude::*;

dims!(Seq, Heads, HeadDim, Hidden, Embed = Heads * HeadDim);

pub fn heads(_x: Tensor![Seq, Embed], _y: Tensor![Seq, Hidden]) {
    let _ = _y.split_axis(Last, Heads, HeadDim);
    // Fix: let _ = _x.split_axis(Last, Heads, HeadDim);
}

fn main() {}
