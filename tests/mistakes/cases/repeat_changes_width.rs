use ggshape::prelude::*;

dims!(Batch, Embed, Hidden);

model! {
    pub Stack: [Batch, Embed] -> [Batch, Embed] {
        layers: Repeat<Linear<Embed, Hidden>, 4>,
        // Fix: layers: Repeat<Linear<Embed, Embed>, 4>,
    }
}

fn main() {}
