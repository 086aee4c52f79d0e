//! Reads the tokenizer in GGUF metadata.

use super::{
    definition::{Definition, Problem, ROLES},
    pre_tokenizers::PreTokenizer,
    vocabulary::{Scheme, Vocabulary, kind},
};
use ggshape::Config;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub fn read(config: &Config) -> Result<Definition, Problem> {
    define(config, &vocabulary(config)?)
}

pub fn define(config: &Config, vocabulary: &Vocabulary) -> Result<Definition, Problem> {
    Ok(around(config, vocabulary, vocabulary.describe()?))
}

pub fn vocabulary(config: &Config) -> Result<Vocabulary, Problem> {
    Keys(config).vocabulary()
}

pub fn end_tokens(config: &Config, vocabulary: &Vocabulary) -> Vec<u32> {
    around(config, vocabulary, json!({"added_tokens": vocabulary.added_tokens()})).end_tokens
}

/// The definition whose tokenizer is `json`.
fn around(config: &Config, vocabulary: &Vocabulary, json: Value) -> Definition {
    let keys = Keys(config);
    let spelling = |role| Some(vocabulary.spelling(keys.token(role)?).ok()?.to_owned());
    let ends = ["eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"];
    let template = config.get("tokenizer.chat_template");
    let mut definition = Definition {
        json,
        roles: ROLES.iter().filter_map(|&(name, role)| Some((name, spelling(role)?))).collect(),
        end_tokens: ends.into_iter().filter_map(|role| keys.token(role)).collect(),
        chat_template: template.and_then(|text| text.as_str().map(String::from)),
    };
    definition.end_at_every_ending();
    definition
}

/// The keys under `tokenizer.ggml`.
struct Keys<'a>(&'a Config);

impl Keys<'_> {
    fn vocabulary(&self) -> Result<Vocabulary, Problem> {
        let (scheme, adds_start) = match &*self.required::<String>("model")? {
            "gpt2" => {
                let pre_tokenizer = PreTokenizer::named(&self.required::<String>("pre")?)?;
                let merges = self.required("merges")?;
                let composes = self.optional("normalizer.nfc")?.unwrap_or(false);
                (Scheme::Bytes { pre_tokenizer, merges, composes }, pre_tokenizer.adds_start)
            }
            "llama" => {
                let scores = self.required("scores")?;
                let metaspace: Option<String> = self.optional("metaspace.prepend_scheme")?;
                let adds_space = self.optional("add_space_prefix")?.unwrap_or(true)
                    && metaspace.as_deref() != Some("never");
                (Scheme::SentencePiece { scores, adds_space, metaspace }, true)
            }
            other => {
                let known = "byte-level BPE (`gpt2`) and SentencePiece (`llama`)";
                return Err(format!("it is of the kind `{other}`; {known} are supported").into());
            }
        };

        let tokens: Vec<String> = self.required("tokens")?;
        let kinds = self.optional("token_type")?.unwrap_or(vec![kind::NORMAL; tokens.len()]);
        let scores = match &scheme {
            Scheme::SentencePiece { scores, .. } => scores.len(),
            Scheme::Bytes { .. } => tokens.len(),
        };
        if kinds.len() != tokens.len() || scores != tokens.len() {
            return Err("its lists of tokens, types and scores differ in length".into());
        }

        let added = |role: &str, by_default: bool| -> Result<_, Problem> {
            let adds = self.optional(&format!("add_{role}_token"))?.unwrap_or(by_default);
            let missing = || format!("the file has no `tokenizer.ggml.{role}_token_id`");
            Ok(adds.then(|| self.token(role).ok_or_else(missing)).transpose()?)
        };
        let (start, end) = (added("bos", adds_start)?, added("eos", false)?);
        Ok(Vocabulary { tokens, kinds, scheme, start, end })
    }

    fn token(&self, role: &str) -> Option<u32> {
        let is_sentencepiece = self.required::<String>("model").is_ok_and(|kind| kind == "llama");
        let usual = (0..).zip(["unknown", "bos", "eos"]).find(|&(_, name)| name == role);
        let usual = usual.filter(|_| is_sentencepiece).map(|(id, _)| id);
        self.optional(&format!("{role}_token_id")).ok()?.or(usual)
    }

    fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, String> {
        let key = format!("tokenizer.ggml.{key}");
        let value = self.0.get(&key).map(serde_json::from_value).transpose();
        value.map_err(|error| format!("`{key}`: {error}"))
    }

    fn required<T: DeserializeOwned>(&self, key: &str) -> Result<T, String> {
        self.optional(key)?.ok_or_else(|| format!("the file has no `tokenizer.ggml.{key}`"))
    }
}
