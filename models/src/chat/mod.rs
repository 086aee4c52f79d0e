//! A conversation with a language model.

mod jinja;
mod template;

pub use template::{ChatTemplate, Message};

use crate::{
    Error, Generation, LanguageModel, Piece, Result, Sampler, Sampling, dims::Context,
    tokenizer::TextStream,
};
use ggshape::{Module, prelude::*};
use std::sync::atomic::AtomicBool;

/// A conversation. Each turn feeds the model only what its cache does not hold already.
pub struct Chat<M> {
    runner: Runner<M>,
    context: usize,
    template: ChatTemplate,
    sampling: Sampling,
    messages: Vec<Message>,
    /// The last prompt and its reply. The cache holds them up to the runner's position.
    tokens: Vec<u32>,
}

impl<M: LanguageModel + Module> Chat<M> {
    /// An empty conversation, with a runner of its own.
    pub fn new(model: &Model<M>, template: ChatTemplate, sampling: Sampling) -> Self {
        let (runner, context) = (model.runner(), model.size(Context).unwrap_or(usize::MAX));
        Self { runner, context, template, sampling, messages: Vec::new(), tokens: Vec::new() }
    }

    /// What has been said.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Add a system message here, or drop or rewrite earlier turns. The cache follows.
    pub fn messages_mut(&mut self) -> &mut Vec<Message> {
        &mut self.messages
    }

    /// Says something as the user, and gives the reply as it comes.
    ///
    /// The turn joins the conversation when the reply is dropped, with as much of it as was read.
    /// If that was nothing, the conversation stays as it was.
    pub fn reply(&mut self, text: &str) -> Result<Reply<'_, M>> {
        let Self { runner, context, template, sampling, messages, tokens } = self;
        let question = Message::user(text);
        let prompt = template.encode(&[messages, std::slice::from_ref(&question)].concat())?;
        if prompt.len() > *context {
            return Err(Error::ConversationTooLong { tokens: prompt.len(), context: *context });
        }

        // The last token is always fed, because the scores that follow it are not kept.
        let reusable = runner.position().min(prompt.len().saturating_sub(1));
        let cached = tokens.iter().zip(&prompt).take(reusable).take_while(|(a, b)| a == b).count();
        runner.rewind(cached)?;
        *tokens = prompt;

        let sampler = Sampler::new(*sampling, tokens);
        *sampling = sampling.reseeded();
        let tokenizer = template.tokenizer();
        let stream = TextStream::new(tokenizer, true)?;
        let pieces = Generation::with_parts(runner, tokenizer, stream, sampler, &tokens[cached..])?;
        let turn = Turn { messages, question, answer: None };
        Ok(Reply { pieces, cached, prompt_len: tokens.len(), tokens, turn })
    }
}

/// The pieces of a [`Chat`]'s reply. It ends as a [`Generation`] does.
pub struct Reply<'a, M> {
    pieces: Generation<'a, M>,
    cached: usize,
    prompt_len: usize,
    tokens: &'a mut Vec<u32>,
    turn: Turn<'a>,
}

impl<'a, M: LanguageModel> Reply<'a, M> {
    /// As [`Generation::cancel_on`].
    pub fn cancel_on(self, flag: &'a AtomicBool) -> Self {
        Self { pieces: self.pieces.cancel_on(flag), ..self }
    }

    /// The tokens of the whole conversation, up to where the reply starts.
    pub fn prompt(&self) -> &[u32] {
        &self.tokens[..self.prompt_len]
    }

    /// How many of those the cache held from earlier turns.
    pub fn cached(&self) -> usize {
        self.cached
    }
}

impl<M: LanguageModel> Iterator for Reply<'_, M> {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.pieces.next()?.inspect(|piece| {
            self.tokens.push(piece.token);
            self.turn.answer.get_or_insert_default().push_str(&piece.text);
        }))
    }
}

struct Turn<'a> {
    messages: &'a mut Vec<Message>,
    question: Message,
    answer: Option<String>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(answer) = self.answer.take() {
            self.messages.extend([self.question.clone(), Message::assistant(answer)]);
        }
    }
}
