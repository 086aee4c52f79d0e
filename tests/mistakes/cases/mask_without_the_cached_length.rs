use ggshape::prelude::*;

dims!(Heads, Seq, Past);

pub fn hide(scores: Tensor![Heads, Seq, Past + Seq], _new: Tensor![Seq, Seq], _old: Tensor![Seq, Past]) {
    let _ = scores + _new;
    // Fix: let _ = scores + _old.concat(Past, _new);
}

fn main() {}
