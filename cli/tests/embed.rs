//! `embed`, and `bench` of an embedder.

mod support;

use ggshape::Options;
use ggshape_models::Embedder;
use std::fs::{self, File};
use support::*;

const BERT: &str = "../tests/fixtures/embedders/new";

/// The output for this input, which must be the same from a file as from standard input.
fn embed(input: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let command = || ggshape(&format!("embed --model {BERT}"));
    let output = stdout(command().arg(file.path()));
    assert_eq!(stdout(command().arg("--json").stdin(File::open(&file).unwrap())), output);
    output
}

#[test]
fn each_line_gets_its_vector_in_order() {
    let texts: Vec<String> = (0..600).map(|line| "a b".repeat(line % 7)).collect();
    let mut embedder = Embedder::new(ggshape_models::open(BERT).unwrap(), Options::new()).unwrap();
    let output = embed(texts.join("\n").as_bytes());
    assert_eq!(output.lines().count(), texts.len());
    for (line, expected) in output.lines().zip(embedder.embed(&texts).unwrap()) {
        let vector: Vec<f32> = serde_json::from_str(line).unwrap();
        assert_eq!(vector.len(), expected.len());
        assert!(vector.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}

#[test]
fn untidy_text_gives_the_result_of_its_clean_form() {
    let clean = embed(b"the keeper\n\nrose\n");
    assert_eq!(clean.lines().count(), 3);
    assert_eq!(embed(b"\xef\xbb\xbfthe keeper\r\n\r\nrose"), clean);
    assert_eq!(embed(b""), "");
}

#[test]
fn bench_times_an_embedder() {
    let timed = json(&mut ggshape(&format!("bench --model {BERT} --batch 3 --tokens 16")));
    assert!(timed["median_ms"].as_f64() > Some(0.0));
}

#[test]
fn a_wrong_model_or_size_is_one_clear_failure() {
    for (arguments, cause) in [
        ("embed --model BERT missing.txt", "cannot read missing.txt"),
        ("embed --model BERT BERT/model.safetensors", "cannot read line"),
        ("embed --model TINY", "supports only \"bert\""),
        ("generate --model BERT --prompt a", "`model_type` is \"bert\""),
        ("bench --model BERT --tokens 81", "from 1 to 80"),
        ("bench --model BERT --batch 99999999999", "pass the limit"),
        ("bench --model BERT --batch 2 --depth 2", "cannot be used with"),
    ] {
        assert_fails(&mut ggshape(&arguments.replace("BERT", BERT)), cause);
    }
}
