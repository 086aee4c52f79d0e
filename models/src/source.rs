//! Finds a model by the name that a user gives.

use crate::Result;
use ggshape::Checkpoint;
use std::path::Path;

/// Opens a folder or a file, as [`Checkpoint::open`] does.
///
/// With the `hub` feature, an `owner/name` that is not on disk is a Hugging Face id. It is taken from
/// the standard cache, and downloaded if it is not there, unless `HF_HUB_OFFLINE` is set.
pub fn open(model: impl AsRef<Path>) -> Result<Checkpoint> {
    let model = model.as_ref();
    #[cfg(feature = "hub")]
    if let Some((owner, name)) = hub::id(model) {
        return hub::open(owner, name);
    }
    Ok(Checkpoint::open(model)?)
}

#[cfg(feature = "hub")]
mod hub {
    use crate::{Error, Result};
    use ggshape::Checkpoint;
    use hf_hub::{HFClientSync, HFError};
    use std::{env, path::Path};

    const CONFIGS: [&str; 3] = ["config.json", "generation_config.json", "tokenizer.json"];
    const WEIGHTS: [&str; 2] = ["model*.safetensors", "model.safetensors.index.json"];

    /// A mistyped path should get a message about that path, and cause no request.
    pub fn id(model: &Path) -> Option<(&str, &str)> {
        let (owner, name) = model.to_str()?.split_once('/')?;
        let is_plain = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_file_name = name.ends_with(".gguf") || name.ends_with(".safetensors");
        (is_plain(owner) && is_plain(name) && !is_file_name && !model.exists())
            .then_some((owner, name))
    }

    pub fn open(owner: &str, name: &str) -> Result<Checkpoint> {
        let failed = |error: HFError| Error::Hub {
            name: format!("{owner}/{name}"),
            problem: error.to_string(),
        };
        let repository = HFClientSync::new().map_err(failed)?.model(owner, name);
        let snapshot = |local_files_only| {
            let files = CONFIGS.into_iter().chain(WEIGHTS).map(String::from).collect();
            let request = repository.snapshot_download().allow_patterns(files);
            request.local_files_only(local_files_only).send().map_err(failed)
        };

        let cached = snapshot(true).and_then(|folder| Ok((Checkpoint::open(&folder)?, folder)));
        let is_offline = env::var("HF_HUB_OFFLINE")
            .is_ok_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()));
        match cached {
            // Another program may have cached only some of the files.
            Ok((checkpoint, folder)) if CONFIGS.iter().all(|file| folder.join(file).exists()) => {
                Ok(checkpoint)
            }
            _ if is_offline => cached.map(|(checkpoint, _)| checkpoint),
            _ => match snapshot(false) {
                Ok(folder) => Ok(Checkpoint::open(folder)?),
                Err(error) => cached.map(|(checkpoint, _)| checkpoint).or(Err(error)),
            },
        }
    }
}
