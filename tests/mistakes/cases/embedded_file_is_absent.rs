use ggshape::prelude::*;

#[module]
#[weight(ignore = "")]
pub struct Net {}

fn main() {
    let _ = include_weights!(Net, "no such file.safetensors");
    // Fix: let _ = include_weights!(Net, env!("LENET"));
}
