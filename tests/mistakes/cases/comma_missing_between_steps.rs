use ggshape::prelude::*;

model! {
    pub Net: [4] -> [2] {
        fc: Linear<4, 2> relu,
        // Fix: fc: Linear<4, 2>, relu,
    }
}

fn main() {}
