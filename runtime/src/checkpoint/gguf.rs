//! Reads a GGUF header, versions 2 and 3. Nothing is allocated on a count's say-so.

use super::{Bytes, Config, TensorInfo, Tensors};
use crate::WeightType;
use serde_json::Value;
use std::sync::Arc;

pub const MAGIC: &[u8] = b"GGUF";

const MAX_ENTRIES: usize = 1 << 20;
const MAX_LIST: usize = 1 << 24;
const MAX_STRING: usize = 1 << 28;
const STRING: u32 = 8;
const LIST: u32 = 9;

type Read<T> = Result<T, String>;

pub fn read(file: &Arc<Bytes>) -> Read<(Config, Tensors)> {
    let mut reader = Reader { bytes: file, at: MAGIC.len() };
    match reader.u32()? {
        2 | 3 => {}
        version if version.swap_bytes() <= 3 => {
            return Err("big-endian GGUF is not supported".into());
        }
        version => return Err(format!("GGUF version {version} is not supported; 2 and 3 are")),
    }
    let tensor_count = reader.count("tensors", MAX_ENTRIES)?;
    let config = read_metadata(&mut reader, file)?;
    let tensors = (0..tensor_count).map(|_| read_tensor(&mut reader, file));
    let mut tensors: Tensors = tensors.collect::<Read<_>>()?;

    let alignment = config.get("general.alignment").map_or(Some(32), |value| value.as_u64());
    let alignment = alignment.filter(|n| n.is_power_of_two() && *n <= u32::MAX.into());
    let alignment = alignment.ok_or("`general.alignment` must be a power of two")?;
    let data = reader.at.next_multiple_of(alignment as usize);
    for (_, TensorInfo { range, .. }) in &mut tensors {
        *range = range.start.saturating_add(data)..range.end.saturating_add(data);
    }
    Ok((config, tensors))
}

fn read_metadata(reader: &mut Reader, file: &Arc<Bytes>) -> Read<Config> {
    let mut config = Config::default();
    for _ in 0..reader.count("metadata entries", MAX_ENTRIES)? {
        let key = reader.string()?;
        let (name, start) = (key.clone(), reader.at);
        if config.values.contains_key(&key) || config.lists.contains_key(&key) {
            return Err(format!("the key `{key}` appears twice"));
        }
        match reader.u32()? {
            LIST => {
                let kind = reader.u32()?;
                let len = reader.count("list items", MAX_LIST)?;
                let list = List { file: file.clone(), at: reader.at, kind, len };
                (0..len).try_for_each(|_| reader.skip(kind))?;
                config.lists.insert(key, list);
            }
            kind => _ = config.values.insert(key, reader.value(kind)?),
        }
        config.spans.push((name, start..reader.at));
    }
    if config.get("split.count").is_some_and(|count| count.as_u64() > Some(1)) {
        return Err(
            "this is one part of a split GGUF; join them with `llama-gguf-split --merge`".into()
        );
    }
    Ok(config)
}

/// The tensor's range counts from the start of the data.
fn read_tensor(reader: &mut Reader, file: &Arc<Bytes>) -> Read<(String, TensorInfo)> {
    let name = reader.string()?;
    let rank = reader.u32()?;
    if rank > ggshape_sys::GGML_MAX_DIMS {
        return Err(format!("`{name}` has {rank} axes; GGUF allows 4"));
    }
    let sizes = (0..rank).map(|_| reader.count("elements on an axis", i32::MAX as usize));
    let mut shape: Vec<usize> = sizes.collect::<Read<_>>()?;
    shape.reverse();
    let stored = WeightType::from_id(reader.u32()?);
    let start = reader.count("bytes before a tensor", isize::MAX as usize)?;
    let len = match stored {
        Ok(stored) => stored.bytes(&shape).filter(|&len| len <= isize::MAX as usize),
        Err(_) => Some(0),
    };
    let len =
        len.ok_or_else(|| format!("`{name}` has a shape that its type cannot have: {shape:?}"))?;
    Ok((name, TensorInfo { shape, stored, file: file.clone(), range: start..start + len }))
}

/// An array in the metadata, checked but not decoded.
#[derive(Clone)]
pub struct List {
    file: Arc<Bytes>,
    at: usize,
    kind: u32,
    len: usize,
}

impl List {
    pub fn decode(&self) -> Option<Value> {
        let mut reader = Reader { bytes: &self.file, at: self.at };
        (0..self.len).map(|_| reader.value(self.kind).ok()).collect()
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Read<&'a [u8]> {
        let taken =
            self.bytes[self.at..].get(..len).ok_or("the file is cut short inside its header")?;
        self.at += len;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("`take` gives the length asked for"))
    }

    fn u32(&mut self) -> Read<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn count(&mut self, what: &str, limit: usize) -> Read<usize> {
        let count = u64::from_le_bytes(self.array()?);
        let within_limit = usize::try_from(count).ok().filter(|&count| count <= limit);
        within_limit
            .ok_or_else(|| format!("the header claims {count} {what}; the limit is {limit}"))
    }

    fn text(&mut self) -> Read<&'a [u8]> {
        let len = self.count("bytes in a string", MAX_STRING)?;
        self.take(len)
    }

    fn string(&mut self) -> Read<String> {
        Ok(String::from_utf8_lossy(self.text()?).into_owned())
    }

    fn skip(&mut self, kind: u32) -> Read<()> {
        if kind == STRING { self.text().map(drop) } else { self.value(kind).map(drop) }
    }

    fn value(&mut self, kind: u32) -> Read<Value> {
        Ok(match kind {
            0 => u8::from_le_bytes(self.array()?).into(),
            1 => i8::from_le_bytes(self.array()?).into(),
            2 => u16::from_le_bytes(self.array()?).into(),
            3 => i16::from_le_bytes(self.array()?).into(),
            4 => self.u32()?.into(),
            5 => i32::from_le_bytes(self.array()?).into(),
            6 => float(f32::from_le_bytes(self.array()?).into()),
            7 => (self.array()? != [0]).into(),
            STRING => self.string()?.into(),
            10 => u64::from_le_bytes(self.array()?).into(),
            11 => i64::from_le_bytes(self.array()?).into(),
            12 => float(f64::from_le_bytes(self.array()?)),
            _ => return Err(format!("metadata of type {kind} is not supported here")),
        })
    }
}

/// JSON has no NaN, and as null it would pass for an absent key and get a default.
fn float(value: f64) -> Value {
    if value.is_finite() { value.into() } else { value.to_string().into() }
}
