use ggshape::prelude::*;

dims!(Batch, Height, Width);

model! {
    pub Net: [Batch, 3, Height, Width] -> [Batch, 8, Height, Width] {
        conv: Conv2d<1, 8, Win<3, 1, 1>>,
        // Fix: conv: Conv2d<3, 8, Win<3, 1, 1>>,
    }
}

fn main() {}
