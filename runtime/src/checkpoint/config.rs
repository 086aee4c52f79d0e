use super::gguf::List;
use crate::{Error, Result};
use serde_json::{Map, Value};
use std::{collections::HashMap, fmt::Display, fs, ops::Range, path::Path};

/// A checkpoint's `config.json` or GGUF metadata.
#[derive(Clone, Default)]
pub struct Config {
    pub(super) values: Map<String, Value>,
    /// GGUF's arrays hold whole vocabularies, so they are decoded only when asked for.
    pub(super) lists: HashMap<String, List>,
    /// Where each GGUF key's type and value are in the file, so that they can be copied exactly.
    pub(super) spans: Vec<(String, Range<usize>)>,
}

impl Config {
    pub(super) fn from_json(json: Value, name: impl Display) -> Result<Self> {
        match json {
            Value::Object(values) => Ok(Self { values, ..Self::default() }),
            _ => Err(Error::file(name, "it must hold a JSON object")),
        }
    }

    /// Its outermost keys, in no set order. Those whose value is null are among them.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.values.keys().chain(self.lists.keys()).map(String::as_str)
    }

    /// The value at a key, unless it is absent or null. Dots in a key also lead into objects.
    pub fn get(&self, key: &str) -> Option<Value> {
        if let Some(list) = self.lists.get(key) {
            return list.decode();
        }
        let nested = || {
            let mut path = key.split('.');
            let outermost = self.values.get(path.next()?)?;
            path.try_fold(outermost, |value, part| value.get(part))
        };
        self.values.get(key).or_else(nested).filter(|value| !value.is_null()).cloned()
    }
}

/// Reads a text file, with or without a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&fs::read(path).map_err(Error::io(path))?).0.into_owned())
}

/// Reads a JSON file, with or without a byte-order mark.
pub fn read_json(path: &Path) -> Result<Value> {
    parse_json(&read_text(path)?, path.display())
}

pub(super) fn parse_json(text: &str, name: impl Display) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).map_err(|error| Error::file(name, format!("invalid JSON: {error}")))
}
