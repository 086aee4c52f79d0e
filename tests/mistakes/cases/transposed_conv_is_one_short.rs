use ggshape::prelude::*;

model! {
    pub Up: [1, 8, 7, 7] -> [1, 8, 14, 14] { up: ConvTranspose2d<8, 8, Win<3, 2, 1>> }
    // Fix: pub Up: [1, 8, 7, 7] -> [1, 8, 14, 14] { up: ConvTranspose2d<8, 8, Win<4, 2, 1>> }
}

fn main() {}
