use ggshape::prelude::*;

dims!(Batch, Channels = 64, Height = 64, Width = 64);

pub fn scale(x: Tensor![Batch, Channels, Height, Width], gain: Tensor![Channels]) {
    let _ = x * gain;
    // Fix: let _ = x * gain.broadcast();
}

fn main() {}
