//! Continues a prompt, token by token.

use crate::{
    Error, Result, Sampling, Tokenizer,
    dims::{Seq, Vocab},
    sampling::Sampler,
    tokenizer::TextStream,
};
use ggshape::prelude::*;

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
    const PIECE: usize = 512;
    let start = runner.position();
    let mut pieces = tokens.chunks(PIECE);
    let first = runner.run(pieces.next().ok_or(Error::EmptyPrompt)?)?;
    pieces.try_fold(first, |_, piece| runner.run(piece)).or_else(|error| {
        runner.rewind(start)?;
        Err(error.into())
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
/// error, such as a full context. Limit it with [`Iterator::take`].
pub struct Generation<'a, M> {
    runner: &'a mut Runner<M>,
    tokenizer: &'a Tokenizer,
    text: TextStream<'a>,
    sampler: Sampler,
    /// What the model has yet to see. It is empty once the text has ended.
    unseen: Vec<u32>,
}

impl<'a, M: LanguageModel> Generation<'a, M> {
    /// Continues from what the runner has seen, followed by the prompt.
    pub fn new(
        runner: &'a mut Runner<M>,
        tokenizer: &'a Tokenizer,
        prompt: &[u32],
        sampling: Sampling,
    ) -> Result<Self> {
        if prompt.is_empty() {
            return Err(Error::EmptyPrompt);
        }
        let (text, sampler) = (tokenizer.stream_after(prompt), Sampler::new(sampling));
        Ok(Self { runner, tokenizer, text, sampler, unseen: prompt.to_vec() })
    }

    fn step(&mut self) -> Result<Option<Piece>> {
        let scores = feed(self.runner, &self.unseen);
        self.unseen.clear();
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
