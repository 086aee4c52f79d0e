//! From a vector for each token to one for the text.

use serde::Deserialize;
use serde_json::Value;

/// By sentence-transformers' names.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    Cls,
    Max,
    Mean,
    MeanSqrtLenTokens,
    #[serde(rename = "weightedmean")]
    WeightedMean,
    #[serde(rename = "lasttoken")]
    LastToken,
}

/// Older configs have a flag for each. Their vectors are joined in this order.
const FLAGS: [(&str, Pooling); 6] = [
    ("pooling_mode_cls_token", Pooling::Cls),
    ("pooling_mode_max_tokens", Pooling::Max),
    ("pooling_mode_mean_tokens", Pooling::Mean),
    ("pooling_mode_mean_sqrt_len_tokens", Pooling::MeanSqrtLenTokens),
    ("pooling_mode_weightedmean_tokens", Pooling::WeightedMean),
    ("pooling_mode_lasttoken", Pooling::LastToken),
];

impl Pooling {
    /// Those that a pooling module's config names, or else the mean.
    pub fn all_in(config: &Value) -> serde_json::Result<Vec<Self>> {
        let flagged = FLAGS.iter().filter(|(flag, _)| config[flag] == true);
        let modes = match &config["pooling_mode"] {
            Value::Null => flagged.map(|&(_, mode)| mode).collect(),
            list @ Value::Array(_) => Vec::deserialize(list)?,
            one => vec![Self::deserialize(one)?],
        };
        Ok(if modes.is_empty() { vec![Self::Mean] } else { modes })
    }

    /// `tokens` has `width` values for each of at least one token.
    pub fn apply(self, tokens: &[f32], width: usize) -> Vec<f32> {
        let count = (tokens.len() / width) as f32;
        match self {
            Self::Cls => tokens[..width].to_vec(),
            Self::LastToken => tokens[tokens.len() - width..].to_vec(),
            Self::Max => fold(tokens, vec![f32::MIN; width], |most, value, _| most.max(value)),
            Self::Mean => fold(tokens, vec![0.0; width], |sum, value, _| sum + value / count),
            Self::MeanSqrtLenTokens => {
                fold(tokens, vec![0.0; width], |sum, value, _| sum + value / count.sqrt())
            }
            Self::WeightedMean => {
                let total = count * (count + 1.0) / 2.0;
                fold(tokens, vec![0.0; width], |sum, value, place| sum + value * place / total)
            }
        }
    }
}

/// `step` takes the result so far, a token's value, and that token's place, counted from 1.
fn fold(tokens: &[f32], mut pooled: Vec<f32>, step: impl Fn(f32, f32, f32) -> f32) -> Vec<f32> {
    for (at, token) in tokens.chunks(pooled.len()).enumerate() {
        for (so_far, &value) in pooled.iter_mut().zip(token) {
            *so_far = step(*so_far, value, (at + 1) as f32);
        }
    }
    pooled
}

pub fn normalise(vector: &mut [f32]) {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(1e-12);
    vector.iter_mut().for_each(|value| *value /= length);
}
