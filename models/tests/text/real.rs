//! Published tokenizers and templates. `scripts/test-checkpoints` fetches what these need.

use crate::support::*;
use ggshape::{prelude::*, read_json};
use ggshape_models::{Chat, ChatTemplate, Sampling, Tokenizer};
use serde_json::Value;
use std::{fs, path::PathBuf};

const SMOLLM2: &str = "../target/checkpoints/smollm2";

fn recorded() -> Value {
    read_json("../target/checkpoints/chat.json".as_ref()).unwrap()
}

#[test]
#[ignore = "needs llama.cpp's source"]
fn published_vocabularies_give_the_ids_that_llama_cpp_tests_for() {
    let models = parsed::<PathBuf>(&recorded()["llama_cpp"]).join("models");
    for name in [
        "llama-spm",
        "phi-3",
        "llama-bpe",
        "qwen2",
        "qwen35",
        "gpt-2",
        "mpt",
        "starcoder",
        "refact",
        "command-r",
        "deepseek-coder",
    ] {
        let file = |suffix| models.join(format!("ggml-vocab-{name}.gguf{suffix}"));
        let tokenizer = Tokenizer::of(&open(file(""))).unwrap();
        let [texts, ids] = [".inp", ".out"].map(|suffix| fs::read_to_string(file(suffix)).unwrap());
        let cases: Vec<_> = texts.split("\n__ggml_vocab_test__\n").zip(ids.lines()).collect();
        assert!(cases.len() > 40);
        for (index, (text, ids)) in cases.iter().rev().enumerate() {
            let ids: Vec<u32> = ids.split_whitespace().map(|id| id.parse().unwrap()).collect();
            // A first text is encoded with only a part of the vocabulary.
            let fresh = (index % 16 == 15).then(|| Tokenizer::of(&open(file(""))).unwrap());
            let tokenizer = fresh.as_ref().unwrap_or(&tokenizer);
            assert_eq!(tokenizer.encode_bare(text).unwrap(), ids, "{name}: {text:?}");
        }
        println!("{name}: {} texts", cases.len());
    }
}

#[test]
#[ignore = "needs a real checkpoint"]
fn published_templates_render_as_in_transformers() {
    let (smollm2, recorded) = (open(SMOLLM2), recorded());
    let templates = recorded["templates"].as_object().unwrap();
    assert!(templates.len() > 10);
    for (file, chats) in templates {
        let template = ChatTemplate::with_source(&smollm2, &fs::read_to_string(file).unwrap());
        assert_lays_out(&template.unwrap(), chats, file);
    }
    println!("{} templates", templates.len());
}

#[test]
#[ignore = "needs a real checkpoint"]
fn smollm2_chats_as_in_transformers() {
    let recorded = recorded();
    let expected = messages(&recorded["greedy"]);
    for checkpoint in [open(SMOLLM2), converted(&open(SMOLLM2), "f16").unwrap()] {
        let template = ChatTemplate::of(&checkpoint).unwrap();
        assert_lays_out(&template, &recorded["chats"], checkpoint.name());
        let model = Blueprint::<Decoder>::new(checkpoint, Options::new()).unwrap().load().unwrap();
        let mut chat = Chat::new(&model, template, Sampling::GREEDY);
        for question in expected.iter().step_by(2) {
            chat.reply(&question.content).unwrap().take(32).for_each(|piece| drop(piece.unwrap()));
        }
        assert_eq!(chat.messages(), expected);
    }
}
