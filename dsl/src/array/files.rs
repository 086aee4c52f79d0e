//! Arrays in `.npy` and safetensors files.

use crate::{Array, Element, Shape};
use ggshape_runtime::{Error, Result};
use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use std::{fs, io, path::Path};

type Cause = Box<dyn std::error::Error>;

const NPY_MAGIC: &[u8] = b"\x93NUMPY";

impl<S: Shape, E: Element> Array<S, E> {
    /// Reads a `.npy` file. Floats take any type of number, and indices any whole ones.
    pub fn read_npy(path: impl AsRef<Path>) -> Result<Self> {
        read(path.as_ref(), Self::parse_npy)
    }

    /// Reads one tensor of a safetensors file, converting as [`Self::read_npy`] does.
    pub fn read_safetensors(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        read(path.as_ref(), |bytes| Self::parse_safetensors(bytes, name))
    }

    /// [`Self::read_npy`] from memory.
    pub fn from_npy(bytes: &[u8]) -> Result<Self> {
        Self::parse_npy(bytes).map_err(|cause| Error::Input(cause.to_string()))
    }

    /// [`Self::read_safetensors`] from memory.
    pub fn from_safetensors(bytes: &[u8], name: &str) -> Result<Self> {
        Self::parse_safetensors(bytes, name).map_err(|cause| Error::Input(cause.to_string()))
    }

    /// Writes a `.npy` file.
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), || {
            let kind = if E::bound().is_some() { "<u4" } else { "<f4" };
            let shape: String = self.sizes.as_ref().iter().map(|size| format!("{size},")).collect();
            let header =
                format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape})}}");
            // With the ten bytes before it, the header is a multiple of 64 bytes.
            let header = format!("{header:245}\n");
            let length = (header.len() as u16).to_le_bytes();
            Ok([NPY_MAGIC, &[1, 0], &length, header.as_bytes(), bytemuck::cast_slice(self)]
                .concat())
        })
    }

    fn parse_safetensors(bytes: &[u8], name: &str) -> Result<Self, Cause> {
        let tensor = SafeTensors::deserialize(bytes)?.tensor(name)?;
        Self::from_numbers(tensor.shape(), numbers(tensor.dtype(), tensor.data())?)
    }

    fn parse_npy(bytes: &[u8]) -> Result<Self, Cause> {
        let (header, data) = split_npy(bytes).ok_or("this is no .npy file, or it is cut short")?;
        let header = String::from_utf8_lossy(header).replace(' ', "");
        let field = |start: &str, end: char| {
            let value = header.split_once(start).and_then(|(_, rest)| rest.split_once(end));
            value.map(|(value, _)| value).ok_or("this .npy file holds no array of plain numbers")
        };
        let (descr, is_fortran) =
            (field("'descr':'", '\'')?, header.contains("'fortran_order':True"));
        let shape = field("'shape':(", ')')?.split_terminator(',').map(str::parse);
        let shape: Vec<usize> = shape.collect::<Result<_, _>>()?;
        let (order, code) = descr.split_at_checked(1).unwrap_or_default();
        let kind = match code {
            "f2" => Dtype::F16,
            "f4" => Dtype::F32,
            "f8" => Dtype::F64,
            "i4" => Dtype::I32,
            "i8" => Dtype::I64,
            "u4" => Dtype::U32,
            "u1" | "b1" => Dtype::U8,
            _ => return Err(format!("the type {descr:?} is not supported").into()),
        };
        let mut data = data.to_vec();
        if order == ">" {
            data.chunks_mut(kind.bitsize() / 8).for_each(<[u8]>::reverse);
        }
        let array = Self::from_numbers(&shape, numbers(kind, &data)?)?;
        if !is_fortran {
            return Ok(array);
        }
        let stored_at = |index: S::Sizes| {
            index.as_ref().iter().zip(&shape).rev().fold(0, |at, (step, size)| at * size + step)
        };
        Ok(Self::from_fn(array.sizes, |index| array[stored_at(index)])?)
    }

    pub(crate) fn from_numbers(
        shape: &[usize],
        numbers: impl Iterator<Item = f64>,
    ) -> Result<Self, Cause> {
        let convert = |number| E::convert(number).ok_or_else(|| format!("{number} is no index"));
        Ok(Self::from_shape(shape, numbers.map(convert).collect::<Result<_, _>>()?)?)
    }
}

/// Writes arrays of any shapes and elements to one safetensors file, each under its name.
pub fn write_safetensors(path: impl AsRef<Path>, arrays: &[(&str, &dyn AnyArray)]) -> Result<()> {
    write(path.as_ref(), || {
        let views: Result<Vec<_>, Cause> =
            arrays.iter().map(|&(name, array)| Ok((name, array.view()?))).collect();
        Ok(safetensors::serialize(views?, None)?)
    })
}

/// An [`Array`](struct@Array) of any type.
pub trait AnyArray {
    #[doc(hidden)]
    fn view(&self) -> Result<TensorView<'_>, Cause>;
}

impl<S: Shape, E: Element> AnyArray for Array<S, E> {
    fn view(&self) -> Result<TensorView<'_>, Cause> {
        let kind = if E::bound().is_some() { Dtype::U32 } else { Dtype::F32 };
        Ok(TensorView::new(kind, self.sizes.as_ref().to_vec(), bytemuck::cast_slice(self))?)
    }
}

/// The header and the data.
fn split_npy(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&[version, _], rest) = bytes.strip_prefix(NPY_MAGIC)?.split_first_chunk()?;
    let (length, rest) = rest.split_at_checked(if version == 1 { 2 } else { 4 })?;
    rest.split_at_checked(
        length.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte)),
    )
}

pub(crate) fn numbers(kind: Dtype, bytes: &[u8]) -> Result<impl Iterator<Item = f64>, Cause> {
    use bytemuck::pod_read_unaligned as number;
    let read: fn(&[u8]) -> f64 = match kind {
        Dtype::F16 => |bytes| number::<f16>(bytes).into(),
        Dtype::BF16 => |bytes| number::<bf16>(bytes).into(),
        Dtype::F32 => |bytes| number::<f32>(bytes).into(),
        Dtype::F64 => number,
        Dtype::I32 => |bytes| number::<i32>(bytes).into(),
        Dtype::I64 => |bytes| number::<i64>(bytes) as f64,
        Dtype::U32 => |bytes| number::<u32>(bytes).into(),
        Dtype::U8 | Dtype::BOOL => |bytes| bytes[0].into(),
        _ => return Err(format!("the type {kind} is not supported").into()),
    };
    Ok(bytes.chunks_exact(kind.bitsize() / 8).map(read))
}

pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, Cause>) -> Result<T> {
    let bytes = fs::read(path).map_err(|cause| Error::Io { path: path.into(), cause })?;
    parse(&bytes).map_err(|cause| in_file(path, cause))
}

fn write(path: &Path, contents: impl FnOnce() -> Result<Vec<u8>, Cause>) -> Result<()> {
    let cannot = |cause: io::Error| format!("cannot write it: {cause}").into();
    contents()
        .and_then(|bytes| fs::write(path, bytes).map_err(cannot))
        .map_err(|cause| in_file(path, cause))
}

fn in_file(path: &Path, cause: Cause) -> Error {
    Error::File { file: path.display().to_string(), problem: cause.to_string() }
}
