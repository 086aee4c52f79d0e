//! A decoder's rotary positions, as transformers and GGUF state them.

use crate::dims::HeadDim;
use ggshape::{Setting, prelude::*};
use serde::Deserialize;

dims!(Pairs = HeadDim / 2);

#[module]
#[config(
    "partial_rotary_factor" | "rope_parameters.partial_rotary_factor" == 1,
    "rope_scaling.partial_rotary_factor" | "{arch}.rope.scale_linear" == 1,
    "{arch}.rope.scaling.attn_factor" == 1,
    "{arch}.rope.scaling.yarn_log_multiplier" == 0,
    HeadDim = "{arch}.rope.dimension_count",
    RopeBase = "rope_scaling.rope_theta" | "rope_parameters.rope_theta" | "rope_theta"
        | "{arch}.rope.freq_base" | 10000.0,
    RopeScaling = "rope_scaling" | "rope_parameters" | "{arch}.rope.scaling.*",
    GgufArchitecture = "general.architecture" else "",
)]
pub struct Rotary {
    base: RopeBase,
    scaling: RopeScaling,
    /// GGUF has no keys for Llama 3's scaling, and holds what it does to each frequency.
    #[weight(name = "rope_freqs.weight")]
    divisors: Option<Param![Pairs]>,
    architecture: GgufArchitecture,
}

#[derive(Clone, Default, Deserialize)]
struct GgufArchitecture(String);

impl Setting for GgufArchitecture {}

impl Rotary {
    pub fn rope(&self) -> Rope {
        // llama.cpp's converter reorders the rows of Q and K for this architecture alone.
        let is_reordered = self.architecture.0 == "llama";
        let pairing = if is_reordered { Pairing::Adjacent } else { Pairing::Halves };
        let rope = Rope::new(self.base.0, pairing).scaled(self.scaling);
        self.divisors.as_ref().map_or(rope, |divisors| rope.slowed_by(divisors.get()))
    }
}
