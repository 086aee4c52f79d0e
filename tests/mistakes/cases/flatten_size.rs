use ggshape::prelude::*;

dims!(Batch);

model! {
    pub Net: [Batch, 1, 32, 32] -> [Batch, 10] {
        conv: Conv2d<1, 16, Win<5>>, max_pool(Win<4, 4>), flatten,
        fc: Linear<400, 10>,
        // Fix: fc: Linear<784, 10>,
    }
}

fn main() {}
