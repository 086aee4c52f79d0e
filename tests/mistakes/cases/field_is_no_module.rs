use ggshape::prelude::*;

#[module]
pub struct Net {
    pub layers: Vec<Linear<8, 8>>,
    // Fix: pub layers: Repeat<Linear<8, 8>, 3>,
}

fn main() {}
