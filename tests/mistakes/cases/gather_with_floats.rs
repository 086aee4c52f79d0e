use ggshape::prelude::*;

dims!(Seq, Vocab);

pub fn pick(scores: Tensor![Seq, Vocab], targets: Tensor![Seq, 1]) {
    let _ = scores.gather(Vocab, targets);
    // Fix: let _ = scores.gather(Vocab, targets.to_index(Vocab));
}

fn main() {}
