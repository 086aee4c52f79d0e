//! Continues a prompt, token by token.

use crate::{
    Error, Result, Sampling, Tokenizer,
    dims::{Seq, Vocab},
    sampling::Sampler,
    tokenizer::TextStream,
};
use ggshape::prelude::*;
use std::sync::atomic::AtomicBool;

/// A model that takes in tokens and scores the next one.
pub trait LanguageModel:
    Forward<Input = Tensor![Seq; Below<Vocab>], Output = Tensor![Vocab]>
{
}

impl<M: Forward<Input = Tensor![Seq; Below<Vocab>], Output = Tensor![Vocab]>> LanguageModel for M {}

/// Adds any number of tokens to a runner's context, and returns the scores for the next one.
///
/// They go in pieces, so compute memory does not grow with their number. After an error, the context
/// is as it was.
pub fn feed<M: LanguageModel>(runner: &mut Runner<M>, tokens: &[u32]) -> Result<Array![Vocab]> {
    feed_unless(runner, tokens, None)
}

fn feed_unless<M: LanguageModel>(
    runner: &mut Runner<M>,
    tokens: &[u32],
    cancel: Option<&AtomicBool>,
) -> Result<Array![Vocab]> {
    const PIECE: usize = 512;
    let start = runner.position();
    let mut run = |piece| Error::if_cancelled(cancel).and_then(|()| Ok(runner.run(piece)?));
    let mut pieces = tokens.chunks(PIECE);
    let first = run(pieces.next().ok_or(Error::EmptyPrompt)?)?;
    pieces.try_fold(first, |_, piece| run(piece)).or_else(|error| {
        runner.rewind(start)?;
        Err(error)
    })
}

/// One new token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    /// Its id.
    pub token: u32,
    /// The characters that it completes. A token can end in the middle of one.
    pub text: String,
}

/// The tokens that follow a prompt. It stops at an end token, which it leaves out, or after an
/// error, such as a full context. Limit it with [`Iterator::take`], or drop it at any time.
pub struct Generation<'a, M> {
    runner: &'a mut Runner<M>,
    tokenizer: &'a Tokenizer,
    text: TextStream<'a>,
    sampler: Sampler,
    /// What the model has yet to see. It is empty once the text has ended.
    unseen: Vec<u32>,
    cancel: Option<&'a AtomicBool>,
}

impl<'a, M: LanguageModel> Generation<'a, M> {
    /// Continues from what the runner has seen, followed by the prompt.
    pub fn new(
        runner: &'a mut Runner<M>,
        tokenizer: &'a Tokenizer,
        prompt: &[u32],
        sampling: Sampling,
    ) -> Result<Self> {
        let text = TextStream::new(tokenizer, false)?;
        Self::with_parts(runner, tokenizer, text, Sampler::new(sampling, prompt), prompt)
    }

    pub(crate) fn with_parts(
        runner: &'a mut Runner<M>,
        tokenizer: &'a Tokenizer,
        text: TextStream<'a>,
        sampler: Sampler,
        unseen: &[u32],
    ) -> Result<Self> {
        if unseen.is_empty() {
            return Err(Error::EmptyPrompt);
        }
        Ok(Self { runner, tokenizer, text, sampler, unseen: unseen.to_vec(), cancel: None })
    }

    /// Ends the text once any thread sets this flag: after the token in hand, or within 512 tokens
    /// of a long prompt, which is then forgotten.
    pub fn cancel_on(mut self, flag: &'a AtomicBool) -> Self {
        self.cancel = Some(flag);
        self
    }

    fn step(&mut self) -> Result<Option<Piece>> {
        let scores = feed_unless(self.runner, &self.unseen, self.cancel);
        self.unseen.clear();
        if matches!(scores, Err(Error::Cancelled)) {
            return Ok(None);
        }
        let token = self.sampler.choose(&scores?)?;
        if self.tokenizer.is_end(token) {
            return Ok(None);
        }
        let text = self.text.push(token)?;
        self.unseen.push(token);
        Ok(Some(Piece { token, text }))
    }
}

impl<M: LanguageModel> Iterator for Generation<'_, M> {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.unseen.is_empty() { None } else { self.step().transpose() }
    }
}
