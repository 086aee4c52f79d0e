use ggshape::prelude::*;

pub fn rope() -> Rope {
    Rope::new(10000.0)
    // Fix: Rope::new(10000.0, Pairing::Halves)
}

fn main() {}
