use ggshape::prelude::*;

dims!(Height, Width, Channels);

pub fn channels_first(x: Tensor![Height, Width, Channels]) {
    let _ = x.permute((Channels, Height, Height));
    // Fix: let _ = x.permute((Channels, Height, Width));
}

fn main() {}
