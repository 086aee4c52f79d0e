//! Llama against what transformers recorded. The ignored tests need `scripts/prepare_smollm2.py`.

use crate::support::*;
use ggshape::{Error, prelude::*, read_json};
use ggshape_models::{Generation, Llama, Sampling, Tokenizer, dims::Context, feed};
use serde_json::{Value, json};
use std::{fs, path::Path};

const SMOLLM2: &str = "../target/checkpoints/smollm2";

fn ids(list: &Value) -> Vec<u32> {
    serde_json::from_value(list.clone()).unwrap()
}

fn matches_transformers(folder: &str, file: &str, kind: Option<WeightType>, tolerance: f64) {
    let folder = Path::new(folder);
    let reference = read_json(&folder.join("reference.json")).unwrap();
    let recorded = fs::read(folder.join("logits.safetensors")).unwrap();
    let recorded = safetensors::SafeTensors::deserialize(&recorded).unwrap();
    let expected: Vec<f32> =
        bytemuck::pod_collect_to_vec(recorded.tensor("logits").unwrap().data());
    let (tokens, checkpoint) =
        (ids(&reference["tokens"]), Checkpoint::open(folder.join(file)).unwrap());

    let tokenizer = Tokenizer::of(&checkpoint).unwrap();
    for (text, expected) in reference["texts"].as_object().unwrap() {
        assert_eq!(tokenizer.encode(text).unwrap(), ids(expected), "{text:?}");
    }

    for target in targets() {
        let options = kind.into_iter().fold(target, Options::weights);
        let mut runner = load::<Llama>(&checkpoint, options).unwrap().runner();
        let [whole, pieces, singly] = [tokens.len(), 37, 1].map(|at_once| {
            runner.reset();
            let logits = tokens.chunks(at_once).map(|piece| runner.call(Llama::all_logits, piece));
            logits.flat_map(|logits| logits.unwrap().to_vec()).collect::<Vec<f32>>()
        });
        let errors = [&whole, &pieces, &singly].map(|ours| largest_difference(ours, &expected));
        let spread = largest_difference(&whole, &pieces).max(largest_difference(&whole, &singly));
        println!("{file:?}: from transformers {errors:?}, between feeds {spread:e}");
        assert!(errors.iter().all(|&error| error <= tolerance) && spread <= 1e-3);

        runner.reset();
        let prompt = tokenizer.encode(reference["prompt"].as_str().unwrap()).unwrap();
        let pieces = Generation::new(&mut runner, &tokenizer, &prompt, Sampling::GREEDY).unwrap();
        let tokens: Vec<u32> = pieces.take(48).map(|piece| piece.unwrap().token).collect();
        let text = tokenizer.decode(&tokens).unwrap();
        assert_eq!(
            json!({"prompt_tokens": prompt, "tokens": tokens, "text": text}),
            reference["completion"]
        );
    }
}

#[test]
fn sharded_safetensors_match_transformers() {
    matches_transformers(TINY_LLAMA, "", None, 1e-4);
}

#[test]
fn gguf_with_permuted_q_and_k_matches_transformers() {
    matches_transformers(TINY_LLAMA, "model.gguf", None, 1e-4);
}

#[test]
#[ignore = "needs a real checkpoint"]
fn smollm2_in_f32_matches_transformers() {
    matches_transformers(SMOLLM2, "", Some(WeightType::F32), 1e-3);
}

#[test]
#[ignore = "needs a real checkpoint"]
fn smollm2_from_llama_cpps_converter_matches_transformers() {
    matches_transformers(SMOLLM2, "f16.gguf", None, 1e-3);
}

#[test]
fn a_refused_call_is_an_error_and_changes_nothing() {
    for target in targets() {
        let model =
            load::<Llama>(&Checkpoint::open(TINY_LLAMA).unwrap(), target.dim(Context.is(8)))
                .unwrap();
        let (mut runner, mut undisturbed) = (model.runner(), model.runner());
        runner.run(&[1; 6]).unwrap();
        undisturbed.run(&[1; 6]).unwrap();

        for token in [300, u32::MAX] {
            let outcome = runner.run(&[1, token]);
            assert!(matches!(outcome, Err(Error::IndexOutOfRange { at: 1, bound: 300, .. })));
        }
        let outcome = runner.run(&[1; 3]);
        assert!(matches!(outcome, Err(Error::ContextFull { used: 6, needed: 3, capacity: 8 })));
        assert_fails_with(runner.run(&[0; 0]), "empty");

        assert_eq!(runner.run(&[2, 3]).unwrap(), undisturbed.run(&[2, 3]).unwrap());
        assert_fails_with(runner.run(&[2, 3]), "the context is full: 8 of its 8");
    }
}

#[test]
fn a_long_prompt_goes_in_pieces_and_is_undone_if_one_fails() {
    let checkpoint = Checkpoint::open(TINY_LLAMA).unwrap();
    let model = load::<Llama>(&checkpoint, Options::new().dim(Context.is(4000))).unwrap();
    let (mut runner, mut whole) = (model.runner(), model.runner());
    let tokens: Vec<u32> = (0..3000).map(|n| n * 7 % 300).collect();
    assert_close(&feed(&mut runner, &tokens).unwrap(), &whole.run(&tokens).unwrap(), 1e-4);
    assert!(runner.memory().compute * 5 < whole.memory().compute);
    assert_fails_with(feed(&mut runner, &tokens), "the context is full");
    assert_eq!(runner.position(), 3000);
}

#[test]
fn rewinding_forgets_later_positions() {
    for target in targets() {
        let model = load::<Llama>(&Checkpoint::open(TINY_LLAMA).unwrap(), target).unwrap();
        let mut runner = model.runner();
        runner.run(&[1, 2, 3, 200, 201]).unwrap();
        runner.rewind(3).unwrap();
        assert_close(&runner.run(&[4]).unwrap(), &model.runner().run(&[1, 2, 3, 4]).unwrap(), 1e-4);
        assert_fails_with(runner.rewind(5), "cannot rewind from position 4 to 5");
    }
}

#[test]
fn a_config_that_changes_the_maths_is_refused() {
    let config = read_json(&Path::new(TINY_LLAMA).join("config.json")).unwrap();
    for (key, value) in [
        ("rope_scaling", json!({"type": "dynamic", "factor": 2.0})),
        ("hidden_act", json!("relu")),
        ("model_type", json!("gemma")),
    ] {
        let mut config = config.clone();
        config[key] = value;
        let checkpoint = Checkpoint::open(TINY_LLAMA).unwrap().with_config(&config.to_string());
        assert_fails_with(load::<Llama>(&checkpoint.unwrap(), Options::new()), key);
    }
}

#[test]
fn the_definition_stays_short() {
    let lines = include_str!("../../models/src/llama.rs").lines().map(str::trim);
    assert!(lines.filter(|line| !line.is_empty() && !line.starts_with("//")).count() <= 100);
}
