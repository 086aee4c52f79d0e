//! Rotary positions.

use super::example;
use crate::{Below, Pairing, Setting, Shape, Tensor, trace::Value};
use ggshape_runtime::{Binary, Op};
use serde::Deserialize;
use std::f64::consts::TAU;

/// A rotary embedding. Pair `i` of a head turns by `position / base^(2i / turned)`.
///
/// ```
/// # use ggshape::{array, eval, prelude::*};
/// let turn = |(x, at): (Tensor![1, 1, 4], Tensor![1; Below<8>])| {
///     let slowed = RopeScaling::Linear { factor: 4.0 };
///     x.rope(at, Rope::new(1e4, Pairing::Adjacent).partial(2).scaled(slowed))
/// };
/// let y = eval(turn, (&array![[[1.0, 0.0, 5.0, 6.0]]], &[4]))?;
/// assert!(y.is_close(&array![[[1f32.cos(), 1f32.sin(), 5.0, 6.0]]], 1e-6));
/// # Ok::<(), ggshape::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Rope {
    base: f32,
    pairing: Pairing,
    turned: Option<usize>,
    scaling: RopeScaling,
    divisors: Option<Value>,
}

/// How a rotary embedding is stretched over a longer context. It reads from the `rope_scaling` or
/// `rope_parameters` of a transformers config, or from GGUF's `{arch}.rope.scaling.*`. A kind that is
/// not listed here is an error.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(remote = "Self", tag = "rope_type", rename_all = "lowercase")]
#[allow(missing_docs, reason = "the fields are transformers'")]
pub enum RopeScaling {
    /// Not at all.
    #[default]
    #[serde(alias = "none")]
    Default,
    /// Every frequency is divided by `factor`.
    Linear { factor: f64 },
    /// Low frequencies are divided by `factor`, high ones stay, and those between are blended.
    Llama3 {
        factor: f64,
        low_freq_factor: f64,
        high_freq_factor: f64,
        original_max_position_embeddings: f64,
    },
    /// The same idea with another blend, and a gain on the turned values.
    Yarn {
        factor: f64,
        #[serde(alias = "original_context_length")]
        original_max_position_embeddings: f64,
        #[serde(alias = "yarn_attn_factor")]
        attention_factor: Option<f64>,
        #[serde(alias = "yarn_beta_fast")]
        beta_fast: Option<f64>,
        #[serde(alias = "yarn_beta_slow")]
        beta_slow: Option<f64>,
        mscale: Option<f64>,
        mscale_all_dim: Option<f64>,
        truncate: Option<bool>,
    },
}

impl<'de> Deserialize<'de> for RopeScaling {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Older configs call the tag `type`, and a factor with no tag is linear, as in llama.cpp.
        let mut fields = serde_json::Map::deserialize(deserializer)?;
        let implied = if fields.contains_key("factor") { "linear" } else { "default" };
        let kind = fields.remove("type").unwrap_or(implied.into());
        fields.entry("rope_type").or_insert(kind);
        Self::deserialize(serde_json::Value::Object(fields)).map_err(serde::de::Error::custom)
    }
}

impl Setting for RopeScaling {
    const IS_OPTIONAL: bool = true;
}

impl RopeScaling {
    /// YaRN, with its usual settings, for a model that was trained on `trained_context` positions.
    pub fn yarn(factor: f64, trained_context: f64) -> Self {
        let (attention_factor, beta_fast, beta_slow, mscale, mscale_all_dim, truncate) =
            Default::default();
        let original_max_position_embeddings = trained_context;
        Self::Yarn {
            factor,
            original_max_position_embeddings,
            attention_factor,
            beta_fast,
            beta_slow,
            mscale,
            mscale_all_dim,
            truncate,
        }
    }

    fn frequency(self, base: f64, pair: usize, turned: usize) -> f64 {
        let plain = base.powf(-2.0 * pair as f64 / turned as f64);
        let (factor, slowed_share) = match self {
            Self::Default => (1.0, 0.0),
            Self::Linear { factor } => (factor, 1.0),
            Self::Llama3 {
                factor,
                low_freq_factor: low,
                high_freq_factor: high,
                original_max_position_embeddings: context,
            } => (factor, (high - context * plain / TAU) / (high - low)),
            Self::Yarn {
                factor,
                original_max_position_embeddings: context,
                beta_fast,
                beta_slow,
                truncate,
                ..
            } => {
                let pair_that_turns =
                    |times: f64| turned as f64 * (context / (times * TAU)).log(base) / 2.0;
                let (mut first, mut last) = (
                    pair_that_turns(beta_fast.unwrap_or(32.0)),
                    pair_that_turns(beta_slow.unwrap_or(1.0)),
                );
                if truncate.unwrap_or(true) {
                    (first, last) = (first.floor(), last.ceil());
                }
                let (first, last) = (first.max(0.0), last.min(turned as f64 - 1.0));
                (factor, (pair as f64 - first) / if first == last { 1e-3 } else { last - first })
            }
        };
        let slowed_share = slowed_share.clamp(0.0, 1.0);
        plain * (1.0 - slowed_share + slowed_share / factor)
    }

    fn gain(self) -> f64 {
        let Self::Yarn { factor, attention_factor, mscale, mscale_all_dim, .. } = self else {
            return 1.0;
        };
        let gain = |weight: f64| 1.0 + 0.1 * weight * factor.max(1.0).ln();
        let weights = mscale.zip(mscale_all_dim).filter(|(above, below)| above * below != 0.0);
        attention_factor
            .unwrap_or(weights.map_or(gain(1.0), |(above, below)| gain(above) / gain(below)))
    }
}

impl Rope {
    /// Turns whole heads, with no scaling.
    pub fn new(base: f32, pairing: Pairing) -> Self {
        Self { base, pairing, turned: None, scaling: RopeScaling::Default, divisors: None }
    }

    /// Turns only the first `turned` values of each head.
    pub fn partial(self, turned: usize) -> Self {
        Self { turned: Some(turned), ..self }
    }

    /// Scales the frequencies.
    pub fn scaled(self, scaling: RopeScaling) -> Self {
        Self { scaling, ..self }
    }

    /// Divides each pair's frequency by its own number, as GGUF's `rope_freqs.weight` does.
    pub fn slowed_by<Pairs>(self, divisors: Tensor<(Pairs,)>) -> Self {
        Self { divisors: Some(divisors.value), ..self }
    }
}

/// Positions for the heads of shape `S`.
#[diagnostic::on_unimplemented(
    message = "positions of shape `{Self}` do not fit heads of shape `{S}`",
    label = "[seq] fits [seq, heads, size] or [batch, seq, heads, size]"
)]
pub trait Positions<S> {}

#[diagnostic::do_not_recommend]
impl<Seq, Heads, HeadDim> Positions<(Seq, Heads, HeadDim)> for (Seq,) {}
#[diagnostic::do_not_recommend]
impl<Batch, Seq, Heads, HeadDim> Positions<(Batch, Seq, Heads, HeadDim)> for (Seq,) {}

impl<S: Shape> Tensor<S> {
    /// Turns the heads of `[Seq, Heads, HeadDim]` or `[Batch, Seq, Heads, HeadDim]` by their positions.
    #[doc = example!(dims!(Seq); |x: Tensor![Seq, 1, 2]| x.rope(arange(Seq), Rope::new(10000.0, Pairing::Halves)), [[[1.0, 0.0]], [[1.0, 0.0]]] => [[[1.0, 0.0]], [[0.540, 0.841]]])]
    #[track_caller]
    pub fn rope<P: Positions<S>, Context>(self, at: Tensor<P, Below<Context>>, rope: Rope) -> Self {
        let Rope { base, pairing, scaling, .. } = rope;
        self.then(|trace, x| {
            let dim = trace.shape(x).width();
            let turned = rope.turned.unwrap_or(dim);
            let frequency = |pair| scaling.frequency(base.into(), pair, turned) as f32;
            if !(turned.is_multiple_of(2) && (2..=dim).contains(&turned)) {
                return Err(trace
                    .refuse("rope", format!("it turns pairs, so not {turned} of {dim} values")));
            } else if !(0..turned / 2)
                .map(frequency)
                .all(|frequency| frequency > 0.0 && frequency.is_finite())
            {
                return Err(trace.refuse(
                    "rope",
                    format!("a base of {base} with {scaling:?} gives no usable frequencies"),
                ));
            }
            let mut frequencies = trace.floats((0..turned / 2).map(frequency))?;
            if let Some(divisors) = rope.divisors {
                frequencies = trace.binary(Binary::Div, frequencies, trace.node(divisors)?)?;
            }
            trace.push(
                Op::Rope { pairing, scale: scaling.gain() as f32 },
                &[x, trace.node(at.value)?, frequencies],
            )
        })
    }
}
