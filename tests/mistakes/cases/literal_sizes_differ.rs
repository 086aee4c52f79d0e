use ggshape::prelude::*;

pub fn add(x: Tensor![4], y: Tensor![2]) {
    let _ = x + y;
    // Fix: let _ = x + y.repeat(Last, Fixed::<2>).literal(Last);
}

fn main() {}
