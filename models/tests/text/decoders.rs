//! Each family against transformers. `scripts/make_decoder_fixtures.py` records the references.

use crate::support::*;
use ggshape::{Kernels, prelude::*, read_json};
use ggshape_models::{
    Generation, Sampling, Tokenizer,
    dims::{Context, Seq, Vocab},
};
use serde_json::{Value, json};
use std::path::Path;

const RECORDED: &str = "../tests/fixtures/decoders";

type Logits = Array![Seq, Vocab];

fn cases() -> Value {
    read_json(&Path::new(RECORDED).join("cases.json")).unwrap()
}

fn recorded(name: &str) -> Logits {
    Array::read_safetensors(Path::new(RECORDED).join("logits.safetensors"), name).unwrap()
}

fn load(checkpoint: Checkpoint, options: Options) -> ggshape::Result<Model<Decoder>> {
    Blueprint::new(checkpoint, options)?.load()
}

/// The largest error as a share of the largest logit. `expected` may have only the first columns.
fn error(model: &Model<Decoder>, tokens: &[u32], at_once: usize, expected: &Logits) -> f32 {
    let (mut runner, mut ours) = (model.runner(), Vec::new());
    for piece in tokens.chunks(at_once) {
        let logits = runner.call(Decoder::all_logits, piece).unwrap();
        ours.extend(logits.rows().flat_map(|row| &row[..expected.sizes()[1]]));
    }
    relative_error(&ours, expected)
}

#[track_caller]
fn assert_matches(checkpoint: &Checkpoint, name: &str) {
    let tokens: Vec<u32> = parsed(&cases()["tokens"]);
    for kernels in [Kernels::Best, Kernels::Avx2, Kernels::Ggml] {
        // The context is shorter than the model's, and so than GPT-2's table of positions.
        let options = Options::new().kernels(kernels).at_most(Context.is(tokens.len()));
        let model = load(checkpoint.clone(), options).unwrap();
        for at_once in [tokens.len(), 13, 1] {
            let error = error(&model, &tokens, at_once, &recorded(name));
            assert!(error < 1e-4, "{name}, {kernels:?}, {at_once} at once: {error}");
        }
    }
}

fn changed(family: &str, change: &Value) -> Checkpoint {
    let mut config = read_json(&fixture(family).join("config.json")).unwrap();
    config.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
    open(fixture(family)).with_config(&config.to_string()).unwrap()
}

#[test]
fn safetensors_match_transformers() {
    FAMILIES.iter().for_each(|family| assert_matches(&open(fixture(family)), family));
}

#[test]
fn converted_files_match_transformers() {
    for family in FAMILIES {
        assert_matches(&converted(&open(fixture(family)), "f32").unwrap(), family);
    }
}

#[test]
fn llama_cpps_files_match_transformers() {
    for family in FAMILIES {
        // Its converter leaves out Mistral's window.
        let name = if family == "mistral" { "no window" } else { family };
        assert_matches(&open(fixture(family).join("llama-cpp.gguf")), name);
    }
}

#[test]
fn other_configs_match_transformers_and_convert_faithfully_or_not_at_all() {
    for (name, case) in cases()["cases"].as_object().unwrap() {
        let checkpoint = changed(case["family"].as_str().unwrap(), &case["change"]);
        assert_matches(&checkpoint, name);
        let file = converted(&checkpoint, "f32");
        if case["change"]["use_sliding_window"] == true || name == "relu" {
            assert_fails_with(file, "GGUF can only say");
        } else {
            assert_matches(&file.unwrap(), name);
        }
    }
}

#[test]
fn a_config_that_cannot_be_followed_is_refused_by_name() {
    let sliding = json!(["sliding_attention", "full_attention"]);
    for (family, change, cause) in [
        ("llama2", json!({"model_type": "gemma"}), "expected one of `llama`, `mistral`"),
        ("llama2", json!({"model_type": null}), "model_type"),
        ("llama2", json!({"rope_scaling": {"type": "dynamic", "factor": 2}}), "`dynamic`"),
        ("llama2", json!({"partial_rotary_factor": 0.5}), "partial_rotary_factor"),
        ("llama2", json!({"model_type": "qwen3"}), "missing     model.layers.0.self_attn.q_norm"),
        ("qwen3", json!({"model_type": "llama"}), "unexpected  model.layers.0.self_attn.q_norm"),
        ("qwen3", json!({"layer_types": sliding}), "no sliding window is in use"),
        ("qwen3", json!({"layer_types": ["full_attention"]}), "`num_hidden_layers` entries"),
        ("qwen3", json!({"layer_types": ["linear_attention"]}), "`linear_attention`"),
        ("gpt2", json!({"scale_attn_weights": false}), "scale_attn_weights"),
        ("gpt2", json!({"activation_function": "mish"}), "`mish`"),
        ("gpt2", json!({"n_inner": 48}), "[Embed = 16, Hidden = 48], found [16, 64]"),
    ] {
        assert_fails_with(load(changed(family, &change), Options::new()), cause);
    }
}

#[test]
fn gguf_metadata_that_cannot_be_followed_is_refused_by_name() {
    let file = || fixture("llama2").join("llama-cpp.gguf");
    let refused = |checkpoint, cause| assert_fails_with(load(checkpoint, Options::new()), cause);
    for key in ["llama.expert_count", "llama.rope.dimension_count"] {
        refused(edited_gguf(file(), |file| file.set(key, 4u32)), key);
    }
    for key in ["general.architecture", "llama.rope.scaling.type"] {
        refused(edited_gguf(file(), |file| file.set(key, "longrope")), "`longrope`");
    }
}

#[test]
#[ignore = "needs real checkpoints"]
fn published_decoders_match_transformers() {
    for folder in prepared("decoders") {
        let reference = read_json(&folder.join("reference.json")).unwrap();
        let expected =
            Array::read_safetensors(folder.join("logits.safetensors"), "logits").unwrap();
        let tokens: Vec<u32> = parsed(&reference["tokens"]);
        let original = open(&folder);
        for checkpoint in [converted(&original, "f32").unwrap(), original] {
            let (tokenizer, format) = (Tokenizer::of(&checkpoint).unwrap(), checkpoint.format());
            let model = load(checkpoint, Options::new()).unwrap();
            let error = error(&model, &tokens, 37, &expected);
            println!("{}, {format:?}: {error:e}", folder.display());
            assert!(error < 1e-3);

            let prompt = tokenizer.encode(reference["prompt"].as_str().unwrap()).unwrap();
            let mut runner = model.runner();
            let text = Generation::new(&mut runner, &tokenizer, &prompt, Sampling::GREEDY).unwrap();
            let text: String = text.take(48).map(|piece| piece.unwrap().text).collect();
            assert_eq!(text, reference["completion"]["text"]);
        }
    }
}
