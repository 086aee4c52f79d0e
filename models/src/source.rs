//! Finds a model by the name that a user gives.

use crate::Result;
use ggshape::Checkpoint;
use std::path::Path;

/// Opens a folder or a file, as [`Checkpoint::open`] does.
///
/// With the `hub` feature, an `owner/name` that is not on disk is a Hugging Face id, and
/// `owner/name:file.gguf` picks one of its files. It is taken from the standard cache, and
/// downloaded if it is not there, unless `HF_HUB_OFFLINE` is set.
pub fn open(model: impl AsRef<Path>) -> Result<Checkpoint> {
    open_with_progress(model, |_, _| {})
}

/// [`open`], telling `progress` how many bytes have been downloaded, and out of how many.
#[cfg_attr(not(feature = "hub"), allow(unused_variables))]
pub fn open_with_progress(
    model: impl AsRef<Path>,
    progress: impl Fn(u64, u64) + Send + Sync + 'static,
) -> Result<Checkpoint> {
    let model = model.as_ref();
    #[cfg(feature = "hub")]
    if let Some(id) = crate::hub::Id::parse(model) {
        return id.open(progress);
    }
    Ok(Checkpoint::open(model)?)
}
