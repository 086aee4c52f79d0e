use crate::Memory;
use bytesize::ByteSize;
use std::{fmt, io, panic::Location, path::PathBuf, sync::Arc};

/// A result whose error is ggshape's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. A runner still works after any of these.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },

    /// A file is damaged or is not what its name says.
    #[error("{file}: {problem}")]
    File { file: String, problem: String },

    /// A size, setting or option is missing, contradictory or unsupported.
    #[error("{0}")]
    Config(String),

    #[error("{file} does not fit the model:{}", bullets(problems))]
    Weights { file: String, problems: Vec<WeightProblem> },

    /// An op's operands break its rule.
    #[error("{op}: {problem}\n  {origin}")]
    Op { op: &'static str, problem: String, origin: Origin },

    /// Host data does not have the shape that it must.
    #[error("{0}")]
    Input(String),

    #[error(
        "index {value} (element {at} of input {input}) is out of range: it must be below {bound}"
    )]
    IndexOutOfRange { input: usize, at: usize, value: u32, bound: usize },

    #[error(
        "the context is full: {used} of its {capacity} positions are used, and this call needs {needed} more"
    )]
    ContextFull { used: usize, needed: usize, capacity: usize },

    #[error("the model needs {} bytes but the memory budget is {budget} bytes ({}); needed: {needed}", needed.total(), ByteSize(*budget as u64))]
    Budget { needed: Memory, budget: usize },

    /// A device's share of the model is more than it had free when the model was laid out.
    #[error("the model needs {} bytes on {device}, which has {free} bytes ({}) free; needed: {needed}", needed.total(), ByteSize(*free as u64))]
    DeviceFull { device: String, needed: Memory, free: usize },

    #[error("cannot allocate {bytes} bytes on {device}")]
    OutOfMemory { bytes: usize, device: String },

    #[error("the call was cancelled")]
    Cancelled,

    /// A device is absent, cannot start, or cannot do what is asked.
    #[error("{0}")]
    Device(String),
}

// `main` and `unwrap` print errors with `Debug`, and that is where most people first read one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    pub(crate) fn file(file: impl fmt::Display, problem: impl fmt::Display) -> Self {
        let (file, problem) = (file.to_string(), problem.to_string());
        Self::File { file, problem }
    }

    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }
}

fn bullets(problems: &[WeightProblem]) -> String {
    problems.iter().map(|problem| format!("\n  {problem}")).collect()
}

/// One way in which a checkpoint differs from the model that loads it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum WeightProblem {
    #[error("missing     {name}: expected {expected}")]
    Missing { name: String, expected: String },
    #[error("misshapen   {name}: expected {expected}, found {found:?}")]
    Misshapen { name: String, expected: String, found: Vec<usize> },
    #[error("wrong type  {name}: expected floats or quantised values, found {found}")]
    WrongType { name: String, found: String },
    #[error("unexpected  {name}: found {found:?}")]
    Unexpected { name: String, found: Vec<usize> },
}

/// Where a node of a graph comes from.
#[derive(Debug, Clone)]
pub struct Origin {
    /// The path of the layer that made the node, or of the last layer before it.
    pub module: Arc<str>,
    /// The line of the model's source that made the node.
    pub location: &'static Location<'static>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {}", self.location)?;
        if !self.module.is_empty() {
            write!(f, ", in or after `{}`", self.module)?;
        }
        Ok(())
    }
}
