use std::fmt;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong around a model.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error(transparent)]
    Model(#[from] ggshape::Error),

    #[error("`{name}` is no file or folder, and cannot be fetched from Hugging Face: {problem}")]
    Hub { name: String, problem: String },

    #[error("the tokenizer of {model}: {problem}")]
    Tokenizer { model: String, problem: String },

    #[error("the prompt has no tokens")]
    EmptyPrompt,

    #[error("the temperature must be a number from 0 up, not {0}")]
    Temperature(f32),

    #[error("the model's scores are not finite; its weights may be damaged")]
    NotFinite,
}

// `main` and `unwrap` print errors with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
