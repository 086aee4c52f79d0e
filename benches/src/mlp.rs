//! What one call costs when there is almost nothing to compute.

use crate::timing::warm_ms;
use anyhow::{Result, ensure};
use ggshape::prelude::*;
use serde_json::{Value, json};
use std::{hint::black_box, num::NonZero, path::Path};

model! {
    Mlp: [1, 64] -> [1, 8] {
        fc1: Linear<64, 64>, relu,
        fc2: Linear<64, 64>, relu,
        fc3: Linear<64, 8>,
    }
}

/// Enough calls that reading the clock does not count.
const CALLS: u32 = 1000;
const REPETITIONS: NonZero<u32> = NonZero::new(51).unwrap();

/// Takes the weights, input and expected output that the peers get.
pub fn measure(folder: &Path, options: Options) -> Result<Value> {
    let checkpoint = ggshape_models::open(folder.join("model.safetensors"))?;
    let mut runner = Blueprint::<Mlp>::new(checkpoint, options)?.load()?.runner();
    let input = <Array![1, 64]>::read_npy(folder.join("x.npy"))?;
    let expected = Array::read_npy(folder.join("expected.npy"))?;
    ensure!(runner.run(&input)?.is_close(&expected, 1e-5), "the output is not PyTorch's");

    let mut calls =
        || Ok((0..CALLS).try_for_each(|_| runner.run(black_box(&input)).map(|_scores| ()))?);
    let all_ms = warm_ms(REPETITIONS, &mut calls)?;
    let mut outcome = Ok(());
    let allocations = allocation_counter::measure(|| outcome = calls()).count_total;
    outcome?;
    let each = |total: f64| total / f64::from(CALLS);
    Ok(json!({"median_ms": each(all_ms), "allocations": each(allocations as f64)}))
}
