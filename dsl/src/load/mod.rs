//! Matches a model's fields to a checkpoint's header.

mod check;
mod config;
mod either;
mod module;
mod scope;

pub(crate) use check::{Declarations, StateKind};
pub use config::{Configurable, Setting};
pub use either::Either;
pub use module::{Module, Repeat};
pub(crate) use scope::MAX_REPEATS;
pub use scope::Scope;
