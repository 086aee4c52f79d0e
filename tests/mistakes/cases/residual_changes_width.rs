use ggshape::prelude::*;

dims!(Batch, Embed, Hidden);

model! {
    pub Block: [Batch, Embed] -> [Batch, Embed] {
        residual { up: Linear<Embed, Hidden>, relu },
        // Fix: residual { up: Linear<Embed, Hidden>, relu, down: Linear<Hidden, Embed> },
    }
}

fn main() {}
