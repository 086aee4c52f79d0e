//! Which of a decoder's layers see only the latest positions.

use ggshape::Setting;
use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Keys")]
pub struct Windows {
    size: Option<usize>,
    /// The first layer that has a window, where the layers are not listed.
    first: usize,
    listed: Option<Vec<LayerType>>,
}

impl Setting for Windows {
    const IS_OPTIONAL: bool = true;
}

impl Windows {
    pub fn of(&self, layer: usize) -> Option<usize> {
        let listed = self.listed.as_ref().and_then(|types| types.get(layer));
        let slides = listed.map_or(layer >= self.first, |&kind| kind == LayerType::Sliding);
        self.size.filter(|_| slides)
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum LayerType {
    #[serde(rename = "full_attention")]
    Full,
    #[serde(rename = "sliding_attention")]
    Sliding,
}

/// From `config.json`, or from GGUF's `{arch}.attention.*`, which has only `sliding_window`.
#[derive(Deserialize)]
struct Keys {
    model_type: Option<String>,
    /// To transformers, a null window is none, and a missing one is the usual one.
    #[serde(default, deserialize_with = "present")]
    sliding_window: Option<Option<usize>>,
    use_sliding_window: Option<bool>,
    max_window_layers: Option<usize>,
    layer_types: Option<Vec<LayerType>>,
    num_hidden_layers: Option<f64>,
}

fn present<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<Option<usize>>, D::Error> {
    Option::deserialize(value).map(Some)
}

impl TryFrom<Keys> for Windows {
    type Error = &'static str;

    fn try_from(keys: Keys) -> Result<Self, Self::Error> {
        let or_usual = keys.sliding_window.unwrap_or(Some(4096));
        let (size, first) = match keys.model_type.as_deref() {
            None => (keys.sliding_window.flatten(), 0),
            Some("mistral") => (or_usual, 0),
            Some("qwen2" | "qwen3") if keys.use_sliding_window == Some(true) => {
                (or_usual, keys.max_window_layers.unwrap_or(28))
            }
            Some(_) => (None, 0),
        };
        let size = size.filter(|&size| size > 0);
        if let Some(types) = &keys.layer_types {
            if keys.num_hidden_layers != Some(types.len() as f64) {
                return Err("`layer_types` must have `num_hidden_layers` entries");
            } else if size.is_none() && types.contains(&LayerType::Sliding) {
                return Err("`layer_types` has sliding layers, but no sliding window is in use");
            }
        }
        Ok(Self { size, first, listed: keys.layer_types })
    }
}
