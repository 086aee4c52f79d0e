//! SentencePiece's BPE: its `tokenizer.model` file, and its scores as merges.

use super::{
    definition::Problem,
    vocabulary::{Scheme, Vocabulary, kind},
};
use prost::Message;
use std::{cmp::Reverse, collections::HashSet};

/// Every way to join two tokens into a third, in the order in which SentencePiece would.
pub fn merges<'a>(vocabulary: &'a Vocabulary, scores: &[f32]) -> Vec<[&'a str; 2]> {
    let normal =
        || vocabulary.entries().zip(scores).filter(|((.., kind), _)| *kind == kind::NORMAL);
    let known: HashSet<&str> = normal().map(|((_, text, _), _)| text).collect();
    let mut merges = Vec::new();
    for ((_, text, _), &score) in normal() {
        let halves = text.char_indices().skip(1).map(|(at, _)| [&text[..at], &text[at..]]);
        let halves = halves.filter(|halves| halves.iter().all(|half| known.contains(half)));
        merges.extend(halves.map(|halves| (score, halves)));
    }
    // Runs of spaces share one score. SentencePiece then merges from the left, where the
    // longest piece so far is.
    merges.sort_by_key(|(_, [left, _])| Reverse(left.len()));
    merges.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    merges.into_iter().map(|(_, halves)| halves).collect()
}

pub fn read(bytes: &[u8]) -> Result<Vocabulary, Problem> {
    const BPE: i32 = 2;
    let File { pieces, trainer, normalizer } = File::decode(bytes)
        .map_err(|error| format!("tokenizer.model is no SentencePiece model: {error}"))?;
    let normalizer = normalizer.unwrap_or_default();
    let rewrites_text = !normalizer.rules.is_empty() || normalizer.trims_spaces != Some(false);
    if trainer.is_none_or(|trainer| trainer.algorithm != BPE) || rewrites_text {
        let problem = "tokenizer.model can stand in for tokenizer.json only if it is a BPE model \
                       that does not normalise text";
        return Err(problem.into());
    }
    let scores = pieces.iter().map(|piece| piece.score).collect();
    Ok(Vocabulary {
        kinds: pieces.iter().map(|piece| piece.kind.unwrap_or(kind::NORMAL)).collect(),
        tokens: pieces.into_iter().map(|piece| piece.text).collect(),
        scheme: Scheme::SentencePiece {
            scores,
            adds_space: normalizer.adds_space != Some(false),
            metaspace: None,
        },
        start: None,
        end: None,
    })
}

// The fields of `sentencepiece_model.proto` that matter here.

#[derive(Message)]
struct File {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, tag = "2")]
    trainer: Option<Trainer>,
    #[prost(message, tag = "3")]
    normalizer: Option<Normalizer>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, optional, tag = "3")]
    kind: Option<i32>,
}

#[derive(Message)]
struct Trainer {
    #[prost(int32, tag = "3")]
    algorithm: i32,
}

#[derive(Message)]
struct Normalizer {
    #[prost(bytes, tag = "2")]
    rules: Vec<u8>,
    #[prost(bool, optional, tag = "3")]
    adds_space: Option<bool>,
    #[prost(bool, optional, tag = "4")]
    trims_spaces: Option<bool>,
}
