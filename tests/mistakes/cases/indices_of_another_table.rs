use ggshape::prelude::*;

dims!(Seq, Vocab, Context, Embed);

pub fn embed(places: &Embedding<Context, Embed>, _tokens: Tensor![Seq; Below<Vocab>]) {
    let _ = places.forward(_tokens);
    // Fix: let _ = places.forward(positions(Seq, Context));
}

fn main() {}
