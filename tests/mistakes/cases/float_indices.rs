use ggshape::prelude::*;

dims!(Seq, Vocab, Embed);

pub fn embed(table: &Embedding<Vocab, Embed>, _ids: Tensor![Seq; Below<Vocab>], _x: Tensor![Seq]) {
    let _ = table.forward(_x);
    // Fix: let _ = table.forward(_ids);
}

fn main() {}
