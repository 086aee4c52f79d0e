//! What a checkpoint says about text, in one form for every kind of checkpoint.

use super::{failure, folder, gguf};
use crate::Result;
use ggshape::{Checkpoint, Format};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The parts that a token can play, as transformers names them and as GGUF does.
pub const ROLES: [(&str, &str); 4] = [
    ("bos_token", "bos"),
    ("eos_token", "eos"),
    ("unk_token", "unknown"),
    ("pad_token", "padding"),
];

/// Added tokens that end a text or a turn, whether or not the metadata says so.
#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    "</s>", "<eos>", "[EOS]", "<|endoftext|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>",
    "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|end|>", "<end_of_turn>", "<turn|>",
    "<end_of_utterance>", "<EOT>", "▁<EOT>", "[EOT]", "<|return|>", "<|call|>",
    "<|fim_pad|>", "<fim_pad>", "<|repo_name|>", "<reponame>", "<|file_sep|>",
];

#[derive(Clone)]
pub(crate) struct Definition {
    /// In the form of a `tokenizer.json`.
    pub json: Value,
    /// The spelling of each of the [`ROLES`] that it has, by transformers' name.
    pub roles: BTreeMap<&'static str, String>,
    pub end_tokens: Vec<u32>,
    pub chat_template: Option<String>,
}

impl Definition {
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let definition = match (checkpoint.format(), checkpoint.folder()) {
            (Format::Gguf, _) => gguf::read(checkpoint.config()),
            (Format::Safetensors, Some(path)) => folder::read(path, checkpoint.config()),
            (Format::Safetensors, None) => Err("safetensors in memory have none".into()),
        };
        definition.map_err(|why| failure(checkpoint.name(), why))
    }

    /// The tokens that are matched whole, before any splitting.
    pub fn added_tokens(&mut self) -> &mut [Value] {
        self.json["added_tokens"].as_array_mut().map_or(&mut [], Vec::as_mut_slice)
    }

    /// Special tokens that a text spells out are matched before this, and so keep their case.
    pub fn lower_case_first(&mut self) {
        let mut steps = vec![json!({"type": "Lowercase"}), self.json["normalizer"].take()];
        steps.retain(|step| !step.is_null());
        self.json["normalizer"] = json!({"type": "Sequence", "normalizers": steps});
    }

    /// Also ends a text at the `eos_token` and at the well-known endings, as llama.cpp does.
    pub fn end_at_every_ending(&mut self) {
        let own = self.roles.get("eos_token").cloned();
        let endings = self.added_tokens().iter().filter_map(|token| {
            let text = token["content"].as_str()?;
            id(&token["id"]).filter(|_| ENDINGS.contains(&text) || own.as_deref() == Some(text))
        });
        let endings: Vec<u32> = endings.collect();
        self.end_tokens.extend(endings);
    }
}

/// Some writers of JSON give every number a fraction.
pub fn id(value: &Value) -> Option<u32> {
    value.as_f64().filter(|id| (0.0..=u32::MAX.into()).contains(id)).map(|id| id as u32)
}

/// Why a tokenizer cannot be read. The caller adds whose it is.
pub type Problem = Box<dyn std::error::Error>;
