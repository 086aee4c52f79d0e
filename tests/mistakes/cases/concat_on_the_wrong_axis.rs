use ggshape::prelude::*;

dims!(Past, Seq, Embed);

pub fn append(old: Tensor![Past, Embed], new: Tensor![Seq, Embed]) {
    let _ = old.concat(Embed, new);
    // Fix: let _ = old.concat(Past, new);
}

fn main() {}
