//! `plan` and `scaffold`.

mod support;

use std::fs;
use support::*;

#[test]
fn plan_gives_the_bytes_of_each_device() {
    let plan = json(&mut ggshape("plan --model TINY --weights f32 --context 100 --tokens 7"));
    assert!(plan["weights_bytes"].as_u64() >= plan["parameters"].as_u64().map(|count| count * 4));
    // Keys and values, for two layers of two heads of 16. A cache may round its positions up.
    let cache = 2 * 2 * 2 * 16 * 4;
    assert!((100 * cache..320 * cache).contains(&plan["state_bytes"].as_u64().unwrap()), "{plan}");
    for key in ["weights_bytes", "state_bytes", "compute_bytes"] {
        assert!(plan[key].as_u64() > Some(0) && plan["devices"][0][key] == plan[key], "{plan}");
    }
    assert_eq!(plan["devices"][0]["name"], "CPU");
    assert_eq!(plan["rows"][1]["shape"], serde_json::json!([7, 64]));
}

#[test]
fn plan_knows_every_ready_made_model() {
    for (model, row) in [
        ("text/gpt2/llama-cpp.gguf", "layers.0.qkv "),
        ("embedders/new --batch 3 --tokens 5", "[Batch=3, Seq=5, Embed="),
        ("vision/basic --size 40", "[Batch=1, 3, Height=40, Width=40]"),
        ("vision/vae --size 16", "decoder.conv_out "),
        ("vision/unet-conv --size 64", "Height=8, Width=8]"),
    ] {
        let table = stdout(&mut ggshape(&format!("plan --model ../tests/fixtures/{model}")));
        assert!(table.contains(row) && table.contains("\nmemory: weights "), "{table}");
    }
}

#[test]
fn plan_draws_a_picture() {
    let folder = tempfile::tempdir().unwrap();
    let draw = |name: &str| {
        let mut command = ggshape("plan --model TINY --picture");
        command.arg(folder.path().join(name)).env("PATH", "");
        command
    };
    stdout(&mut draw("llama.dot"));
    assert!(fs::read_to_string(folder.path().join("llama.dot")).unwrap().contains("layers.0 to 1"));
    assert_fails(&mut draw("llama.svg"), "install Graphviz");
    assert_fails(&mut draw("llama.png"), "must be a .dot or .svg file");
}

#[test]
fn plan_refuses_what_the_model_cannot_take() {
    for (arguments, cause) in [
        ("TINY --tokens 321", "321 tokens do not fit the model's context of 320"),
        ("TINY --size 8", "has no `size`"),
        ("../tests/fixtures/porting", "names no architecture"),
    ] {
        assert_fails(&mut ggshape(&format!("plan --model {arguments}")), cause);
    }
}

#[test]
fn scaffold_prints_the_source() {
    let expected = include_str!("../../models/tests/porting/scaffolds/llama.rs");
    assert_eq!(stdout(&mut ggshape("scaffold TINY/model.gguf")), expected);
    assert_fails(&mut ggshape("scaffold TINY/config.json"), "neither a safetensors nor a GGUF");
}
