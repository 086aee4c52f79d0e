//! Weight files. Opening one reads its header and no tensor.

mod bytes;
mod config;
mod gguf;
mod gguf_value;
mod gguf_writer;
mod safetensors;

pub(crate) use bytes::Bytes;
pub use config::{Config, read_json, read_text};
pub use gguf_value::GgufValue;
pub use gguf_writer::{GgufWriter, TensorSource};

use crate::{Error, Result, WeightType};
use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

/// A kind of weight file. A model can hold one as a field, to learn what it was loaded from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    Safetensors,
    Gguf,
}

/// The header of a set of weights: names, shapes, types and configuration.
#[derive(Clone)]
pub struct Checkpoint {
    name: String,
    folder: Option<PathBuf>,
    files: Vec<PathBuf>,
    format: Format,
    config: Config,
    tensors: BTreeMap<String, TensorInfo>,
}

/// What a header says of one tensor.
#[derive(Clone)]
pub struct TensorInfo {
    /// Its sizes, outermost first.
    pub shape: Vec<usize>,
    /// Its type, or the name of a type that cannot be a weight.
    pub stored: Result<WeightType, String>,
    pub(crate) file: Arc<Bytes>,
    /// Where the header puts it, which may be past the end of a truncated file.
    pub(crate) range: Range<usize>,
}

type Tensors = Vec<(String, TensorInfo)>;

impl Checkpoint {
    /// Maps a `.safetensors` or `.gguf` file, or a folder with one, or with the shards that a
    /// `*.safetensors.index.json` names. Safetensors take the `config.json` beside them.
    ///
    /// The files must not be changed in place while a model loaded from them lives, unless it was
    /// loaded with `Options::owned`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (folder, files) = match path.is_dir() {
            true => (path, weight_files(path)?),
            false => (path.parent().unwrap_or(path), vec![path.to_owned()]),
        };
        let mut checkpoint = Self::empty(path.display().to_string());
        checkpoint.folder = Some(folder.to_owned());
        for file in &files {
            checkpoint.add(Bytes::map(file)?)?;
        }
        checkpoint.files = files;
        let config = folder.join("config.json");
        if checkpoint.format == Format::Safetensors && config.exists() {
            checkpoint.config = Config::from_json(read_json(&config)?, config.display())?;
        }
        Ok(checkpoint)
    }

    /// Reads a safetensors or GGUF file from memory. Static bytes, as from `include_bytes!`, are
    /// used in place where they are aligned. A `Vec` is freed once the model has loaded.
    pub fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>) -> Result<Self> {
        Self::from_named_bytes("the checkpoint in memory", bytes)
    }

    /// [`Self::from_bytes`], with a name for errors to call the file by.
    pub fn from_named_bytes(name: &str, bytes: impl Into<Cow<'static, [u8]>>) -> Result<Self> {
        let bytes = Bytes::hold(name, bytes.into());
        let mut checkpoint = Self::empty(bytes.name.clone());
        checkpoint.add(bytes)?;
        Ok(checkpoint)
    }

    /// Holds f32 tensors, each given by its name, shape and values.
    pub fn from_tensors<'a>(
        tensors: impl IntoIterator<Item = (&'a str, &'a [usize], &'a [f32])>,
    ) -> Result<Self> {
        Self::from_bytes(safetensors::write(tensors).map_err(Error::Input)?)
    }

    /// Replaces the configuration with the text of a `config.json`.
    pub fn with_config(mut self, json: &str) -> Result<Self> {
        let name = "the configuration";
        self.config = Config::from_json(config::parse_json(json, name)?, name)?;
        Ok(self)
    }

    /// The path that it was opened from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The folder that its files are in, unless it was read from memory.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The files that hold its tensors, unless it was read from memory.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Fails if a file ends before the tensors that its header lists.
    pub fn check_length(&self) -> Result<()> {
        self.tensors.values().try_for_each(|tensor| tensor.data().map(drop))
    }

    /// The kind of file.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Its `config.json` or GGUF metadata.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Its tensors, by name.
    pub fn tensors(&self) -> &BTreeMap<String, TensorInfo> {
        &self.tensors
    }

    fn empty(name: String) -> Self {
        let (files, config, tensors) = Default::default();
        Self { name, folder: None, files, format: Format::Safetensors, config, tensors }
    }

    fn add(&mut self, file: Bytes) -> Result<()> {
        let file = Arc::new(file);
        let tensors = if file.starts_with(gguf::MAGIC) {
            gguf::read(&file).map(|(config, tensors)| {
                (self.format, self.config) = (Format::Gguf, config);
                tensors
            })
        } else {
            safetensors::read(&file)
        };
        file.release(0..file.len());
        for (name, tensor) in tensors.map_err(|problem| Error::file(&file.name, problem))? {
            if self.tensors.contains_key(&name) {
                return Err(Error::file(&file.name, format!("`{name}` appears twice")));
            }
            self.tensors.insert(name, tensor);
        }
        Ok(())
    }
}

impl TensorInfo {
    /// The bytes that it takes in its file. A GGUF tensor of an unknown type has 0.
    pub fn bytes(&self) -> usize {
        self.range.len()
    }

    /// Reads all of its values, in row-major order.
    pub fn values(&self) -> Result<Vec<f32>> {
        let values = self.weight_type()?.decode(self.data()?);
        self.file.release(self.range.clone());
        Ok(values)
    }

    fn weight_type(&self) -> Result<WeightType> {
        let problem = |kind| format!("a tensor holds {kind}, and not floats or quantised values");
        self.stored.clone().map_err(|kind| Error::file(&self.file.name, problem(kind)))
    }

    pub(crate) fn data(&self) -> Result<&[u8]> {
        self.file.get(self.range.clone()).ok_or_else(|| {
            let (len, end) = (self.file.len(), self.range.end);
            let problem =
                format!("the file is cut short: it has {len} bytes, and a tensor ends at {end}");
            Error::file(&self.file.name, problem)
        })
    }
}

/// The files in a folder that hold its model.
fn weight_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(Error::io(folder))?;
    let names: BTreeSet<String> = (entries.flatten())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with('.'))
        .collect();
    // Publishers put other forms of the same weights beside these.
    let usual = ["model.safetensors", "diffusion_pytorch_model.safetensors"];
    if let Some(name) = usual.into_iter().find(|&name| names.contains(name)) {
        return Ok(vec![folder.join(name)]);
    }
    for suffix in [".safetensors.index.json", ".safetensors", ".gguf"] {
        let found: Vec<&String> = names.iter().filter(|name| name.ends_with(suffix)).collect();
        match found[..] {
            [] => {}
            [index] if suffix.ends_with(".json") => return shards(&folder.join(index)),
            [file] => return Ok(vec![folder.join(file)]),
            _ => return Err(Error::file(folder.display(), format!("name one of {found:?}"))),
        }
    }
    Err(Error::file(folder.display(), "the folder has no .safetensors or .gguf file"))
}

fn shards(index: &Path) -> Result<Vec<PathBuf>> {
    let json = read_json(index)?;
    let is_beside_index = |name: &&str| Path::new(name).file_name() == Some(OsStr::new(name));
    let names: Option<BTreeSet<&str>> = json["weight_map"]
        .as_object()
        .and_then(|map| map.values().map(|name| name.as_str().filter(is_beside_index)).collect());
    let problem = "`weight_map` must give each tensor a file in the same folder";
    let names = names.ok_or_else(|| Error::file(index.display(), problem))?;
    Ok(names.iter().map(|name| index.with_file_name(name)).collect())
}
