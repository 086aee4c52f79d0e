use ggshape::prelude::*;

dims!(Batch);

model! {
    pub Block: [Batch, 8, 14, 14] -> [Batch, 8, 14, 14] {
        residual { conv: Conv2d<8, 8, Win<3>> },
        // Fix: residual { conv: Conv2d<8, 8, Win<3, 1, 1>> },
    }
}

fn main() {}
