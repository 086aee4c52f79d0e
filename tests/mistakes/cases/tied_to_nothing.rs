use ggshape::prelude::*;

dims!(Vocab, Embed);

#[module]
pub struct Net {
    pub embed: Embedding<Vocab, Embed>,
    #[weight(tied = embedding)]
    // Fix: #[weight(tied = embed)]
    pub head: Linear<Embed, Vocab>,
}

fn main() {}
