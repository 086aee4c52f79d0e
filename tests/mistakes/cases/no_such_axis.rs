use ggshape::prelude::*;

dims!(Batch, Seq, Vocab);

pub fn chances(scores: Tensor![Batch, Vocab]) -> Tensor![Batch, Vocab] {
    scores.softmax(Seq)
    // Fix: scores.softmax(Vocab)
}

fn main() {}
