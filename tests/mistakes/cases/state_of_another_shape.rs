use ggshape::prelude::*;

dims!(Seq, Hidden);

pub fn keep(state: &State![Hidden], x: Tensor![Seq, Hidden]) {
    state.set(x);
    // Fix: state.set(x.last(Seq));
}

fn main() {}
