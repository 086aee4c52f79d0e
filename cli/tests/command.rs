//! The command, as scripts see it.

mod support;

use std::{fs, process::Stdio};
use support::*;

#[test]
fn generate_gives_the_greedy_text_of_transformers() {
    assert_eq!(json(&mut complete("TINY")), completion());
    assert_eq!(
        json(&mut complete("TINY/model.gguf --weights f32 --threads 1 --device cpu")),
        completion()
    );
    let text = completion()["text"].as_str().unwrap().to_owned();
    assert_eq!(stdout(&mut complete("TINY")), format!("{}\n", text.trim_end_matches('\u{fffd}')));
}

#[test]
fn a_seed_decides_the_sampled_text() {
    let text =
        |seed| json(&mut ggshape(&format!("generate --model TINY --prompt a --seed {seed}")));
    assert_eq!(text(1), text(1));
    assert_ne!(text(1), text(2));
}

#[test]
fn a_hub_id_is_found_in_the_standard_cache() {
    let home = tempfile::tempdir().unwrap();
    let (repository, commit) = (home.path().join("hub/models--owner--tiny"), "0".repeat(40));
    let snapshot = repository.join("snapshots").join(&commit);
    fs::create_dir_all(&snapshot).unwrap();
    fs::create_dir(repository.join("refs")).unwrap();
    fs::write(repository.join("refs/main"), commit).unwrap();
    copy_tiny(&snapshot);
    assert_eq!(json(complete("owner/tiny").env("HF_HOME", home.path())), completion());
}

#[test]
fn bench_reports_what_it_is_asked_to_time() {
    let both =
        json(&mut ggshape("bench --model TINY --prompt-tokens 9 --new-tokens 3 --depth 300"));
    assert!(both["prefill_tokens_per_s"].as_f64() > Some(0.0));
    assert!(both["decode_tokens_per_s"].as_f64() > Some(0.0));
    let one = json(&mut ggshape("bench --model TINY --prompt-tokens 0 --new-tokens 3"));
    assert!(one["prefill_tokens_per_s"].is_null() && one["decode_tokens_per_s"].is_number());
}

#[test]
fn a_failure_prints_its_cause_and_exits_with_1() {
    for (arguments, cause) in [
        ("generate --model missing.gguf --prompt a", "cannot read missing.gguf"),
        ("generate --model nobody/nothing --prompt a", "`nobody/nothing` is no file or folder"),
        ("generate --model TINY --prompt ", "the prompt has no tokens"),
        ("generate --model TINY --prompt a --temperature -1", "temperature must be"),
        ("generate --model TINY --prompt a --device tpu", "the devices are [CPU"),
        ("generate --model TINY --prompt a --weights q9", "`q9` is no weight type"),
        ("generate --model TINY", "--prompt"),
        (
            "bench --model TINY --prompt-tokens 321",
            "321 tokens do not fit the model's context of 320",
        ),
    ] {
        assert_fails(&mut ggshape(arguments), cause);
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (_, closed) = std::io::pipe().unwrap();
    let output = complete("TINY").stdout(closed).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn every_family_generates_the_same_from_either_format() {
    for family in ["llama2", "llama3", "qwen2", "qwen3", "gpt2"] {
        let tokens = |file| {
            let model = format!("../tests/fixtures/text/{family}/{file}");
            json(&mut complete(&model))["tokens"].as_array().unwrap().clone()
        };
        // llama.cpp's file keeps only one of Llama 3's end tokens, so its text can go on.
        let (from_folder, from_gguf) = (tokens(""), tokens("llama-cpp.gguf"));
        assert!(from_folder.len() > 10 && from_gguf.starts_with(&from_folder), "{family}");
    }
}
