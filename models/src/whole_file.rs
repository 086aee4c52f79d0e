use crate::{Error, Result};
use std::{
    fmt::Display,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

/// A file that appears whole or not at all. Dropping it leaves nothing behind.
pub(crate) struct WholeFile<'a> {
    path: &'a Path,
    partial: NamedTempFile,
}

pub(crate) fn cannot_write(path: &Path, problem: impl Display) -> Error {
    Error::Write { path: path.into(), problem: problem.to_string() }
}

impl<'a> WholeFile<'a> {
    /// It will replace any file at `path`, but refuses to if that is one of the inputs.
    pub fn create(path: &'a Path, inputs: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        if path.exists() && !path.is_file() {
            return Err(cannot_write(path, "it exists, and is not a file"));
        }
        let is_output = |input: &PathBuf| same_file::is_same_file(input, path).unwrap_or(false);
        if let Some(input) = inputs.into_iter().find(is_output) {
            let problem = format!("that would replace the input {}", input.display());
            return Err(cannot_write(path, problem));
        }
        // `create_new` gives it the permissions of an ordinary file, and not of a secret.
        let partial = tempfile::Builder::new()
            .suffix(".partial")
            .make_in(path.parent().unwrap_or(path), |path| File::create_new(path));
        Ok(Self { path, partial: partial.map_err(|error| cannot_write(path, error))? })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.partial.as_file_mut().write_all(bytes).map_err(|error| cannot_write(self.path, error))
    }

    pub fn finish(self) -> Result<()> {
        let Self { path, partial } = self;
        partial.as_file().sync_all().map_err(|error| cannot_write(path, error))?;
        partial.persist(path).map(drop).map_err(|error| cannot_write(path, error.error))
    }
}
