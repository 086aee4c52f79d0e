//! Text to token ids and back.

mod gguf;

use crate::{Error, Result};
use ggshape::{Checkpoint, Format, read_json};
use serde_json::Value;
use std::fmt::Display;
use tokenizers::{DecodeOptions, DecodeStream, EncodeOptions, Override};

/// A checkpoint's tokenizer, and the tokens that end its texts.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    end_tokens: Vec<u32>,
    model: String,
}

fn failure(model: &str, problem: impl Display) -> Error {
    Error::Tokenizer { model: model.into(), problem: problem.to_string() }
}

impl Tokenizer {
    /// Reads a GGUF file's metadata, or the `tokenizer.json` beside safetensors.
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let (model, config) = (checkpoint.name(), checkpoint.config());
        let (description, end_tokens) = match (checkpoint.format(), checkpoint.folder()) {
            (Format::Gguf, _) => {
                let key = |name| config.get(&format!("tokenizer.ggml.{name}_token_id"));
                let description = gguf::describe(config).map_err(|why| failure(model, why))?;
                (description, ["eos", "eot", "eom"].into_iter().filter_map(key).collect())
            }
            (Format::Safetensors, Some(folder)) => {
                let generation = Some(folder.join("generation_config.json"));
                let generation = generation.filter(|file| file.exists());
                let generation = generation.map(|file| read_json(&file)).transpose()?;
                let ends = generation.and_then(|json| json.get("eos_token_id").cloned());
                let ends = ends.filter(|ends| !ends.is_null()).or(config.get("eos_token_id"));
                (read_json(&folder.join("tokenizer.json"))?, ends.unwrap_or_default())
            }
            (Format::Safetensors, None) => {
                return Err(failure(model, "safetensors in memory have none"));
            }
        };
        let inner = tokenizers::from_str(&description.to_string());
        let inner = inner.map_err(|why| failure(model, why))?;
        Ok(Self { inner, end_tokens: ids(&end_tokens), model: model.into() })
    }

    /// A text's ids, after any start token that the model expects. Special tokens that are spelled
    /// out in the text, such as `<|im_start|>`, become their own ids.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        // A saved tokenizer can carry the padding and truncation of its training run.
        let mut options = EncodeOptions::default();
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let encodings = self.inner.encode(text, &options).wait();
        Ok(encodings.map_err(|why| failure(&self.model, why))?[0].ids().to_vec())
    }

    /// The text of these ids, without special tokens.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        let text = self.inner.decode(tokens, &DecodeOptions::default());
        text.map_err(|why| failure(&self.model, why))
    }

    /// Whether the model ends its text with this token.
    pub fn is_end(&self, token: u32) -> bool {
        self.end_tokens.contains(&token)
    }

    pub(crate) fn stream_after(&self, prompt: &[u32]) -> TextStream<'_> {
        let inner = self.inner.decode_stream(prompt.to_vec(), DecodeOptions::default());
        TextStream { inner, model: &self.model }
    }
}

/// One id, or a list of them.
fn ids(value: &Value) -> Vec<u32> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(|id| Some(id.as_f64()? as u32)).collect()
}

/// Turns tokens into text as they come.
pub(crate) struct TextStream<'a> {
    inner: DecodeStream,
    model: &'a str,
}

impl TextStream<'_> {
    pub fn push(&mut self, token: u32) -> Result<String> {
        let text = self.inner.step(&[token]).map_err(|why| failure(self.model, why))?;
        Ok(text.unwrap_or_default())
    }
}
