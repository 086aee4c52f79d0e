//! Linear and embedding layers, for each way of storing a weight, against sums in f64.

use crate::support::*;
use ggshape::prelude::*;
use ggshape_sys::{ggml_get_type_traits, ggml_quantize_chunk};

dims!(Tokens, In, Out);

#[module]
struct Tied {
    head: Linear<In, Out>,
    #[weight(tied = head)]
    table: Embedding<Out, In>,
}

/// A random matrix as ggml stores it, and the values that this stands for.
fn stored(kind: WeightType, rows: usize, columns: usize) -> (Checkpoint, Vec<f32>) {
    let (file, values) = stored_bytes(kind, rows, columns);
    (Checkpoint::from_bytes(file).unwrap(), values)
}

fn stored_bytes(kind: WeightType, rows: usize, columns: usize) -> (Vec<u8>, Vec<f32>) {
    let (mut values, importance) = (noise(1, rows * columns), vec![1.0; columns]);
    let mut blocks = vec![0u32; values.len()];
    ggshape_sys::init().unwrap();
    // SAFETY: no type is larger than f32, so both buffers have room for whole rows.
    let len = unsafe {
        let (to, id) = (blocks.as_mut_ptr().cast(), kind.id());
        let (rows, columns) = (rows as i64, columns as i64);
        let len =
            ggml_quantize_chunk(id, values.as_ptr(), to, 0, rows, columns, importance.as_ptr());
        if let Some(decode) = (*ggml_get_type_traits(id)).to_float {
            decode(to, values.as_mut_ptr(), rows * columns);
        }
        len
    };
    let data = &bytemuck::cast_slice(&blocks)[..len];
    (gguf("head.weight", &[rows, columns], kind.id(), data), values)
}

fn check(model: &Model<Tied>, weights: &[f32], token_counts: &[usize], tolerance: f64) {
    let (columns, rows) = (model.size(In).unwrap(), model.size(Out).unwrap());
    let mut runner = model.runner();
    for &tokens in token_counts {
        // Not the weights' seed: a row times itself is so large that one rounding passes the tolerance.
        let x = Array::new([tokens, columns], noise(tokens + 1, tokens * columns)).unwrap();
        let y = runner.call(|m, x: Tensor![Tokens, In]| m.head.forward(x), &x).unwrap();
        let dot = |a: &[f32], b: &[f32]| -> f64 {
            a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
        };
        let expected = x.rows().flat_map(|x| weights.chunks(columns).map(move |w| dot(x, w)));
        assert_close(&y, &expected.collect::<Vec<_>>(), tolerance * (columns as f64).sqrt());
    }
    let ids: Vec<u32> = (0..rows as u32).collect();
    let table = runner.call(|m, ids: Tensor![Tokens; Below<Out>]| m.table.forward(ids), &ids);
    assert_close(&table.unwrap(), weights, 1e-6);
}

/// Activations rounded to 8 bits are each off by up to 1/254, so a sum of `n` products is off by
/// about `0.0013 * sqrt(n)`. This is six times that.
const ROUNDED: f64 = 8e-3;
const EXACT: f64 = 1e-6;

#[test]
fn float_weights_never_narrow_the_activations() {
    for kind in [WeightType::F32, WeightType::F16, WeightType::BF16] {
        for (rows, columns) in
            [(1, 1), (3, 15), (31, 17), (33, 32), (64, 33), (67, 131), (130, 289), (40, 1025)]
        {
            let (bytes, weights) = stored_bytes(kind, rows, columns);
            // The weights of the second are used in place.
            let files =
                [Checkpoint::from_bytes(bytes.clone()), Checkpoint::from_bytes(&*bytes.leak())];
            for file in files.map(Result::unwrap) {
                for (index, target) in targets().into_iter().enumerate() {
                    println!("{kind}, {rows} x {columns}, target {index}");
                    check(
                        &load(&file, target).unwrap(),
                        &weights,
                        &[1, 2, 5, 7, 31, 32, 97, 385],
                        EXACT,
                    );
                }
            }
        }
    }
}

#[test]
fn each_type_in_panels_works_on_either_side_of_each_tile() {
    for name in ["q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "q4_k", "q5_k", "q6_k"] {
        let kind: WeightType = name.parse().unwrap();
        println!("{kind}");
        for (rows, blocks) in [(1, 1), (15, 2), (17, 3), (32, 1), (33, 5), (72, 2)] {
            let (file, weights) = stored(kind, rows, blocks * kind.block_len());
            for target in targets() {
                check(&load(&file, target).unwrap(), &weights, &[1, 2, 3, 4, 5, 6, 7, 97], ROUNDED);
            }
        }
    }
}

#[test]
fn threads_that_take_over_each_others_jobs_miss_none() {
    for (kind, tolerance) in [(WeightType::F16, EXACT), (WeightType::Q8_0, ROUNDED)] {
        let (file, weights) = stored(kind, 1000, 256);
        for target in targets() {
            check(&load(&file, target).unwrap(), &weights, &[61, 61, 61], tolerance);
        }
    }
}

#[test]
fn every_quantised_type_loads_from_gguf() {
    let kinds: Vec<_> = WeightType::all().filter(|kind| kind.block_len() > 1).collect();
    assert!(kinds.len() >= 24, "{kinds:?}");
    for kind in kinds {
        println!("{kind}");
        let (file, weights) = stored(kind, 16, 256);
        for target in targets() {
            check(&load(&file, target).unwrap(), &weights, &[1, 9], ROUNDED);
        }
    }
}

#[test]
fn converting_on_load_equals_loading_a_converted_file() {
    let (floats, _) = stored(WeightType::F32, 40, 64);
    for kind in [WeightType::F16, WeightType::BF16, WeightType::Q8_0] {
        let (_, weights) = stored(kind, 40, 64);
        for target in targets() {
            check(&load(&floats, target.weights(kind)).unwrap(), &weights, &[3], ROUNDED);
        }
    }
}

#[test]
fn a_conversion_that_cannot_be_right_is_refused() {
    let huge = Checkpoint::from_tensors([("head.weight", &[1, 1][..], &[1e6][..])]).unwrap();
    let outcome = load::<Tied>(&huge, Options::new().weights(WeightType::F16));
    assert_fails_with(outcome, "`head.weight` has a value that f16 cannot hold");
    let outcome = load::<Tied>(&huge, Options::new().weights("iq2_xs".parse().unwrap()));
    assert_fails_with(outcome, "importance matrix");
    assert_fails_with("q9".parse::<WeightType>(), "choose from [f32, f16, q4_0");
}
