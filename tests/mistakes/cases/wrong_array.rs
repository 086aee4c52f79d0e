use ggshape::prelude::*;

dims!(Batch);

model! {
    pub Net: [Batch, 784] -> [Batch, 10] { fc: Linear<784, 10> }
}

pub fn read(runner: &mut Runner<Net>, _square: &Array![Batch, 28, 28], _flat: &Array![Batch, 784]) {
    let _ = runner.run(_square);
    // Fix: let _ = runner.run(_flat);
}

fn main() {}
