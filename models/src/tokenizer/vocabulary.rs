//! A tokenizer as GGUF and SentencePiece keep it, a list of tokens, restated as a `tokenizer.json`.

use super::{
    pre_tokenizers::{PreTokenizer, byte_level},
    sentencepiece,
};
use serde_json::{Map, Value, json};

/// The kinds of token. GGUF and SentencePiece number them alike.
pub mod kind {
    pub const NORMAL: i32 = 1;
    pub const UNKNOWN: i32 = 2;
    pub const CONTROL: i32 = 3;
    pub const USER_DEFINED: i32 = 4;
    pub const UNUSED: i32 = 5;
    pub const BYTE: i32 = 6;
}

/// How SentencePiece spells a space.
pub const SPACE: &str = "▁";

pub struct Vocabulary {
    pub tokens: Vec<String>,
    pub kinds: Vec<i32>,
    pub scheme: Scheme,
    /// What is put before every text.
    pub start: Option<u32>,
    /// What is put after every text.
    pub end: Option<u32>,
}

pub enum Scheme {
    Bytes {
        pre_tokenizer: &'static PreTokenizer,
        /// Each is two tokens with a space between them.
        merges: Vec<String>,
        /// Text is put in Unicode's composed form first.
        composes: bool,
    },
    SentencePiece {
        /// The pair that makes the token of the highest score merges first.
        scores: Vec<f32>,
        adds_space: bool,
        /// The `prepend_scheme` of transformers' variant, which adds no space before a space, and
        /// with `first` none after a special token.
        metaspace: Option<String>,
    },
}

impl Vocabulary {
    pub fn spelling(&self, id: u32) -> Result<&str, String> {
        let token = self.tokens.get(id as usize).map(String::as_str);
        token.ok_or_else(|| format!("it names the token {id}, but has only {}", self.tokens.len()))
    }

    pub fn describe(&self) -> Result<Value, String> {
        self.describe_only(|_| true)
    }

    /// A byte-level vocabulary, without the ordinary tokens that are not wanted or their merges.
    pub fn describe_only(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Value, String> {
        let is_used = |merge: &&String| {
            let pair = merge.split_once(' ');
            pair.is_none_or(|(left, right)| {
                is_wanted(left) && is_wanted(right) && is_wanted(&[left, right].concat())
            })
        };
        let mut json = match &self.scheme {
            Scheme::Bytes { pre_tokenizer, merges, composes } => json!({
                "normalizer": composes.then(|| json!({"type": "NFC"})),
                "pre_tokenizer": pre_tokenizer.describe(),
                "decoder": byte_level(true),
                "model": {"type": "BPE", "merges": Vec::from_iter(merges.iter().filter(is_used)), "ignore_merges": pre_tokenizer.takes_whole_words},
            }),
            Scheme::SentencePiece { scores, adds_space, metaspace } => {
                self.sentencepiece(scores, *adds_space, metaspace.as_deref())
            }
        };
        // Padding has a made-up spelling, which must not show up in a text.
        let used = self.entries().filter(|&(_, text, kind)| {
            kind != kind::UNUSED && (kind != kind::NORMAL || is_wanted(text))
        });
        let ids = used.map(|(id, text, _)| (text.into(), id.into()));
        json["model"]["vocab"] = ids.collect::<Map<_, _>>().into();
        json["added_tokens"] = self.added_tokens();
        json["post_processor"] = self.surroundings()?;
        json["version"] = "1.0".into();
        Ok(json)
    }

    pub fn added_tokens(&self) -> Value {
        (self.entries())
            .filter(|(.., kind)| [kind::UNKNOWN, kind::CONTROL, kind::USER_DEFINED].contains(kind))
            .filter(|(_, text, _)| !text.is_empty())
            .map(|(id, text, kind)| added_token(id, text, kind != kind::USER_DEFINED))
            .collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = (u32, &str, i32)> {
        (0..).zip(&self.tokens).zip(&self.kinds).map(|((id, text), &kind)| (id, &**text, kind))
    }

    fn sentencepiece(&self, scores: &[f32], adds_space: bool, metaspace: Option<&str>) -> Value {
        let metaspace = metaspace.filter(|_| adds_space).map(|scheme| {
            json!({"type": "Metaspace", "replacement": SPACE, "prepend_scheme": scheme, "split": false})
        });
        let prepend = adds_space.then(|| json!({"type": "Prepend", "prepend": SPACE}));
        let normalizers: Vec<Value> = prepend.into_iter().chain([replace(" ", SPACE)]).collect();
        let mut decoders =
            vec![replace(SPACE, " "), json!({"type": "ByteFallback"}), json!({"type": "Fuse"})];
        if adds_space {
            decoders.push(json!({"type": "Strip", "content": " ", "start": 1, "stop": 0}));
        }
        let first = |wanted| self.entries().find(|&(.., kind)| kind == wanted);
        json!({
            "normalizer": metaspace.is_none().then(|| json!({"type": "Sequence", "normalizers": normalizers})),
            "pre_tokenizer": metaspace,
            "decoder": {"type": "Sequence", "decoders": decoders},
            "model": {
                "type": "BPE",
                "merges": sentencepiece::merges(self, scores),
                "byte_fallback": first(kind::BYTE).is_some(),
                "unk_token": first(kind::UNKNOWN).map(|(_, text, _)| text),
                "fuse_unk": true,
            },
        })
    }

    fn surroundings(&self) -> Result<Value, String> {
        let mut tokens = Map::new();
        let mut special = |id: u32| -> Result<Value, String> {
            let text = self.spelling(id)?;
            tokens.insert(text.into(), json!({"id": text, "ids": [id], "tokens": [text]}));
            Ok(json!({"SpecialToken": {"id": text, "type_id": 0}}))
        };
        let start = self.start.map(&mut special).transpose()?;
        let end = self.end.map(&mut special).transpose()?;
        let surround = |name: &str| -> Vec<Value> {
            let text = json!({"Sequence": {"id": name, "type_id": 0}});
            [start.clone(), Some(text), end.clone()].into_iter().flatten().collect()
        };
        let (single, pair) = (surround("A"), [surround("A"), surround("B")].concat());
        Ok(
            json!({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": tokens}),
        )
    }
}

/// An entry of a `tokenizer.json`'s `added_tokens`.
pub fn added_token(id: u32, text: &str, is_special: bool) -> Value {
    json!({
        "id": id, "content": text, "special": is_special,
        "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
    })
}

/// A normalizer or a decoder.
pub fn replace(from: &str, to: &str) -> Value {
    json!({"type": "Replace", "pattern": {"String": from}, "content": to})
}
