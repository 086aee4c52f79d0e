//! From messages to the tokens that a chat model was trained to see.

use super::jinja;
use crate::{
    Error, Result, Tokenizer,
    tokenizer::{Definition, replace},
};
use ggshape::Checkpoint;
use minijinja::{Environment, Value, context};
use serde_json::json;

/// Put inside a special token's spelling, it hides that from the tokenizer, which looks for such
/// spellings first and removes this afterwards. Unicode reserves it for a program's internal use.
const GUARD: &str = "\u{fdd0}";

/// One turn of a conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// Who speaks: `system`, `user`, `assistant`, or any other that the template knows.
    pub role: String,
    /// What they say. It is always text, even where it spells a special token.
    pub content: String,
}

impl Message {
    /// Standing instructions, which go first.
    pub fn system(content: impl Into<String>) -> Self {
        Self { role: "system".into(), content: content.into() }
    }

    /// What the user says.
    pub fn user(content: impl Into<String>) -> Self {
        Self { role: "user".into(), content: content.into() }
    }

    /// What the model says.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self { role: "assistant".into(), content: content.into() }
    }
}

/// A checkpoint's chat template, with its tokenizer.
pub struct ChatTemplate {
    environment: Environment<'static>,
    tokenizer: Tokenizer,
    special_tokens: Vec<String>,
    model: String,
}

impl ChatTemplate {
    /// Reads it from GGUF metadata, `chat_template.jinja` or `tokenizer_config.json`.
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let mut definition = Definition::of(checkpoint)?;
        let source = definition.chat_template.take().filter(|source| !source.trim().is_empty());
        let source = source.ok_or_else(|| {
            failure(checkpoint.name(), "it has none, so it can only continue a text")
        })?;
        Self::build(definition, &source, checkpoint.name())
    }

    /// Takes this Jinja source in place of any that the checkpoint has.
    pub fn with_source(checkpoint: &Checkpoint, source: &str) -> Result<Self> {
        Self::build(Definition::of(checkpoint)?, source, checkpoint.name())
    }

    /// The text that asks the model for the next message.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        self.render_with(messages, str::to_owned)
    }

    /// That text's tokens. The template alone decides on a start token, so there are never two.
    pub fn encode(&self, messages: &[Message]) -> Result<Vec<u32>> {
        self.tokenizer.encode_bare(&self.render_with(messages, |text| self.guard(text))?)
    }

    /// The checkpoint's tokenizer. Every token that can end a turn is among its end tokens.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    fn build(mut definition: Definition, source: &str, model: &str) -> Result<Self> {
        let mut environment = jinja::compile(source).map_err(|why| failure(model, why))?;
        for (role, spelling) in &definition.roles {
            environment.add_global(*role, spelling);
        }
        definition.end_at_every_ending();

        let mut special_tokens = Vec::new();
        for token in definition.added_tokens().iter_mut().filter(|token| token["special"] == true) {
            token["normalized"] = false.into();
            special_tokens.extend(token["content"].as_str().map(String::from));
        }
        let normalizer = &mut definition.json["normalizer"];
        let steps = [replace(GUARD, ""), normalizer.take()].into_iter();
        let steps: Vec<_> = steps.filter(|step| !step.is_null()).collect();
        *normalizer = json!({"type": "Sequence", "normalizers": steps});

        let tokenizer = Tokenizer::new(definition, model)?;
        Ok(Self { environment, tokenizer, special_tokens, model: model.into() })
    }

    fn guard(&self, text: &str) -> String {
        let present = self.special_tokens.iter().filter(|spelling| text.contains(*spelling));
        present.fold(text.into(), |text, spelling| {
            let characters: Vec<String> = spelling.chars().map(String::from).collect();
            text.replace(spelling, &characters.join(GUARD))
        })
    }

    fn render_with(
        &self,
        messages: &[Message],
        prepare: impl Fn(&str) -> String,
    ) -> Result<String> {
        let message = |Message { role, content }: &Message| {
            context! { role => prepare(role), content => prepare(content) }
        };
        let messages: Value = messages.iter().map(message).collect();
        let variables =
            context! { messages, add_generation_prompt => true, tools => (), documents => () };
        let template = self.environment.get_template(jinja::NAME);
        template
            .and_then(|template| template.render(variables))
            .map_err(|why| failure(&self.model, why))
    }
}

fn failure(model: &str, problem: impl ToString) -> Error {
    Error::Template { model: model.into(), problem: problem.to_string() }
}
