use ggshape::prelude::*;

dims!(B, C, H, W);

pub fn up(low: Tensor![B, C, Half<H>, Half<W>], skip: Tensor![B, C, H, W]) {
    let _ = skip.concat(C, low.upsample(By::<2>, Resize::Nearest));
    // Fix: let _ = skip.concat(C, low.resize_like(skip, Resize::Nearest));
}

fn main() {}
