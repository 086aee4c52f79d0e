use ggshape::prelude::*;

dims!(Features);

#[module]
#[weight(ignore = "conv1" | "conv2" | "fc1")]
pub struct Draft {
    pub head: Linear<Features, 10>,
}

#[module]
#[weight(ignore = "conv1" | "conv2" | "fc1")]
pub struct Net {
    pub fc2: Linear<Features, 10>,
}

fn main() {
    let _ = include_weights!(Draft, env!("LENET"));
    // Fix: let _ = include_weights!(Net, env!("LENET"));
}
