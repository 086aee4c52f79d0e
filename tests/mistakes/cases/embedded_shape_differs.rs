use ggshape::prelude::*;

#[module]
#[weight(ignore = "conv1" | "conv2" | "fc1")]
pub struct Head<Classes: Dim> {
    pub fc2: Linear<120, Classes>,
}

pub static WEIGHTS: Embedded<Head<Fixed<12>>> = include_weights!(Head<12>, env!("LENET"));
// Fix: pub static WEIGHTS: Embedded<Head<Fixed<10>>> = include_weights!(Head<10>, env!("LENET"));

fn main() {}
