use ggshape::prelude::*;

model! {
    pub Net: [4] => [2] { fc: Linear<4, 2> }
    // Fix: pub Net: [4] -> [2] { fc: Linear<4, 2> }
}

fn main() {}
