use ggshape::prelude::*;

#[module]
pub struct Net {
    #[weight(rename = "dense")]
    // Fix: #[weight(name = "dense")]
    pub fc: Linear<4, 2>,
}

fn main() {}
