use std::{
    fmt,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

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

    #[error("{name} must be a number {range}, not {value}")]
    Sampling { name: &'static str, range: &'static str, value: f32 },

    #[error("the chat template of {model}: {problem}")]
    Template { model: String, problem: String },

    #[error("the conversation has {tokens} tokens, which do not fit the context of {context}")]
    ConversationTooLong { tokens: usize, context: usize },

    #[error("cannot embed with {model}: {problem}")]
    Embedder { model: String, problem: String },

    #[error("a text has {tokens} tokens, and the model takes from 1 to {limit}")]
    TextLength { tokens: usize, limit: usize },

    #[error("cannot convert {model}: {problem}")]
    Convert { model: String, problem: String },

    #[error("cannot scaffold {model}: {problem}")]
    Scaffold { model: String, problem: String },

    #[error("cannot plan {model}: {problem}")]
    Plan { model: String, problem: String },

    #[error("cannot write {}: {problem}", path.display())]
    Write { path: PathBuf, problem: String },

    #[error("cannot read the image {}: {problem}", path.display())]
    Image { path: PathBuf, problem: String },

    #[error("the config of {model}: {problem}")]
    Config { model: String, problem: String },

    #[error("cannot work in tiles: {0}")]
    Tiling(String),

    #[error("{width}x{height} pixels are too many to compute at once: {cause}")]
    TooLarge { width: usize, height: usize, cause: String },

    #[error("cancelled")]
    Cancelled,

    #[error("the model's results are not finite; its weights may be damaged")]
    NotFinite,
}

impl Error {
    pub(crate) fn if_cancelled(flag: Option<&AtomicBool>) -> Result<()> {
        let is_set = flag.is_some_and(|flag| flag.load(Ordering::Relaxed));
        if is_set { Err(Self::Cancelled) } else { Ok(()) }
    }
}

// `main` and `unwrap` print errors with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
