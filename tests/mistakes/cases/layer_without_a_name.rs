use ggshape::prelude::*;

model! {
    pub Net: [4] -> [2] {
        Linear<4, 2>,
        // Fix: fc: Linear<4, 2>,
    }
}

fn main() {}
