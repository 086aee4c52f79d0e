//! BERT's tokenizer, where `vocab.txt` and `tokenizer_config.json` are all that describe it.

use super::{definition::Problem, vocabulary::added_token};
use serde_json::{Map, Value, json};

/// In the form of a `tokenizer.json`. `spelling` gives the token that plays a role, if one is named.
pub fn describe<'a>(
    vocabulary: &str,
    spelling: impl Fn(&'static str) -> Option<&'a str>,
) -> Result<Value, Problem> {
    let ids: Map<String, Value> =
        vocabulary.lines().zip(0u32..).map(|(text, id)| (text.into(), id.into())).collect();
    let special = |role, usual| {
        let text = spelling(role).unwrap_or(usual);
        let id = ids.get(text).and_then(Value::as_u64);
        id.map(|id| (text, id as u32)).ok_or_else(|| format!("vocab.txt has no `{text}`"))
    };
    let (start, end) = (special("cls_token", "[CLS]")?, special("sep_token", "[SEP]")?);
    let unknown = special("unk_token", "[UNK]")?;
    let others = [special("pad_token", "[PAD]"), special("mask_token", "[MASK]")];
    let added = [start, end, unknown].into_iter().chain(others.into_iter().flatten());
    let added: Vec<Value> = added.map(|(text, id)| added_token(id, text, true)).collect();
    Ok(json!({
        "version": "1.0",
        "added_tokens": added,
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true, "handle_chinese_chars": true, "strip_accents": null, "lowercase": true,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": start, "sep": end},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
        "model": {
            "type": "WordPiece", "vocab": ids, "unk_token": unknown.0,
            "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
        },
    }))
}

/// To transformers' `BertTokenizer`, these settings overrule `tokenizer.json`.
pub fn follow_settings(json: &mut Value, settings: &Value) {
    let is_bert = settings["tokenizer_class"].as_str().is_none_or(|name| name.contains("Bert"));
    if !is_bert || json["normalizer"]["type"] != "BertNormalizer" {
        return;
    }
    for (setting, field) in [
        ("do_lower_case", "lowercase"),
        ("strip_accents", "strip_accents"),
        ("tokenize_chinese_chars", "handle_chinese_chars"),
    ] {
        if let Some(value) = settings.get(setting) {
            json["normalizer"][field] = value.clone();
        }
    }
}
