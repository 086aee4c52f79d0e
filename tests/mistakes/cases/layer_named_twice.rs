use ggshape::prelude::*;

model! {
    pub Net: [4] -> [2] {
        fc: Linear<4, 4>,
        fc: Linear<4, 2>,
        // Fix: head: Linear<4, 2>,
    }
}

fn main() {}
