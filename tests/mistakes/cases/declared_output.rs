use ggshape::prelude::*;

dims!(Batch);

model! {
    pub Net: [Batch, 64] -> [Batch, 10] {
    // Fix: pub Net: [Batch, 64] -> [Batch, 100] {
        fc: Linear<64, 100>,
    }
}

fn main() {}
