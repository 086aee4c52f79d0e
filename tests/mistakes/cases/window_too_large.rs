use ggshape::prelude::*;

pub fn pool(x: Tensor![1, 1, 400, 400]) {
    let _ = x.avg_pool(Win::<100, 100>);
    // Fix: let _ = x.avg_pool(ggshape::BigWin::<100, 100>);
}

fn main() {}
