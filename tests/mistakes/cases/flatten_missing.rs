use ggshape::prelude::*;

dims!(Batch);

model! {
    pub Net: [Batch, 1, 28, 28] -> [Batch, 10] {
        conv: Conv2d<1, 4, Win<4, 4>>,
        fc: Linear<196, 10>,
        // Fix: flatten, fc: Linear<196, 10>,
    }
}

fn main() {}
