//! Models from Hugging Face, through its standard cache.

mod files;
mod progress;

use crate::{Error, Result};
use ggshape::{Checkpoint, Format};
use hf_hub::HFClientSync;
use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// `owner/name`, or `owner/name:file`.
pub struct Id<'a> {
    owner: &'a str,
    name: &'a str,
    file: Option<&'a str>,
}

impl<'a> Id<'a> {
    /// A mistyped path should get a message about that path, and cause no request.
    pub fn parse(model: &'a Path) -> Option<Self> {
        let (owner, rest) = model.to_str()?.split_once('/')?;
        let (name, file) =
            rest.split_once(':').map_or((rest, None), |(name, file)| (name, Some(file)));
        let is_plain = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_file_name = name.ends_with(".gguf") || name.ends_with(".safetensors");
        ([owner, name].into_iter().chain(file).all(is_plain) && !is_file_name && !model.exists())
            .then_some(Self { owner, name, file })
    }

    pub fn open(&self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Result<Checkpoint> {
        let client = HFClientSync::new().map_err(|why| self.failure(why))?;
        let repository = client.model(self.owner, self.name);
        let snapshot = repository.snapshot_download().local_files_only(true).send().ok();
        let cached = snapshot.as_deref().map(|snapshot| self.open_in(snapshot));
        let is_offline = env::var("HF_HUB_OFFLINE")
            .is_ok_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()));
        match cached {
            Some(Ok(checkpoint)) if is_complete(&checkpoint) => return Ok(checkpoint),
            Some(outcome) if is_offline => return outcome,
            None if is_offline => {
                return Err(self.failure("it is not in the cache, and HF_HUB_OFFLINE is set"));
            }
            _ => {}
        }

        let download = || -> Result<PathBuf, Box<dyn std::error::Error>> {
            let listing = repository.info().send()?.siblings.unwrap_or_default();
            let listing: Vec<&str> = listing.iter().map(|file| &*file.rfilename).collect();
            let wanted = files::choose(&listing, self.file)?.into_iter().map(String::from);
            let request = repository.snapshot_download().allow_patterns(wanted.collect());
            let snapshot = request.progress(progress::Tally::new(progress)).send()?;
            for file in files::companions(true).filter(|file| !listing.contains(file)) {
                // Without the note, the next run only asks again.
                let _ = note_absence(&snapshot, file);
            }
            Ok(snapshot)
        };
        match download() {
            Ok(snapshot) => self.open_in(&snapshot),
            Err(why) => cached.and_then(Result::ok).ok_or_else(|| self.failure(why)),
        }
    }

    fn open_in(&self, snapshot: &Path) -> Result<Checkpoint> {
        Ok(Checkpoint::open(self.file.map_or(snapshot.into(), |file| snapshot.join(file)))?)
    }

    fn failure(&self, problem: impl ToString) -> Error {
        Error::Hub { name: format!("{}/{}", self.owner, self.name), problem: problem.to_string() }
    }
}

/// Another program may have cached only some of the files.
fn is_complete(checkpoint: &Checkpoint) -> bool {
    let Some(snapshot) = checkpoint.folder() else { return false };
    let mut companions = files::companions(!snapshot.join("tokenizer.json").exists());
    checkpoint.format() == Format::Gguf
        || companions.all(|file| snapshot.join(file).exists() || absence(snapshot, file).exists())
}

/// Where the standard cache notes that a commit has no such file.
fn absence(snapshot: &Path, file: &str) -> PathBuf {
    let commit = snapshot.file_name().unwrap_or_default();
    snapshot.join("../../.no_exist").join(commit).join(file)
}

fn note_absence(snapshot: &Path, file: &str) -> std::io::Result<()> {
    let note = absence(snapshot, file);
    note.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(note, [])
}
