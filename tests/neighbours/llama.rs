//! Runs one file on ggshape and on llama.cpp, and compares their scores.

use anyhow::{Result, ensure};
use ggshape_neighbours::{MODEL, PROMPT, scores, take_turns};
use llama_cpp_2::{
    context::params::LlamaContextParams, llama_backend::LlamaBackend, llama_batch::LlamaBatch,
    model::LlamaModel, token::LlamaToken,
};

fn main() -> Result<()> {
    let mut backend = LlamaBackend::init()?;
    backend.void_logs();
    let model = LlamaModel::load_from_file(&backend, MODEL, &Default::default())?;
    let theirs = take_turns(|| {
        let settings = LlamaContextParams::default().with_n_threads(1).with_n_threads_batch(1);
        let mut context = model.new_context(&backend, settings)?;
        let mut batch = LlamaBatch::new(PROMPT.len(), 1);
        batch.add_sequence(&PROMPT.map(|token| LlamaToken(token as i32)), 0, false)?;
        context.decode(&mut batch)?;
        Ok(context.get_logits().to_vec())
    })?;

    let ours = scores()?;
    let norm = |values: &mut dyn Iterator<Item = f32>| values.fold(0.0, f32::hypot);
    let error =
        norm(&mut ours.iter().zip(&theirs).map(|(a, b)| a - b)) / norm(&mut theirs.iter().copied());
    // llama.cpp keeps its keys and values in f16.
    ensure!(ours.len() == theirs.len() && error < 1e-2, "the scores differ by {error}");
    println!("llama.cpp and ggshape agree on {} scores, to {error:.1e}", ours.len());
    Ok(())
}
