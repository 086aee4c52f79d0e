use ggshape::prelude::*;

dims!(B, H, W);

model! {
    pub Down: [B, 8, H, W] -> [B, 16, Half<H>, Half<W>] {
        let input, conv: Conv2d<8, 16, Win<3, 2, 1>>,
        let skip = { from input, project: Conv2d<8, 16, Win<1>> }, + skip,
        // Fix: let skip = { from input, project: Conv2d<8, 16, Win<1, 2>> }, + skip,
    }
}

fn main() {}
