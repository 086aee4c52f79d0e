use ggshape::prelude::*;

model! {
    pub Net: [1, 8, 7, 7] -> [1, 8, 7, 7] {
        residual { max_pool(Win<2, 2>), upsample(By<2>, Resize::Nearest) },
        // Fix: residual { max_pool(Win<2, 2>), resize(Fixed<7>, Fixed<7>, Resize::Nearest) },
    }
}

fn main() {}
