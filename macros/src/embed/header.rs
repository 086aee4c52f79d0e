//! The names and shapes in a weight file. The runtime's reader needs ggml, which a macro must not
//! wait for, so this reads only what the compiler checks, and loading checks the rest.

use serde_json::{Map, Value};
use std::{
    fs::File,
    io::{self, BufReader, ErrorKind, Read, Seek},
    path::Path,
};

const CUT_SHORT: &str = "the file is cut short";

pub struct Header {
    pub is_gguf: bool,
    /// Each name, with its sizes from the outermost in.
    pub tensors: Vec<(String, Vec<u64>)>,
    /// An offset that the tensors are aligned from.
    pub data_start: u64,
    pub file_len: u64,
}

impl Header {
    pub fn read(path: &Path) -> Result<Self, String> {
        let read = || {
            let file = File::open(path)?;
            let (file_len, mut reader) = (file.metadata()?.len(), Reader(BufReader::new(file)));
            match reader.array()? {
                [b'G', b'G', b'U', b'F', 2 | 3, 0, 0, 0] => {
                    Ok(Self { is_gguf: true, tensors: reader.gguf()?, data_start: 0, file_len })
                }
                [b'G', b'G', b'U', b'F', ..] => Err(invalid("GGUF must be of version 2 or 3")),
                start if start == *b"version " => {
                    Err(invalid("this is a Git LFS pointer; fetch the weights with `git lfs pull`"))
                }
                len => reader.safetensors(u64::from_le_bytes(len), file_len),
            }
        };
        read().map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => CUT_SHORT.into(),
            _ => error.to_string(),
        })
    }
}

fn invalid(problem: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem)
}

struct Reader(BufReader<File>);

impl Reader {
    fn safetensors(&mut self, header_len: u64, file_len: u64) -> io::Result<Header> {
        let json = serde_json::from_reader((&mut self.0).take(header_len));
        let mut entries: Map<String, Value> = json.map_err(|error| match error.is_eof() {
            true => invalid(CUT_SHORT),
            false => invalid("this is neither a safetensors nor a GGUF file"),
        })?;
        entries.remove("__metadata__");
        let data_start = self.0.stream_position()?;
        let tensors = entries.into_iter().map(|(name, mut entry)| {
            if entry["data_offsets"][1].as_u64() > Some(file_len - data_start) {
                return Err(invalid(CUT_SHORT));
            }
            let shape = entry.get_mut("shape").map(Value::take).unwrap_or_default();
            Ok((name, serde_json::from_value(shape)?))
        });
        let tensors = tensors.collect::<io::Result<_>>()?;
        Ok(Header { is_gguf: false, tensors, data_start, file_len })
    }

    fn gguf(&mut self) -> io::Result<Vec<(String, Vec<u64>)>> {
        let (tensors, keys) = (self.u64()?, self.u64()?);
        for _ in 0..keys {
            let (_key, kind) = (self.string()?, self.u32()?);
            self.skip_value(kind)?;
        }
        let tensor = |_| {
            let (name, rank) = (self.string()?, self.u32()?);
            let mut shape = (0..rank).map(|_| self.u64()).collect::<io::Result<Vec<_>>>()?;
            shape.reverse();
            let (_kind, _offset) = (self.u32()?, self.u64()?);
            Ok((name, shape))
        };
        (0..tensors).map(tensor).collect()
    }

    fn skip_value(&mut self, kind: u32) -> io::Result<()> {
        const STRING: u32 = 8;
        const LIST: u32 = 9;
        let (kind, count) = if kind == LIST { (self.u32()?, self.u64()?) } else { (kind, 1) };
        let width: u64 = match kind {
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            10..=12 => 8,
            STRING => {
                return (0..count).try_for_each(|_| self.u64().and_then(|len| self.skip(len)));
            }
            _ => return Err(invalid("its metadata has a type that is not supported")),
        };
        self.skip(width.saturating_mul(count))
    }

    fn skip(&mut self, len: u64) -> io::Result<()> {
        self.0.seek_relative(len.try_into().map_err(|_| ErrorKind::UnexpectedEof)?)
    }

    fn string(&mut self) -> io::Result<String> {
        let (len, mut bytes) = (self.u64()?, Vec::new());
        (&mut self.0).take(len).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> io::Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }
}
