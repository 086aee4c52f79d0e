//! Runs a Llama on ggshape, and a Whisper on whisper.cpp, whose ggml is another version.

mod model;

use anyhow::{Result, ensure};
use ggshape_neighbours::take_turns;
use whisper_rs::WhisperContext;

fn main() -> Result<()> {
    whisper_rs::install_logging_hooks();
    let whisper = WhisperContext::new_from_buffer_with_params(&model::file(), Default::default())?;
    let hear = |pitch: f32| -> Result<Vec<f32>> {
        let tone: Vec<f32> = (0..16_000).map(|time| (time as f32 * pitch).sin()).collect();
        let mut state = whisper.create_state()?;
        state.pcm_to_mel(&tone, 1)?;
        state.encode(0, 1)?;
        state.decode(&[whisper.token_sot()], 0, 1)?;
        Ok(state.get_logits()?.to_vec())
    };
    let scores = take_turns(|| hear(0.1))?;
    ensure!(scores.iter().all(|score| score.is_finite()), "whisper.cpp's scores are not finite");
    ensure!(scores != hear(0.7)?, "whisper.cpp's scores do not depend on the sound");
    println!("whisper.cpp gave {} scores, the same before and after ggshape ran", scores.len());
    Ok(())
}
