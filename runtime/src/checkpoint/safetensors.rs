use super::{Bytes, TensorInfo, Tensors};
use crate::WeightType;
use safetensors::{
    Dtype,
    tensor::{Metadata, TensorView},
};
use std::sync::Arc;

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;

/// Reads the header alone. The library's reader also wants the data to be there.
pub fn read(file: &Arc<Bytes>) -> Result<Tensors, String> {
    if file.starts_with(b"version https://git-lfs") {
        return Err("this is a Git LFS pointer; fetch the weights with `git lfs pull`".into());
    }
    let (len, rest) = (file.split_first_chunk())
        .map(|(len, rest)| (u64::from_le_bytes(*len), rest))
        .filter(|(len, rest)| *len <= MAX_HEADER && rest.starts_with(b"{"))
        .ok_or("this is neither a safetensors nor a GGUF file")?;
    let header = rest.get(..len as usize).ok_or("the file is cut short inside its header")?;
    let metadata: Metadata = serde_json::from_slice(header)
        .map_err(|error| format!("invalid safetensors header: {error}"))?;

    let start = size_of::<u64>() + header.len();
    let tensors = metadata.tensors().into_iter().map(|(name, info)| {
        let stored = match info.dtype {
            Dtype::F32 => Ok(WeightType::F32),
            Dtype::F16 => Ok(WeightType::F16),
            Dtype::BF16 => Ok(WeightType::BF16),
            other => Err(format!("{other:?}").to_lowercase()),
        };
        let (from, to) = info.data_offsets;
        let range = start.saturating_add(from)..start.saturating_add(to);
        (name, TensorInfo { shape: info.shape.clone(), stored, file: file.clone(), range })
    });
    Ok(tensors.collect())
}

pub fn write<'a>(
    tensors: impl IntoIterator<Item = (&'a str, &'a [usize], &'a [f32])>,
) -> Result<Vec<u8>, String> {
    let views = tensors.into_iter().map(|(name, shape, values)| {
        let view = TensorView::new(Dtype::F32, shape.to_vec(), bytemuck::cast_slice(values));
        let misfit = |_| format!("`{name}`: {} values do not fill {shape:?}", values.len());
        Ok((name, view.map_err(misfit)?))
    });
    let views: Vec<_> = views.collect::<Result<_, String>>()?;
    safetensors::serialize(views, None).map_err(|error| error.to_string())
}
