//! Puts off building a byte-level tokenizer, which takes longer than loading a small model.
//!
//! Only tokens that occur in a text can take part in encoding it, and a tokenizer of just those is quick
//! to build. Decoding needs no merges at all.

use super::{
    build,
    definition::Problem,
    vocabulary::{Scheme, Vocabulary, kind},
};
use std::sync::{
    OnceLock,
    atomic::{AtomicUsize, Ordering},
};
use tokenizers::{
    Tokenizer,
    decoders::{ByteLevelDecoder, Decode},
};

/// Past these, the whole tokenizer is worth its cost.
const MOST_EXCERPTS: usize = 4;
const MOST_BYTES: usize = 8192;

pub struct Excerpts {
    vocabulary: Vocabulary,
    made: AtomicUsize,
    whole: OnceLock<Result<Tokenizer, String>>,
}

impl Excerpts {
    pub fn suit(vocabulary: &Vocabulary) -> bool {
        matches!(vocabulary.scheme, Scheme::Bytes { .. })
    }

    pub fn new(vocabulary: Vocabulary) -> Result<Self, Problem> {
        let this = Self { vocabulary, made: AtomicUsize::new(0), whole: OnceLock::new() };
        // Most of what can be wrong with a vocabulary shows in any excerpt.
        this.excerpt("")?;
        Ok(this)
    }

    /// A tokenizer that is right for this text.
    pub fn for_text(&self, text: &str) -> Result<Tokenizer, Problem> {
        let may_change = matches!(self.vocabulary.scheme, Scheme::Bytes { composes: true, .. })
            && !text.is_ascii();
        if text.len() <= MOST_BYTES
            && !may_change
            && self.whole.get().is_none()
            && self.made.fetch_add(1, Ordering::Relaxed) < MOST_EXCERPTS
        {
            return self.excerpt(text);
        }
        let whole = || build(self.vocabulary.describe()?);
        Ok(self.whole.get_or_init(|| whole().map_err(|why| why.to_string())).clone()?)
    }

    pub fn decode(&self, ids: &[u32]) -> tokenizers::Result<String> {
        let Vocabulary { tokens, kinds, .. } = &self.vocabulary;
        let has_text = |&id: &usize| {
            kinds
                .get(id)
                .is_some_and(|kind| ![kind::UNKNOWN, kind::CONTROL, kind::UNUSED].contains(kind))
        };
        let ids = ids.iter().map(|&id| id as usize).filter(has_text);
        ByteLevelDecoder::new().decode(ids.map(|id| tokens[id].clone()).collect())
    }

    fn excerpt(&self, text: &str) -> Result<Tokenizer, Problem> {
        let spelled: String = text.bytes().map(spelling).collect();
        let mut suffixes: Vec<&str> =
            spelled.char_indices().map(|(at, _)| &spelled[at..]).collect();
        suffixes.sort_unstable();
        let occurs = |token: &str| {
            let first = suffixes.partition_point(|&suffix| suffix < token);
            suffixes.get(first).is_some_and(|suffix| suffix.starts_with(token))
        };
        // The tokenizer insists on a token for every byte.
        build(
            self.vocabulary
                .describe_only(|token| token.chars().nth(1).is_none() || occurs(token))?,
        )
    }
}

/// Bytes that print are spelled as themselves, and the others in order from U+0100.
fn spelling(byte: u8) -> char {
    let prints = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..);
    let earlier = (0..byte).filter(|byte| !prints(byte)).count() as u32;
    char::from_u32(0x100 + earlier).filter(|_| !prints(&byte)).unwrap_or(byte.into())
}
