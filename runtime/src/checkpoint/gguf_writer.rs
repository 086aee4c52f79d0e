//! Writes GGUF, version 3, converting a few rows at a time.

use super::{Checkpoint, GgufValue, TensorInfo};
use crate::{Error, Result, WeightType};
use std::{borrow::Cow, ops::Range, thread};

const ALIGNMENT: usize = 32;
const VALUES_AT_ONCE: usize = 1 << 19;

/// A GGUF file that is yet to be written. No tensor is read until then.
#[derive(Default)]
pub struct GgufWriter<'a> {
    metadata: Vec<(String, Cow<'a, [u8]>)>,
    tensors: Vec<Tensor<'a>>,
}

/// Where a [`GgufWriter`] gets a tensor's values.
pub enum TensorSource<'a> {
    /// From a checkpoint, a few rows at a time. If the type stays the same, so do the bytes.
    Stored(&'a TensorInfo),
    /// From a function that gives them all, in row-major order, when their turn comes.
    Computed(Box<dyn Fn() -> Result<Vec<f32>> + Sync + 'a>),
}

struct Tensor<'a> {
    name: String,
    shape: Vec<usize>,
    kind: WeightType,
    bytes: usize,
    source: TensorSource<'a>,
}

impl<'a> GgufWriter<'a> {
    /// Starts with a GGUF checkpoint's metadata, and none of its tensors.
    pub fn with_metadata_of(checkpoint: &'a Checkpoint) -> Result<Self> {
        let tensor = checkpoint.tensors.values().next();
        let file = &tensor.ok_or_else(|| Error::file(&checkpoint.name, "it has no tensors"))?.file;
        let spans = checkpoint.config.spans.iter().filter(|(key, _)| key != "general.alignment");
        let metadata = spans.map(|(key, span)| (key.clone(), file[span.clone()].into())).collect();
        Ok(Self { metadata, tensors: Vec::new() })
    }

    /// Gives a key its value, in place of any that it had.
    pub fn set<T: GgufValue>(&mut self, key: &str, value: T) {
        let mut bytes = T::KIND.to_le_bytes().to_vec();
        value.encode(&mut bytes);
        self.metadata.retain(|(other, _)| other != key);
        self.metadata.push((key.into(), bytes.into()));
    }

    /// Adds a tensor, to be stored as `kind`. Its sizes are given outermost first.
    pub fn add(
        &mut self,
        name: &str,
        shape: &[usize],
        kind: WeightType,
        source: TensorSource<'a>,
    ) -> Result<()> {
        let refuse = |problem: String| Error::Input(format!("`{name}` {problem}"));
        if self.tensors.iter().any(|tensor| tensor.name == name) {
            return Err(refuse("is added twice".into()));
        }
        let is_storable = (1..=4).contains(&shape.len()) && !shape.contains(&0);
        let bytes = kind.bytes(shape).filter(|_| is_storable && kind.is_convertible());
        let bytes = bytes.ok_or_else(|| refuse(format!("cannot be {shape:?} in {kind}")))?;
        if let TensorSource::Stored(stored) = source {
            stored.weight_type()?;
            if stored.shape != shape {
                return Err(refuse(format!("is {:?}, and not {shape:?}", stored.shape)));
            }
        }
        self.tensors.push(Tensor { name: name.into(), shape: shape.into(), kind, bytes, source });
        Ok(())
    }

    /// The size that the file will have.
    pub fn bytes(&self) -> u64 {
        let padded = self.tensors.iter().map(|tensor| tensor.bytes.next_multiple_of(ALIGNMENT));
        padded.chain([self.header().len()]).map(|bytes| bytes as u64).sum()
    }

    /// Hands the file to `sink` in pieces, in order, converting on up to this many threads.
    pub fn write<E: From<Error>>(
        &self,
        threads: usize,
        mut sink: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        sink(&self.header())?;
        for tensor in &self.tensors {
            tensor.write(threads.max(1), &mut sink)?;
            sink(&[0; ALIGNMENT][..tensor.bytes.next_multiple_of(ALIGNMENT) - tensor.bytes])?;
        }
        Ok(())
    }

    fn header(&self) -> Vec<u8> {
        let mut out = b"GGUF\x03\0\0\0".to_vec();
        (self.tensors.len() as u64).encode(&mut out);
        (self.metadata.len() as u64).encode(&mut out);
        for (key, value) in &self.metadata {
            key.encode(&mut out);
            out.extend_from_slice(value);
        }
        let mut offset = 0;
        for Tensor { name, shape, kind, bytes, .. } in &self.tensors {
            name.encode(&mut out);
            (shape.len() as u32).encode(&mut out);
            shape.iter().rev().for_each(|&size| (size as u64).encode(&mut out));
            kind.id().encode(&mut out);
            offset.encode(&mut out);
            offset += bytes.next_multiple_of(ALIGNMENT) as u64;
        }
        out.resize(out.len().next_multiple_of(ALIGNMENT), 0);
        out
    }
}

impl Tensor<'_> {
    fn write<E: From<Error>>(
        &self,
        threads: usize,
        sink: &mut impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let width = self.shape[self.shape.len() - 1];
        let rows = self.bytes / self.kind.row_bytes(width);
        let computed;
        let (data, stored) = match &self.source {
            TensorSource::Stored(tensor) => (tensor.data()?, tensor.weight_type()?),
            TensorSource::Computed(compute) => {
                computed = compute()?;
                (bytemuck::cast_slice(&computed), WeightType::F32)
            }
        };
        let row_bytes = stored.row_bytes(width);
        if data.len() != rows * row_bytes {
            let Self { name, shape, .. } = self;
            return Err(
                Error::Input(format!("the values of `{name}` do not fill {shape:?}")).into()
            );
        }

        let batch = VALUES_AT_ONCE.div_ceil(width).min(rows.div_ceil(threads)) * row_bytes;
        let round = batch.saturating_mul(threads);
        for (index, data) in data.chunks(round).enumerate() {
            if stored == self.kind {
                sink(data)?;
            } else {
                let convert = |rows: &[u8]| self.kind.encode(&stored.decode(rows), width);
                for converted in in_parallel(data.chunks(batch), convert) {
                    sink(&converted.ok_or_else(|| self.out_of_range())?)?;
                }
            }
            self.release(index * round..index * round + data.len());
        }
        Ok(())
    }

    fn out_of_range(&self) -> Error {
        Error::Input(format!("`{}` has a value that {} cannot hold", self.name, self.kind))
    }

    fn release(&self, bytes: Range<usize>) {
        if let TensorSource::Stored(TensorInfo { file, range, .. }) = self.source {
            file.release(range.start + bytes.start..range.start + bytes.end);
        }
    }
}

/// Gives each batch a thread, or does it here if no thread can be had.
fn in_parallel<'a, T: Send>(
    batches: impl Iterator<Item = &'a [u8]>,
    work: impl Fn(&[u8]) -> T + Send + Copy,
) -> Vec<T> {
    thread::scope(|scope| {
        let start = |batch| {
            thread::Builder::new().spawn_scoped(scope, move || work(batch)).map_err(|_| batch)
        };
        let started: Vec<_> = batches.map(start).collect();
        let finish = |job: Result<thread::ScopedJoinHandle<T>, _>| {
            job.map_or_else(work, |job| job.join().expect("converting does not panic"))
        };
        started.into_iter().map(finish).collect()
    })
}
