use ggshape::{Kernels, Module, Pass, Result, prelude::*};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::fmt::Display;

pub const TINY_LLAMA: &str = "fixtures/tiny-llama";

/// Each way that this machine has to compute. The graphs are small, and must still use every thread.
pub fn targets() -> Vec<Options> {
    let cpu = [Kernels::Best, Kernels::Avx2, Kernels::Ggml]
        .map(|k| Options::new().kernels(k).skip(Pass::OneThread));
    cpu.into_iter()
        .filter(|_| !crate::device::is_alone())
        .chain(crate::device::other().map(|device| Options::new().device(device)))
        .collect()
}

/// Uniform in -1..1.
pub fn noise(seed: usize, len: usize) -> Vec<f32> {
    let mut random = StdRng::seed_from_u64(seed as u64);
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// Tensors of these shapes. The `n`th holds `noise(n, ..)`.
pub fn random_checkpoint(shapes: &[(&str, &[usize])]) -> Checkpoint {
    let fill = |(seed, (_, shape)): (usize, &(&str, &[usize]))| noise(seed, shape.iter().product());
    let values: Vec<Vec<f32>> = shapes.iter().enumerate().map(fill).collect();
    let tensors = shapes.iter().zip(&values).map(|(&(name, shape), v)| (name, shape, &v[..]));
    Checkpoint::from_tensors(tensors).unwrap()
}

pub fn load<M: Module>(checkpoint: &Checkpoint, options: Options) -> Result<Model<M>> {
    Blueprint::new(checkpoint.clone(), options)?.load()
}

pub fn message<T, E: Display>(outcome: Result<T, E>) -> String {
    outcome.err().expect("this should fail").to_string()
}

#[track_caller]
pub fn assert_fails_with<T, E: Display>(outcome: Result<T, E>, expected: &str) {
    let message = message(outcome);
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

/// NaN if either side has one.
pub fn largest_difference<T: Copy + Into<f64>>(ours: &[f32], expected: &[T]) -> f64 {
    assert_eq!(ours.len(), expected.len());
    let differences = ours.iter().zip(expected).map(|(&a, &b)| (f64::from(a) - b.into()).abs());
    differences.max_by(f64::total_cmp).unwrap()
}

#[track_caller]
pub fn assert_close<T: Copy + Into<f64>>(ours: &[f32], expected: &[T], tolerance: f64) {
    let difference = largest_difference(ours, expected);
    assert!(difference <= tolerance, "off by {difference:e}, over {tolerance:e}");
}

/// A GGUF file with one tensor and no metadata.
pub fn gguf(name: &str, shape: &[usize], kind: u32, data: &[u8]) -> Vec<u8> {
    let mut file = b"GGUF\x03\0\0\0".to_vec();
    file.extend([1, 0, name.len() as u64].map(u64::to_le_bytes).concat());
    file.extend(name.bytes().chain((shape.len() as u32).to_le_bytes()));
    file.extend(shape.iter().rev().flat_map(|&size| (size as u64).to_le_bytes()));
    file.extend(kind.to_le_bytes().into_iter().chain([0; 8]));
    file.resize(file.len().next_multiple_of(32), 0);
    [&file, data].concat()
}

/// Where the ops read a tensor from, as [`address_as_floats`] gives it.
pub fn address_of(tensor: Tensor![2]) -> Tensor![8] {
    ggshape::custom(tensor, |values, _, row| row.copy_from_slice(&address_as_floats(values)))
}

pub fn address_as_floats<T>(values: &[T]) -> [f32; 8] {
    (values.as_ptr().addr() as u64).to_le_bytes().map(f32::from)
}
