use crate::support::*;
use ggshape::Checkpoint;
use ggshape_models::Tokenizer;
use serde_json::json;
use std::{collections::BTreeMap, fs};

fn texts(family: &str) -> BTreeMap<String, Vec<u32>> {
    parsed(&reference(family)["texts"])
}

#[track_caller]
fn assert_encodes(checkpoint: &Checkpoint, texts: &BTreeMap<String, Vec<u32>>) {
    let tokenizer = Tokenizer::of(checkpoint).unwrap();
    for (text, expected) in texts {
        assert_eq!(&tokenizer.encode(text).unwrap(), expected, "{}: {text:?}", checkpoint.name());
        // A first text may be encoded with only a part of the vocabulary.
        let first = Tokenizer::of(checkpoint).unwrap().encode(text).unwrap();
        assert_eq!(&first, expected, "{}: {text:?} at first", checkpoint.name());
    }
}

#[test]
fn every_form_of_a_tokenizer_gives_the_ids_of_the_original() {
    for family in FAMILIES {
        let (folder, texts) = (open(fixture(family)), texts(family));
        assert_encodes(&folder, &texts);
        // From a `tokenizer.json`, llama.cpp gives every SentencePiece token the same score.
        if family != "llama2" {
            assert_encodes(&open(fixture(family).join("llama-cpp.gguf")), &texts);
        }
        assert_encodes(&converted(&folder, "f16").unwrap(), &texts);
    }
}

#[test]
fn sentencepiece_decodes_what_it_encodes() {
    let tokenizer = Tokenizer::of(&open(fixture("mistral/llama-cpp.gguf"))).unwrap();
    for (text, ids) in texts("mistral") {
        assert_eq!(tokenizer.decode(&ids).unwrap(), text);
    }
}

#[test]
fn gguf_decodes_each_token_as_the_original_does() {
    for family in ["gpt2", "llama3", "qwen2"] {
        let [original, gguf] = [fixture(family), fixture(family).join("llama-cpp.gguf")]
            .map(|path| Tokenizer::of(&open(path)).unwrap());
        for ids in (0..400).map(|id| vec![id]).chain(texts(family).into_values()) {
            assert_eq!(
                gguf.decode(&ids).unwrap(),
                original.decode(&ids).unwrap(),
                "{family}: {ids:?}"
            );
        }
    }
}

#[test]
fn the_tokens_that_pad_a_vocabulary_have_no_text() {
    for name in ["qwen2", "qwen2/llama-cpp.gguf", "mistral", "mistral/llama-cpp.gguf"] {
        assert_eq!(Tokenizer::of(&open(fixture(name))).unwrap().decode(&[383]).unwrap(), "");
    }
}

#[test]
fn gguf_flags_decide_what_goes_around_a_text() {
    let plain = Tokenizer::of(&open(fixture("mistral/llama-cpp.gguf"))).unwrap();
    let flagged = edited_gguf(fixture("mistral/llama-cpp.gguf"), |file| {
        file.set("tokenizer.ggml.add_bos_token", false);
        file.set("tokenizer.ggml.add_eos_token", true);
        file.set("tokenizer.ggml.add_space_prefix", false);
    });
    let flagged = Tokenizer::of(&flagged).unwrap();
    let expected = [plain.encode_bare("the sea").unwrap(), vec![2]].concat();
    assert_eq!(flagged.encode(" the sea").unwrap(), expected);
    assert_eq!(flagged.decode(&expected).unwrap(), " the sea");
}

#[test]
fn without_a_tokenizer_json_the_settings_decide_on_a_start_token() {
    let folder = copy_of(fixture("mistral"));
    edit_json(folder.path().join("tokenizer_config.json"), |settings| {
        settings["add_bos_token"] = false.into();
        settings["added_tokens_decoder"] = json!({"380": {"content": "<|new|>", "special": true}});
    });
    assert_eq!(Tokenizer::of(&open(&folder)).unwrap().encode("<|new|>").unwrap(), [380]);
}

#[test]
fn end_tokens_come_from_the_files_and_in_gguf_from_their_spelling_too() {
    let ends = |checkpoint: Checkpoint| -> Vec<u32> {
        let tokenizer = Tokenizer::of(&checkpoint).unwrap();
        (0..384).filter(|&token| tokenizer.is_end(token)).collect()
    };
    assert_eq!(ends(open(fixture("qwen2"))), [2]);
    assert_eq!(ends(open(fixture("qwen2/llama-cpp.gguf"))), [0, 2]);
    assert_eq!(ends(open(fixture("llama3"))), [0, 2]);
    assert_eq!(ends(converted(&open(fixture("llama3")), "f16").unwrap()), [0, 2]);
}

#[test]
fn files_saved_on_windows_give_the_same_ids() {
    let folder = copy_of(fixture("gpt2"));
    for name in ["merges.txt", "vocab.json", "config.json"] {
        let text = fs::read_to_string(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name), format!("\u{feff}{}", text.replace('\n', "\r\n")))
            .unwrap();
    }
    assert_encodes(&open(&folder), &texts("gpt2"));
}

#[test]
fn a_tokenizer_that_cannot_be_read_is_an_error_that_says_why() {
    for (key, value, cause) in [
        ("pre", "martian", "its pre-tokenizer `martian` is not supported"),
        ("model", "rwkv", "of the kind `rwkv`"),
        ("model", "llama", "no `tokenizer.ggml.scores`"),
        ("tokens", "a", "`tokenizer.ggml.tokens`: invalid type"),
    ] {
        let key = format!("tokenizer.ggml.{key}");
        let file = edited_gguf(fixture("qwen2/llama-cpp.gguf"), |file| file.set(&key, value));
        assert_fails_with(Tokenizer::of(&file), cause);
    }
    let start = "tokenizer.ggml.bos_token_id";
    let file = edited_gguf(fixture("mistral/llama-cpp.gguf"), |file| file.set(start, 999u32));
    assert_fails_with(Tokenizer::of(&file), "names the token 999");

    let folder = copy_of(fixture("mistral"));
    edit_json(folder.path().join("generation_config.json"), |json| {
        json["eos_token_id"] = "2".into()
    });
    assert_fails_with(Tokenizer::of(&open(&folder)), "`eos_token_id` must hold ids");
    fs::write(folder.path().join("tokenizer.model"), "IQ== 0\n").unwrap();
    assert_fails_with(Tokenizer::of(&open(&folder)), "no SentencePiece model");
    fs::remove_file(folder.path().join("tokenizer.model")).unwrap();
    assert_fails_with(Tokenizer::of(&open(&folder)), "it needs tokenizer.json");
}
