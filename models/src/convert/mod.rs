//! Writes a language model as a standard GGUF file, or any model as one with its own names.

mod any_model;
mod families;
mod metadata;
mod precision;
mod rope;
mod tensors;

use crate::{Error, Result, tokenizer, whole_file::WholeFile};
use families::Family;
use ggshape::{
    Blueprint, Checkpoint, Format, GgufWriter, Module, Options, TensorSource, WeightType,
};
use precision::Precision;
use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
    thread,
};

/// Why a checkpoint cannot be converted. [`Conversion::new`] adds whose it is.
type Problem = Box<dyn std::error::Error>;

/// A checkpoint, checked and ready to be written as GGUF.
pub struct Conversion<'a> {
    checkpoint: &'a Checkpoint,
    file: GgufWriter<'a>,
    threads: usize,
    cancel: Option<&'a AtomicBool>,
}

impl<'a> Conversion<'a> {
    /// Plans the standard file for a Llama, Mistral, Qwen2, Qwen3 or GPT-2 checkpoint, from its
    /// header and tokenizer. It reads no weight.
    ///
    /// Matrices become `kind`. As in llama.cpp, vectors stay f32, the output matrix keeps at least
    /// six bits, and a matrix whose rows are not whole blocks gets a type with smaller ones.
    pub fn new(checkpoint: &'a Checkpoint, kind: WeightType) -> Result<Self> {
        checkpoint.check_length()?;
        Self::planned(checkpoint, plan(checkpoint, kind))
    }

    /// Plans a file that the model `M` loads by itself: the tensors that it uses, under the same
    /// names, and the config. They get the types that [`Options::weights`] gives them.
    ///
    /// It is for a model that treats both formats alike, with no `#[weight(gguf = ..)]`.
    pub fn for_model<M: Module>(checkpoint: &'a Checkpoint, kind: WeightType) -> Result<Self> {
        checkpoint.check_length()?;
        let blueprint = Blueprint::<M>::new(checkpoint.clone(), Options::new().weights(kind))?;
        Self::planned(checkpoint, any_model::plan(checkpoint, blueprint.weights(), kind))
    }

    fn planned(checkpoint: &'a Checkpoint, file: Result<GgufWriter<'a>, Problem>) -> Result<Self> {
        let file = file.map_err(|why| match why.downcast::<Error>() {
            Ok(error) => *error,
            Err(why) => {
                Error::Convert { model: checkpoint.name().into(), problem: why.to_string() }
            }
        })?;
        let threads = thread::available_parallelism().map_or(1, usize::from);
        Ok(Self { checkpoint, file, threads, cancel: None })
    }

    /// The most threads to quantise on. The default is the cores that the process has.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: threads.min(self.threads), ..self }
    }

    /// Makes [`Self::write`] fail with [`Error::Cancelled`] once any thread sets this flag.
    pub fn cancel_on(self, flag: &'a AtomicBool) -> Self {
        Self { cancel: Some(flag), ..self }
    }

    /// Writes the file, telling `progress` how many bytes are done, and out of how many.
    ///
    /// The file appears whole or not at all. It replaces any other at that path, unless that is
    /// one of the checkpoint's own.
    pub fn write(&self, path: impl AsRef<Path>, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let mut file = WholeFile::create(path.as_ref(), self.inputs())?;
        let (mut done, total) = (0, self.file.bytes());
        self.file.write(self.threads, |bytes| -> Result<()> {
            Error::if_cancelled(self.cancel)?;
            file.write(bytes)?;
            done += bytes.len() as u64;
            progress(done, total);
            Ok(())
        })?;
        file.finish()
    }

    fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let names = tokenizer::FILES.into_iter().flatten();
        let names = names.chain(&["config.json", "model.safetensors.index.json"]);
        let beside = names.filter_map(|name| Some(self.checkpoint.folder()?.join(name)));
        self.checkpoint.files().iter().cloned().chain(beside)
    }
}

fn plan(checkpoint: &Checkpoint, kind: WeightType) -> Result<GgufWriter<'_>, Problem> {
    let family = Family::of(checkpoint)?;
    let has_output = |name: &String| name == "output.weight" || name == "lm_head.weight";
    let precision = Precision::new(kind, !checkpoint.tensors().keys().any(has_output))?;
    let (mut file, tensors) = match checkpoint.format() {
        Format::Gguf => {
            (GgufWriter::with_metadata_of(checkpoint)?, tensors::unchanged(checkpoint)?)
        }
        Format::Safetensors => {
            let mut file = GgufWriter::default();
            let sizes = metadata::Sizes::of(checkpoint.config(), family)?;
            let mut tensors = tensors::renamed(checkpoint, family, &sizes)?;
            metadata::describe(checkpoint, family, &sizes, &mut file)?;
            if family.is_rotary() {
                let divisors = rope::describe(checkpoint.config(), family, &sizes, &mut file)?;
                tensors.extend(divisors.map(|divisors| {
                    let shape = vec![divisors.len()];
                    let source = TensorSource::Computed(Box::new(move || Ok(divisors.clone())));
                    ("rope_freqs.weight".into(), shape, source)
                }));
            }
            tokenizer::export(checkpoint, sizes.vocab, &mut file)?;
            (file, tensors)
        }
    };
    precision.describe(&mut file);
    for (name, shape, source) in tensors {
        file.add(&name, &shape, precision.of(&name, &shape), source)?;
    }
    Ok(file)
}
