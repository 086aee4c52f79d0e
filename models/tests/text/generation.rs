use crate::support::*;
use ggshape_models::{Generation, Piece, Sampling, Tokenizer};
use std::sync::atomic::{AtomicBool, Ordering};

/// A random model's tokens are mostly stray bytes, which is the hard case.
#[test]
fn the_stream_has_every_whole_character_once() {
    let model = tiny_model();
    for (file, spells_bytes) in [(TINY_LLAMA.into(), false), (fixture("mistral"), true)] {
        let tokenizer = Tokenizer::of(&open(file)).unwrap();
        let prompt: Vec<u32> = tokenizer.encode("\u{fffd}").unwrap();
        let prompt: Vec<u32> = prompt.into_iter().filter(|&token| token < 300).collect();
        for seed in 0..4 {
            let (mut runner, sampling) = (model.runner(), Sampling::new(3.0, seed).unwrap());
            let pieces = Generation::new(&mut runner, &tokenizer, &prompt, sampling).unwrap();
            let pieces: Vec<Piece> = pieces.take(200).map(Result::unwrap).collect();
            let streamed: String = pieces.iter().map(|piece| &*piece.text).collect();
            let tokens: Vec<u32> = pieces.iter().map(|piece| piece.token).collect();
            let mut whole = tokenizer.decode(&tokens).unwrap();
            if spells_bytes {
                // Decoded at once, a run of byte tokens is lost whole if any of it is invalid.
                whole.retain(|c| c != '\u{fffd}');
                let mut rest = streamed.chars();
                assert!(whole.chars().all(|c| rest.any(|other| other == c)), "{streamed:?}");
            } else {
                assert_eq!(streamed, whole.trim_end_matches('\u{fffd}'));
            }
        }
    }
}

#[test]
fn a_flag_ends_the_text_and_leaves_the_runner_usable() {
    let (mut runner, flag) = (tiny_model().runner(), AtomicBool::new(false));
    let tokenizer = Tokenizer::of(&open(TINY_LLAMA)).unwrap();
    let prompt = tokenizer.encode("The keeper").unwrap();
    let pieces = Generation::new(&mut runner, &tokenizer, &prompt, Sampling::GREEDY).unwrap();
    let mut pieces = pieces.cancel_on(&flag);
    assert_eq!(pieces.by_ref().take(3).flatten().count(), 3);
    flag.store(true, Ordering::Relaxed);
    assert!(pieces.next().is_none());
    assert_eq!(runner.position(), prompt.len() + 2);

    let pieces = Generation::new(&mut runner, &tokenizer, &prompt, Sampling::GREEDY).unwrap();
    assert_eq!(pieces.cancel_on(&flag).count(), 0);
    assert_eq!(runner.position(), prompt.len() + 2);
}

#[test]
fn an_end_token_ends_the_text_and_is_left_out() {
    let tokens = |folder: &tempfile::TempDir| -> Vec<u32> {
        let (tokenizer, mut runner) =
            (Tokenizer::of(&open(folder)).unwrap(), tiny_model().runner());
        let pieces = Generation::new(&mut runner, &tokenizer, &[40, 41], Sampling::GREEDY).unwrap();
        pieces.take(20).map(|piece| piece.unwrap().token).collect()
    };
    let folder = copy_of(TINY_LLAMA);
    let free = tokens(&folder);
    edit_json(folder.path().join("generation_config.json"), |json| {
        json["eos_token_id"] = free[10].into()
    });
    assert_eq!(tokens(&folder), free.split(|&token| token == free[10]).next().unwrap());
}
