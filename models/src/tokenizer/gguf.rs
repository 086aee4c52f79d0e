//! Restates the tokenizer in GGUF metadata as a `tokenizer.json`.

use ggshape::Config;
use serde_json::{Map, Value, json};

/// GGUF's kinds of token that are matched whole, before any splitting.
const CONTROL: u64 = 3;
const USER_DEFINED: u64 = 4;

const LLAMA_3_WORDS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

pub fn describe(config: &Config) -> Result<Value, String> {
    let optional = |key: &str| config.get(&format!("tokenizer.ggml.{key}"));
    let required = |key| optional(key).ok_or(format!("the file has no `tokenizer.ggml.{key}`"));
    let model = required("model")?;
    if model != "gpt2" {
        return Err(format!("it is of the kind {model}; only byte-level BPE is supported"));
    }

    let bytes = |use_regex: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": use_regex});
    let pre = required("pre")?;
    let (steps, is_llama_3) = match pre.as_str().unwrap_or_default() {
        "gpt-2" => (json!([bytes(true)]), false),
        "smollm" => (json!([{"type": "Digits", "individual_digits": true}, bytes(true)]), false),
        "llama-bpe" | "llama3" | "llama-v3" => {
            let words = json!({"type": "Split", "pattern": {"Regex": LLAMA_3_WORDS}, "behavior": "Isolated", "invert": false});
            (json!([words, bytes(false)]), true)
        }
        _ => return Err(format!("its pre-tokenizer {pre} is not supported")),
    };

    let (tokens, kinds) = (required("tokens")?, optional("token_type").unwrap_or_default());
    let tokens: Option<Vec<&str>> =
        tokens.as_array().and_then(|tokens| tokens.iter().map(Value::as_str).collect());
    let tokens = tokens.ok_or("`tokenizer.ggml.tokens` must be a list of strings")?;
    let vocab: Map<_, _> = (0..).zip(&tokens).map(|(id, &text)| (text.into(), id.into())).collect();
    let added = tokens.iter().enumerate().filter_map(|(id, text)| {
        let kind = kinds[id].as_u64().filter(|kind| [CONTROL, USER_DEFINED].contains(kind))?;
        Some(json!({
            "id": id, "content": text, "special": kind == CONTROL,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        }))
    });

    let adds_start = optional("add_bos_token").map_or(is_llama_3, |adds| adds == true);
    let start = adds_start.then(|| required("bos_token_id")).transpose()?;
    let template = start.map(|id| {
        let text = id.as_u64().and_then(|id| tokens.get(id as usize));
        text.map(|text| starting_with(&id, text)).ok_or("its start token is not in its vocabulary")
    });

    Ok(json!({
        "version": "1.0",
        "added_tokens": added.collect::<Vec<_>>(),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "post_processor": template.transpose()?,
        "decoder": bytes(true),
        "model": {
            "type": "BPE", "vocab": vocab, "merges": required("merges")?, "ignore_merges": is_llama_3,
        },
    }))
}

fn starting_with(id: &Value, text: &str) -> Value {
    let start = json!({"SpecialToken": {"id": text, "type_id": 0}});
    let sequence = |name: &str| json!({"Sequence": {"id": name, "type_id": 0}});
    json!({
        "type": "TemplateProcessing",
        "single": [start, sequence("A")],
        "pair": [start, sequence("A"), sequence("B")],
        "special_tokens": {text: {"id": text, "ids": [id], "tokens": [text]}},
    })
}
