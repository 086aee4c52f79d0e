//! Against sentence-transformers. `scripts/make_embedder_fixtures.py` records the references.

use crate::support::*;
use ggshape::{Kernels, prelude::*, read_json};
use ggshape_models::{
    Embedder, Error, Result,
    dims::{Batch, Embed},
};
use serde_json::{Value, json};
use std::{cell::Cell, fs, num::NonZero, path::Path};

const RECORDED: &str = "../tests/fixtures/embedders";

/// A fixture, with some of its JSON files replaced.
fn embedder(base: &str, files: &Value, options: Options) -> Result<Embedder> {
    let folder = copy_of(Path::new(RECORDED).join(base));
    for (name, content) in files.as_object().unwrap() {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content.to_string()).unwrap();
    }
    Embedder::new(open(&folder), options.owned())
}

fn plain() -> Embedder {
    embedder("old", &json!({}), Options::new()).unwrap()
}

/// Embeds the texts together, and returns the worst cosine.
#[track_caller]
fn assert_matches(embedder: &mut Embedder, texts: &Value, expected: &[&[f32]], name: &str) -> f64 {
    let vectors = embedder.embed(&parsed::<Vec<String>>(texts)).unwrap();
    assert_eq!(vectors.len(), expected.len());
    let dot = |a: &[f32], b: &[f32]| -> f64 {
        a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
    };
    let cosines = vectors.iter().zip(expected).enumerate().map(|(text, (ours, theirs))| {
        let error = relative_error(ours, theirs);
        let cosine = dot(ours, theirs) / (dot(ours, ours) * dot(theirs, theirs)).sqrt();
        assert!(error < 1e-4 && cosine > 0.99999, "{name}, text {text}: {error}, {cosine}");
        cosine
    });
    cosines.fold(1.0, f64::min)
}

#[test]
fn each_recipe_matches_sentence_transformers() {
    let [cases, vectors] =
        ["cases.json", "vectors.safetensors"].map(|f| Path::new(RECORDED).join(f));
    let cases = read_json(&cases).unwrap();
    for (name, case) in cases["cases"].as_object().unwrap() {
        let expected = <Array![Batch, Embed]>::read_safetensors(&vectors, name).unwrap();
        for kernels in [Kernels::Best, Kernels::Avx2, Kernels::Ggml] {
            let (base, options) = (case[0].as_str().unwrap(), Options::new().kernels(kernels));
            let mut embedder = embedder(base, &case[1], options).unwrap();
            let expected: Vec<&[f32]> = expected.rows().collect();
            assert_matches(&mut embedder, &cases["texts"], &expected, name);
        }
    }
}

#[test]
fn a_text_has_the_same_vector_among_others_as_alone() {
    let mut embedder = plain();
    let texts: Vec<String> = (0..150).map(|text| "k ".repeat(text * 31 % 90)).collect();
    for (text, among_others) in texts.iter().zip(embedder.embed(&texts).unwrap()) {
        assert!(relative_error(&among_others, &embedder.embed(&[text]).unwrap()[0]) < 1e-5);
    }
    assert!(embedder.embed(&[""; 0]).unwrap().is_empty());
}

#[test]
fn a_stream_reads_only_as_far_as_it_must() {
    let (mut embedder, read) = (plain(), Cell::new(0));
    let endless = (0..).map(|number| Ok::<_, Error>(format!("{number}")));
    let endless = endless.inspect(|_| read.set(read.get() + 1));
    let vectors = embedder.stream(endless, NonZero::new(4).unwrap());
    let vectors: Vec<_> = vectors.take(6).map(Result::unwrap).collect();
    assert_eq!(read.get(), 8);
    assert!(relative_error(&vectors[5], &embedder.embed(&["5"]).unwrap()[0]) < 1e-5);
}

#[test]
fn what_cannot_be_followed_is_refused_by_name() {
    let steps = |classes: &[&str]| -> Value {
        let step =
            |class| json!({"type": format!("sentence_transformers.models.{class}"), "path": ""});
        classes.iter().map(step).collect()
    };
    for (file, content, cause) in [
        ("modules.json", steps(&["Transformer", "Pooling", "Dense"]), "Dense"),
        ("modules.json", steps(&[]), "only Transformer, Pooling"),
        ("1_Pooling/config.json", json!({"pooling_mode": "median"}), "`median`"),
        ("sentence_bert_config.json", json!({"max_seq_length": 0}), "max_seq_length"),
        ("sentence_bert_config.json", json!({"transformer_task": "fill-mask"}), "fill-mask"),
        ("config_sentence_transformers.json", json!({"default_prompt_name": "q"}), "`q`"),
        ("config.json", json!({"model_type": "mpnet"}), "supports only \"bert\""),
        ("config.json", json!({"position_embedding_type": "relative_key"}), "relative_key"),
        ("config.json", json!({}), "num_attention_heads"),
    ] {
        assert_fails_with(embedder("new", &json!({file: content}), Options::new()), cause);
    }
    let gguf = open(fixture("gpt2").join("llama-cpp.gguf"));
    assert_fails_with(Embedder::new(gguf, Options::new()), "a BERT model in safetensors");
    assert_fails_with(plain().embed_tokens(&[vec![1; 81]]), "81 tokens");
    assert_fails_with(plain().embed_tokens(&[vec![1], vec![]]), "0 tokens");
}

#[test]
fn the_limit_counts_the_special_tokens_and_never_passes_the_models() {
    for (limit, expected) in [(1, 2), (9, 9), (1000, 80)] {
        let files = json!({"sentence_bert_config.json": {"max_seq_length": limit}});
        let tokens = embedder("new", &files, Options::new()).unwrap().tokens(&"a ".repeat(99));
        assert_eq!(tokens.unwrap().len(), expected);
    }
}

#[test]
#[ignore = "needs real checkpoints"]
fn published_embedders_match_sentence_transformers() {
    for folder in prepared("embedders") {
        let (reference, checkpoint) =
            (read_json(&folder.join("reference.json")).unwrap(), open(&folder));
        let name = checkpoint.name().to_owned();
        let mut embedder = Embedder::new(checkpoint, Options::new()).unwrap();
        let expected: Vec<Vec<f32>> = parsed(&reference["vectors"]);
        let expected: Vec<&[f32]> = expected.iter().map(Vec::as_slice).collect();
        let cosine = assert_matches(&mut embedder, &reference["texts"], &expected, &name);
        println!("{name}: the worst cosine is 1 - {:e}", 1.0 - cosine);
    }
}
