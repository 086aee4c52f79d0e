use crate::{Error, Result};
use ggshape_sys::*;
use std::{fmt, ptr, str::FromStr};

/// How a weight's values are stored: floats, or any of ggml's quantised types.
///
/// It parses from ggml's names, such as `"q4_k"`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WeightType(pub(crate) ggml_type);

#[allow(missing_docs)]
impl WeightType {
    pub const F32: Self = Self(GGML_TYPE_F32);
    pub const F16: Self = Self(GGML_TYPE_F16);
    pub const BF16: Self = Self(GGML_TYPE_BF16);
    pub const Q8_0: Self = Self(GGML_TYPE_Q8_0);
    pub const Q4_0: Self = Self(GGML_TYPE_Q4_0);
}

impl WeightType {
    /// Every type that a weight can have.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..GGML_TYPE_COUNT).filter_map(|id| Self::from_id(id).ok())
    }

    /// The type with this number in GGUF, or a name for a number that is no weight type.
    pub fn from_id(id: u32) -> Result<Self, String> {
        let kind = Self(id);
        if id >= GGML_TYPE_COUNT || kind.block_len() == 0 {
            Err(format!("ggml type {id}"))
        } else if kind == Self::F32 || kind.traits().to_float.is_some() {
            Ok(kind)
        } else {
            Err(kind.to_string())
        }
    }

    /// Its number in GGUF.
    pub fn id(self) -> u32 {
        self.0
    }

    /// How many values share a block. A row is a whole number of blocks.
    pub fn block_len(self) -> usize {
        self.traits().blck_size as usize
    }

    /// What a matrix that is converted to this type gets: this or else Q8_0, whichever has whole blocks in a
    /// row of `width`. With neither, it stays as it is.
    pub fn for_rows_of(self, width: usize) -> Option<Self> {
        [self, Self::Q8_0].into_iter().find(|kind| width.is_multiple_of(kind.block_len()))
    }

    /// The bytes of one block.
    pub fn block_bytes(self) -> usize {
        self.traits().type_size
    }

    /// Whether weights can be converted to it on load. The `iq1` to `iq3` types can only be read:
    /// making them well takes an importance matrix.
    pub fn is_convertible(self) -> bool {
        !["iq1", "iq2", "iq3"].iter().any(|family| self.to_string().starts_with(family))
    }

    pub(crate) fn is_quantised(self) -> bool {
        self.traits().is_quantized
    }

    /// The bytes of a row of whole blocks.
    pub(crate) fn row_bytes(self, len: usize) -> usize {
        len / self.block_len() * self.block_bytes()
    }

    /// The bytes of a tensor, if it has whole blocks and its size does not overflow.
    pub(crate) fn bytes(self, shape: &[usize]) -> Option<usize> {
        let (&width, outer) = shape.split_last().unwrap_or((&1, &[]));
        let row = width.is_multiple_of(self.block_len()).then(|| self.row_bytes(width));
        outer.iter().try_fold(row?, |bytes, &size| bytes.checked_mul(size))
    }

    /// The values of whole blocks.
    pub(crate) fn decode(self, blocks: &[u8]) -> Vec<f32> {
        let mut values = vec![0.0; blocks.len() / self.block_bytes() * self.block_len()];
        self.decode_into(blocks, &mut values);
        values
    }

    /// It allocates nothing if the blocks are aligned.
    pub(crate) fn decode_into(self, blocks: &[u8], values: &mut [f32]) {
        assert!(
            blocks.len() == self.row_bytes(values.len())
                && values.len().is_multiple_of(self.block_len())
        );
        let Some(to_float) = self.traits().to_float else {
            return bytemuck::cast_slice_mut(values).copy_from_slice(blocks);
        };
        let copy: Vec<u32>;
        let mut start = blocks.as_ptr().cast::<u32>();
        if !start.is_aligned() {
            copy = bytemuck::pod_collect_to_vec(blocks);
            start = copy.as_ptr();
        }
        // SAFETY: the blocks are aligned, and `values` has room for all that they hold.
        unsafe { to_float(start.cast(), values.as_mut_ptr(), values.len() as i64) };
    }

    /// Rows of `width` values in this type. Nothing, if it cannot hold them.
    pub(crate) fn encode(self, values: &[f32], width: usize) -> Option<Vec<u8>> {
        assert!(self.is_convertible() && width.is_multiple_of(self.block_len()));
        let largest = if self == Self::F16 { half::f16::MAX.to_f32() } else { f32::MAX };
        let is_exact = self == Self::F32;
        if !is_exact && !values.iter().fold(true, |fits, value| fits & (value.abs() <= largest)) {
            return None;
        }
        let rows = values.len() / width;
        let len = rows * self.row_bytes(width);
        let mut words = vec![0u32; len.div_ceil(4)];
        let (from, to) = (values.as_ptr(), words.as_mut_ptr().cast());
        // SAFETY: the rows are whole blocks of finite values, `words` has room for them, and the
        // type needs no importance matrix.
        unsafe { ggml_quantize_chunk(self.0, from, to, 0, rows as i64, width as i64, ptr::null()) };
        Some(bytemuck::cast_slice(&words)[..len].to_vec())
    }

    fn traits(self) -> &'static ggml_type_traits {
        // SAFETY: the number is below the count of types, and the table is static.
        unsafe { &*ggml_get_type_traits(self.0) }
    }
}

impl FromStr for WeightType {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        Self::all().find(|kind| kind.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known: Vec<Self> = Self::all().filter(|kind| kind.is_convertible()).collect();
            Error::Config(format!("`{name}` is no weight type; choose from {known:?}"))
        })
    }
}

impl fmt::Display for WeightType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: every type that is in use has a name.
        f.pad(&unsafe { super::string(self.traits().type_name) }.to_lowercase())
    }
}

impl fmt::Debug for WeightType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
