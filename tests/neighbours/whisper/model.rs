//! A tiny Whisper with arbitrary weights, in whisper.cpp's file format.

use half::f16;

const VOCAB: usize = 51_864;
const CONTEXT: usize = 64;
const WIDTH: usize = 32;
const MELS: usize = 80;
const FREQUENCIES: usize = 201;

pub fn file() -> Vec<u8> {
    let (magic, heads, layers, uses_f16, listed_words) = (0x6767_6d6c, 2, 1, 1, 0);
    let stack = [CONTEXT, WIDTH, heads, layers];
    let mut file = integers(&[&[magic, VOCAB], &stack, &stack, &[MELS, uses_f16]]);
    file.extend(integers(&[&[MELS, FREQUENCIES]]));
    file.extend(values(MELS * FREQUENCIES).flat_map(|value| value.abs().to_le_bytes()));
    file.extend(integers(&[&[listed_words]]));
    for (name, sizes) in tensors() {
        let is_f16 = name.ends_with("weight") && sizes.len() > 1;
        file.extend(integers(&[&[sizes.len(), name.len(), is_f16.into()], &sizes]));
        file.extend(name.bytes());
        for value in values(sizes.iter().product()) {
            match is_f16 {
                true => file.extend(f16::from_f32(value).to_le_bytes()),
                false => file.extend(value.to_le_bytes()),
            }
        }
    }
    file
}

/// Each name, with its sizes from the innermost out.
fn tensors() -> Vec<(String, Vec<usize>)> {
    let mut tensors = Vec::new();
    let mut layer = |name: &str, weight: &[usize], bias: &[usize]| {
        tensors.push((format!("{name}.weight"), weight.to_vec()));
        tensors.extend((!bias.is_empty()).then(|| (format!("{name}.bias"), bias.to_vec())));
    };
    layer("encoder.conv1", &[3, MELS, WIDTH], &[1, WIDTH]);
    layer("encoder.conv2", &[3, WIDTH, WIDTH], &[1, WIDTH]);
    layer("encoder.ln_post", &[WIDTH], &[WIDTH]);
    layer("decoder.token_embedding", &[WIDTH, VOCAB], &[]);
    layer("decoder.ln", &[WIDTH], &[WIDTH]);
    for name in ["encoder.blocks.0.attn", "decoder.blocks.0.attn", "decoder.blocks.0.cross_attn"] {
        layer(&format!("{name}_ln"), &[WIDTH], &[WIDTH]);
        layer(&format!("{name}.key"), &[WIDTH, WIDTH], &[]);
        for part in ["query", "value", "out"] {
            layer(&format!("{name}.{part}"), &[WIDTH, WIDTH], &[WIDTH]);
        }
    }
    for name in ["encoder.blocks.0.mlp", "decoder.blocks.0.mlp"] {
        layer(&format!("{name}_ln"), &[WIDTH], &[WIDTH]);
        layer(&format!("{name}.0"), &[WIDTH, 4 * WIDTH], &[4 * WIDTH]);
        layer(&format!("{name}.2"), &[4 * WIDTH, WIDTH], &[WIDTH]);
    }
    let places = |stack| (format!("{stack}.positional_embedding"), vec![WIDTH, CONTEXT]);
    tensors.extend(["encoder", "decoder"].map(places));
    tensors
}

fn integers(lists: &[&[usize]]) -> Vec<u8> {
    lists.concat().into_iter().flat_map(|integer| (integer as u32).to_le_bytes()).collect()
}

fn values(count: usize) -> impl Iterator<Item = f32> {
    (0..count).map(|index| (index as f32).powf(1.3).sin() / 2.0)
}
