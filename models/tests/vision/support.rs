use ggshape::{Module, Shape, prelude::*, read_json};
use ggshape_models::vision::{RgbImage, read_image};
use serde_json::Value;
use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

pub fn fixture(name: &str) -> PathBuf {
    Path::new("../tests/fixtures/vision").join(name)
}

pub fn real(name: &str) -> PathBuf {
    Path::new("../target/checkpoints").join(name)
}

pub fn picture(name: &str) -> RgbImage {
    read_image(fixture(name)).unwrap()
}

pub fn open(folder: &Path) -> Checkpoint {
    Checkpoint::open(folder).unwrap()
}

/// A fixture with one value of its config changed. Dots in the key lead into objects.
pub fn altered(name: &str, key: &str, value: Value) -> Checkpoint {
    let mut config = read_json(&fixture(name).join("config.json")).unwrap();
    *key.split('.').fold(&mut config, |object, part| &mut object[part]) = value;
    open(&fixture(name)).with_config(&config.to_string()).unwrap()
}

/// A fixture that lacks the tensors whose names start with `prefix`.
pub fn without(name: &str, prefix: &str) -> Checkpoint {
    let whole = open(&fixture(name));
    let kept = whole.tensors().iter().filter(|(name, _)| !name.starts_with(prefix));
    let kept: Vec<_> =
        kept.filter_map(|(name, info)| Some((name, &info.shape, info.values().ok()?))).collect();
    let tensors = kept.iter().map(|(name, shape, values)| (&name[..], &shape[..], &values[..]));
    let config = ggshape::read_text(&fixture(name).join("config.json")).unwrap();
    Checkpoint::from_tensors(tensors).unwrap().with_config(&config).unwrap()
}

pub fn runner<M: Module>(checkpoint: Checkpoint) -> ggshape::Result<Runner<M>> {
    Ok(Blueprint::<M>::new(checkpoint, Options::new())?.load()?.runner())
}

pub fn recorded<S: Shape>(folder: &Path, name: &str) -> Array<S> {
    Array::read_safetensors(folder.join("reference.safetensors"), name).unwrap()
}

/// Asserts that no value is further off than this share of the largest expected one.
#[track_caller]
pub fn assert_within<S: Shape>(ours: &Array<S>, expected: &Array<S>, share: f32) {
    assert_eq!(ours.sizes().as_ref(), expected.sizes().as_ref());
    let errors = ours.iter().zip(expected.iter()).map(|(a, b)| (a - b).abs());
    let error = errors.max_by(f32::total_cmp).unwrap() / expected.map(f32::abs).max();
    println!("{:?}: off by {error:.1e} of the largest value", ours.sizes().as_ref());
    assert!(error <= share);
}

#[track_caller]
pub fn assert_refused<T>(outcome: Result<T, impl Display>, cause: &str) {
    let message = outcome.err().expect("it should fail").to_string();
    assert!(message.contains(cause), "{message}");
}
