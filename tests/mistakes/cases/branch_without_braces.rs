use ggshape::prelude::*;

model! {
    pub Net: [4] -> [4] {
        let gate = sigmoid, * gate,
        // Fix: let gate = { sigmoid }, * gate,
    }
}

fn main() {}
