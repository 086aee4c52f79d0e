//! Gives each tensor llama.cpp's name and order of values.

use super::{
    families::{Family, LEFTOVERS, OUTPUT, Part},
    metadata::Sizes,
};
use ggshape::{Checkpoint, TensorInfo, TensorSource};
use std::collections::BTreeMap;

/// A name, a shape and values, as the file will have them.
pub type Planned<'a> = (String, Vec<usize>, TensorSource<'a>);

/// The tensors of a file that is GGUF already.
pub fn unchanged(checkpoint: &Checkpoint) -> Result<Vec<Planned<'_>>, String> {
    let tensors = checkpoint.tensors().iter().map(|(name, tensor)| match tensor.shape.len() {
        ..=2 => Ok((name.clone(), tensor.shape.clone(), TensorSource::Stored(tensor))),
        _ => Err(format!("`{name}` belongs to a mixture of experts, which is not supported")),
    });
    tensors.collect()
}

/// The tensors of a checkpoint from transformers, which must be just those that its config implies.
pub fn renamed<'a>(
    checkpoint: &'a Checkpoint,
    family: &Family,
    sizes: &Sizes,
) -> Result<Vec<Planned<'a>>, String> {
    let all = checkpoint.tensors().iter();
    let mut unclaimed: BTreeMap<&str, &TensorInfo> = all
        .filter(|(name, _)| !LEFTOVERS.iter().any(|ending| name.ends_with(ending)))
        .map(|(name, tensor)| (&**name, tensor))
        .collect();
    let has_prefix = unclaimed.keys().any(|name| name.starts_with(family.prefix));
    let is_tied = checkpoint.config().get("tie_word_embeddings");
    let is_tied = is_tied.map_or(!family.is_rotary(), |is_tied| is_tied == true);

    let parts = |in_layer| {
        let all = family.parts.iter().copied().flatten().chain([&OUTPUT]);
        all.filter(move |part| part.0.contains('#') == in_layer)
    };
    let layers = (0..sizes.layers).flat_map(|layer| parts(true).map(move |part| (part, layer)));
    let mut planned = Vec::new();
    for (part, layer) in parts(false).map(|part| (part, 0)).chain(layers) {
        let &(module, in_gguf, shape) = part;
        let shape: Vec<usize> = shape.iter().map(|&size| sizes.get(size)).collect();
        let is_output = module == OUTPUT.0;
        let prefix = if has_prefix && !is_output { family.prefix } else { "" };
        let needs_bias = family.biased.contains(&in_gguf.trim_start_matches("blk.#."));
        let wanted =
            [("weight", &shape[..], !(is_output && is_tied)), ("bias", &shape[..1], needs_bias)];
        for (suffix, shape, is_needed) in wanted {
            let spell =
                |module: &str| format!("{}.{suffix}", module.replace('#', &layer.to_string()));
            let name = format!("{prefix}{}", spell(module));
            match unclaimed.remove(&*name) {
                Some(tensor) => {
                    let source = arrange(tensor, part, shape, family, sizes.head_dim);
                    let source = source.map_err(|problem| format!("`{name}` {problem}"))?;
                    planned.push((spell(in_gguf), shape.to_vec(), source));
                }
                None if is_needed => return Err(format!("`{name}` is missing")),
                None => {}
            }
        }
    }
    match unclaimed.keys().next() {
        Some(name) => {
            Err(format!("`{name}` is no part of the {} that its config describes", family.name))
        }
        None => Ok(planned),
    }
}

fn arrange<'a>(
    tensor: &'a TensorInfo,
    &(_, in_gguf, _): &Part,
    shape: &[usize],
    family: &Family,
    head_dim: usize,
) -> Result<TensorSource<'a>, String> {
    let is_transposed = !family.is_rotary() && in_gguf.contains('#') && shape.len() == 2;
    let mut expected = shape.to_vec();
    if is_transposed {
        expected.reverse();
    }
    if tensor.shape != expected {
        return Err(format!("is {:?}, but the config implies {expected:?}", tensor.shape));
    } else if let Err(kind) = &tensor.stored {
        return Err(format!("holds {kind}, and only f32, f16 and bf16 can be converted"));
    }

    let width = shape.get(1).copied().unwrap_or(1);
    let is_rotated = in_gguf.ends_with(".attn_q") || in_gguf.ends_with(".attn_k");
    Ok(if is_transposed {
        transposed(tensor)
    } else if is_rotated && family.architecture == "llama" {
        TensorSource::Computed(Box::new(move || Ok(pair_up(&tensor.values()?, head_dim, width))))
    } else {
        TensorSource::Stored(tensor)
    })
}

/// A matrix with its axes exchanged.
pub fn transposed(matrix: &TensorInfo) -> TensorSource<'_> {
    TensorSource::Computed(Box::new(|| Ok(transpose(&matrix.values()?, matrix.shape[1]))))
}

fn transpose(values: &[f32], width: usize) -> Vec<f32> {
    (0..width).flat_map(|column| values[column..].iter().step_by(width)).copied().collect()
}

/// transformers rotates a head's first half with its second. GGUF's Llama rotates neighbours.
fn pair_up(values: &[f32], head_dim: usize, width: usize) -> Vec<f32> {
    let mut paired = Vec::with_capacity(values.len());
    for head in values.chunks(head_dim * width) {
        let (first, second) = head.split_at(head.len() / 2);
        for (first, second) in first.chunks(width).zip(second.chunks(width)) {
            paired.extend_from_slice(first);
            paired.extend_from_slice(second);
        }
    }
    paired
}
