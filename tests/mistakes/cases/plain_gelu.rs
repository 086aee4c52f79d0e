use ggshape::prelude::*;

model! {
    pub Net: [4] -> [4] {
        gelu,
        // Fix: gelu_erf,
    }
}

fn main() {}
