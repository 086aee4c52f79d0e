//! Text to token ids and back.

mod definition;
mod excerpts;
mod export;
mod folder;
mod gguf;
mod pre_tokenizers;
mod sentencepiece;
mod stream;
mod vocabulary;
mod wordpiece;

pub(crate) use definition::Definition;
pub(crate) use export::export;
pub(crate) use folder::FILES;
pub(crate) use stream::TextStream;
pub(crate) use vocabulary::replace;

use crate::{Error, Result};
use definition::Problem;
use excerpts::Excerpts;
use ggshape::{Checkpoint, Format};
use serde_json::Value;
use std::fmt::Display;
use tokenizers::{DecodeOptions, EncodeOptions, TruncationParams};

/// A checkpoint's tokenizer, and the tokens that end its texts.
pub struct Tokenizer {
    inner: Inner,
    end_tokens: Vec<u32>,
    model: String,
}

enum Inner {
    Whole(tokenizers::Tokenizer),
    Excerpts(Box<Excerpts>),
}

fn build(mut json: Value) -> Result<tokenizers::Tokenizer, Problem> {
    tokenizers::canonicalize_value(&mut json)?;
    let text = json.to_string();
    // It is most of the memory that loading takes.
    drop(json);
    tokenizers::from_json(&text).map_err(|why| why as Problem)
}

fn failure(model: &str, problem: impl Display) -> Error {
    Error::Tokenizer { model: model.into(), problem: problem.to_string() }
}

impl Tokenizer {
    /// Reads a GGUF file's metadata, or the files beside safetensors: `tokenizer.json`, or else
    /// `tokenizer.model`, or else `vocab.json` and `merges.txt`, or else `vocab.txt`.
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let (config, model) = (checkpoint.config(), checkpoint.name());
        if checkpoint.format() != Format::Gguf {
            return Self::new(Definition::of(checkpoint)?, model);
        }
        let refuse = |why| failure(model, why);
        let vocabulary = gguf::vocabulary(config).map_err(refuse)?;
        if !Excerpts::suit(&vocabulary) {
            return Self::new(gguf::define(config, &vocabulary).map_err(refuse)?, model);
        }
        let end_tokens = gguf::end_tokens(config, &vocabulary);
        let excerpts = Excerpts::new(vocabulary).map_err(refuse)?;
        Ok(Self { inner: Inner::Excerpts(excerpts.into()), end_tokens, model: model.into() })
    }

    pub(crate) fn new(definition: Definition, model: &str) -> Result<Self> {
        let Definition { json, end_tokens, .. } = definition;
        let inner = Inner::Whole(build(json).map_err(|why| failure(model, why))?);
        Ok(Self { inner, end_tokens, model: model.into() })
    }

    /// A text's ids, after any start token that the model expects. Special tokens that are spelled
    /// out in the text, such as `<|im_start|>`, become their own ids.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        self.encode_with(text, EncodeOptions::default().without_truncation())
    }

    /// The same, with no token put before or after the text.
    pub fn encode_bare(&self, text: &str) -> Result<Vec<u32>> {
        self.encode_with(text, EncodeOptions::no_specials().without_truncation())
    }

    pub(crate) fn encode_truncated(&self, text: &str, to: TruncationParams) -> Result<Vec<u32>> {
        self.encode_with(text, EncodeOptions::default().with_truncation(to))
    }

    /// The text of these ids, without special tokens.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        let text = match &self.inner {
            Inner::Whole(whole) => whole.decode(tokens, &DecodeOptions::default()),
            Inner::Excerpts(excerpts) => excerpts.decode(tokens),
        };
        text.map_err(|why| failure(&self.model, why))
    }

    /// Whether the model ends its text with this token.
    pub fn is_end(&self, token: u32) -> bool {
        self.end_tokens.contains(&token)
    }

    /// One that is right for this text.
    fn for_text(&self, text: &str) -> Result<tokenizers::Tokenizer> {
        match &self.inner {
            Inner::Whole(whole) => Ok(whole.clone()),
            Inner::Excerpts(excerpts) => {
                excerpts.for_text(text).map_err(|why| failure(&self.model, why))
            }
        }
    }

    fn encode_with(&self, text: &str, options: EncodeOptions) -> Result<Vec<u32>> {
        // A saved tokenizer can carry the padding and truncation of its training run.
        let encodings = self.for_text(text)?.encode(text, &options.without_padding());
        Ok(encodings.wait().map_err(|why| failure(&self.model, why))?[0].ids().to_vec())
    }
}
