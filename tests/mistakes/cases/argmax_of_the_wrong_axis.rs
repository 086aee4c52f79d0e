use ggshape::prelude::*;

dims!(Seq, Vocab, Embed);

pub fn next(embed: &Embedding<Vocab, Embed>, scores: Tensor![Seq, Vocab]) {
    let _ = embed.forward(scores.argmax(Seq));
    // Fix: let _ = embed.forward(scores.argmax(Vocab));
}

fn main() {}
