use ggshape::prelude::*;

#[module]
#[weight(ignore = "")]
pub struct Net {}

fn main() {
    let _ = include_weights!(Net, "embedded_file_is_no_checkpoint.rs");
    // Fix: let _ = include_weights!(Net, env!("LENET"));
}
