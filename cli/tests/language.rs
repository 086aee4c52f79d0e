//! `chat`, `convert`, `inspect` and the sampling flags.

mod support;

use serde_json::{Value, json};
use std::{
    fs,
    io::{Seek, Write},
    path::Path,
};
use support::*;
use tempfile::TempDir;

/// The tiny Llama, with a chat template.
fn talker() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy_tiny(folder.path());
    let template = "{% for m in messages %}<|im_start|>{{ m.role }}: {{ m.content }}<|im_end|>\
                    {% endfor %}<|im_start|>";
    fs::write(folder.path().join("chat_template.jinja"), template).unwrap();
    folder
}

fn chat(model: &Path, options: &str, input: &[u8]) -> std::process::Command {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    let mut command = ggshape(&format!("chat --max-tokens 6 {options} --model"));
    command.arg(model).stdin(file);
    command
}

#[test]
fn chat_answers_each_line_of_a_pipe_and_reuses_its_cache() {
    let model = talker();
    let run = |options, input: &str| stdout(&mut chat(model.path(), options, input.as_bytes()));
    let turns = |options, input| -> Vec<Value> {
        run(options, input).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let clean = turns("--seed 1 --json", "Hello\nAgain\n");
    let length = |turn: &Value| turn["prompt_tokens"].as_array().unwrap().len() as u64;
    assert!(clean.len() == 2 && clean[1]["cached"].as_u64() >= Some(length(&clean[0])));
    assert_eq!(turns("--seed 1 --json", "\u{feff}Hello\r\n\r\n \r\nAgain"), clean);
    assert_eq!(turns("--seed 1 --json", "Hello\rAgain\r"), clean);
    assert!(length(&turns("--system Hush --json", "Hello")[0]) > length(&clean[0]));

    let texts: String =
        clean.iter().map(|turn| format!("{}\n", turn["text"].as_str().unwrap())).collect();
    assert_eq!(run("--seed 1", "Hello\nAgain\n"), texts);
}

#[test]
fn chat_says_why_it_cannot_answer() {
    let model = talker();
    assert_fails(&mut chat(TINY.as_ref(), "--seed 1", b"Hello"), "it has none");
    assert_fails(&mut chat(model.path(), "--context 4", b"Hello"), "do not fit the context of 4");
    assert_fails(&mut chat(model.path(), "--seed 1", b"caf\xe9"), "cannot read line 1");
}

#[test]
fn each_sampling_flag_reaches_the_sampler() {
    let tokens = |options| {
        json(&mut ggshape(&format!("generate --model TINY --prompt a --seed 1 {options}")))
    };
    let greedy = tokens("--temperature 0");
    for options in ["--top-k 1", "--top-p 0", "--min-p 1"] {
        assert_eq!(tokens(options), greedy, "{options}");
    }
    assert_ne!(tokens("--temperature 0 --repetition-penalty 5"), greedy);
    assert_fails(&mut ggshape("generate --model TINY --prompt a --top-p 2"), "from 0 to 1");
}

#[test]
fn a_converted_file_is_all_that_generate_and_chat_need() {
    let (model, out) = (talker(), tempfile::tempdir().unwrap());
    // A bare name is a file in the current folder.
    let mut convert = ggshape("convert --weights f32 tiny.gguf --model");
    assert_eq!(stdout(convert.arg(model.path()).current_dir(&out)), "");
    let file = out.path().join("tiny.gguf");
    assert_eq!(json(&mut complete(file.to_str().unwrap())), completion());
    let reply = |model: &Path| stdout(&mut chat(model, "--temperature 0 --json", b"Hello"));
    assert_eq!(reply(&file), reply(model.path()));

    let mut onto_itself = ggshape("convert --weights q8_0 ./tiny.gguf --model tiny.gguf");
    assert_fails(onto_itself.current_dir(&out), "would replace the input");
    assert_fails(
        &mut ggshape("convert --weights f16 no/such.gguf --model TINY"),
        "cannot write no/such.gguf",
    );
}

#[test]
fn inspect_lists_metadata_and_tensors() {
    let file = json(&mut ggshape("inspect TINY/model.gguf"));
    assert_eq!(file["format"], "gguf");
    assert_eq!(file["metadata"]["llama.block_count"], 2);
    assert_eq!(file["metadata"]["tokenizer.ggml.tokens"]["length"], 300);
    let table =
        json!({"name": "token_embd.weight", "type": "bf16", "shape": [300, 64], "bytes": 38400});
    assert!(file["tensors"].as_array().unwrap().contains(&table));
    assert_eq!(json(&mut ggshape("inspect TINY"))["parameters"], file["parameters"]);

    let listing = stdout(&mut ggshape("inspect TINY/model.gguf"));
    assert!(
        listing.contains("300 items: [\"<|endoftext|>\"") && listing.contains("bf16   [300, 64]")
    );
}

#[test]
fn control_characters_in_a_file_never_reach_the_terminal() {
    let name = "a\u{1b}[2J\u{9b}\u{7f}\r\u{202e}";
    let header = json!({name: {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).to_string();
    let folder = tempfile::tempdir().unwrap();
    let write = |file, bytes: &[u8]| fs::write(folder.path().join(file), bytes).unwrap();
    let weights = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 4]].concat();
    write("model.safetensors", &weights);
    write("config.json", json!({name: name, "model_type": name}).to_string().as_bytes());

    let run = |arguments| ggshape(arguments).current_dir(&folder).output().unwrap();
    for arguments in ["inspect .", "inspect . --json", "convert --model . --weights f16 out.gguf"] {
        let output = run(arguments);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            text.contains("[2J") && text.chars().all(|c| matches!(c, ' '..='~' | '\n')),
            "{text:?}"
        );
    }
    assert_eq!(json(ggshape("inspect .").current_dir(&folder))["tensors"][0]["name"], name);

    write("model.safetensors", &weights[..weights.len() - 1]);
    let cut = run("inspect .");
    assert!(
        cut.status.code() == Some(1) && String::from_utf8_lossy(&cut.stderr).contains("cut short")
    );
}
