//! ggshape's side of each binary.

use anyhow::{Result, ensure};
use ggshape::{Kernels, prelude::*};
use ggshape_models::Llama;

pub const MODEL: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/text/llama3/llama-cpp.gguf");
pub const PROMPT: [u32; 4] = [5, 6, 7, 8];

/// The scores after [`PROMPT`], from ggml's own kernels.
pub fn scores() -> Result<Vec<f32>> {
    let options = Options::new().kernels(Kernels::Ggml).threads(1);
    let model = Blueprint::<Llama>::new(Checkpoint::open(MODEL)?, options)?.load()?;
    Ok(model.runner().run(&PROMPT)?.to_vec())
}

/// Calls ggshape and its neighbour in turn, twice. Returns the neighbour's result.
pub fn take_turns(neighbour: impl Fn() -> Result<Vec<f32>>) -> Result<Vec<f32>> {
    let (ours, theirs) = (scores()?, neighbour()?);
    ensure!(scores()? == ours, "the neighbour changed ggshape's result");
    ensure!(neighbour()? == theirs, "ggshape changed the neighbour's result");
    Ok(theirs)
}
