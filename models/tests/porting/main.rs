//! The tools for porting a model. `scripts/make_porting_fixtures.py` records the references.

mod comparing;
mod plans;
mod scaffolding;
mod tagger;
mod watching;

use ggshape::Checkpoint;
use std::fmt::Display;

fn fixture(name: &str) -> Checkpoint {
    Checkpoint::open(format!("../tests/fixtures/{name}")).unwrap()
}

/// A checkpoint whose values are all the same.
fn filled(shapes: &[(&str, &[usize])], value: f32) -> Checkpoint {
    let values = vec![value; 1 << 12];
    let tensors =
        shapes.iter().map(|&(name, shape)| (name, shape, &values[..shape.iter().product()]));
    Checkpoint::from_tensors(tensors).unwrap()
}

#[track_caller]
fn assert_refused<T, E: Display>(outcome: Result<T, E>, parts: &[&str]) {
    let message = outcome.err().expect("this should fail").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
