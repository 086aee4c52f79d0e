//! Turns tokens into text as they come.

use crate::{Result, Tokenizer};

/// The `tokenizers` crate's own stream fails when a stray byte follows a whole character, and
/// repeats a prompt that ends in U+FFFD.
pub(crate) struct TextStream<'a> {
    tokenizer: &'a Tokenizer,
    /// SentencePiece drops the space that starts a text, so later tokens are decoded after these.
    lead: Vec<u32>,
    lead_len: usize,
    is_at_start: bool,
    /// Tokens that end in the middle of a character.
    waiting: Vec<u32>,
}

impl<'a> TextStream<'a> {
    pub fn new(tokenizer: &'a Tokenizer, is_at_start: bool) -> Result<Self> {
        let lead = tokenizer.encode_bare("a")?;
        let lead_len = tokenizer.decode(&lead)?.len();
        Ok(Self { tokenizer, lead, lead_len, is_at_start, waiting: Vec::new() })
    }

    /// The characters that this token completes.
    pub fn push(&mut self, token: u32) -> Result<String> {
        self.waiting.push(token);
        let (lead, skip) =
            if self.is_at_start { (&[][..], 0) } else { (&*self.lead, self.lead_len) };
        let text = self.tokenizer.decode(&[lead, &self.waiting].concat())?;
        if text.ends_with(char::REPLACEMENT_CHARACTER) {
            return Ok(String::new());
        }
        self.waiting.clear();
        self.is_at_start = false;
        Ok(text.get(skip..).unwrap_or_default().into())
    }
}
