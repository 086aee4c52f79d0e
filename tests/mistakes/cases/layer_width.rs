use ggshape::prelude::*;

dims!(Batch);

model! {
    pub Mlp: [Batch, 784] -> [Batch, 10] {
        fc1: Linear<784, 128>, relu,
        fc2: Linear<64, 10>,
        // Fix: fc2: Linear<128, 10>,
    }
}

fn main() {}
