//! Stable Diffusion's UNet, which diffusers calls `UNet2DConditionModel`.

use super::{
    blocks::{Attention, Conv, Map, Norm, Pointwise, Residual, to_map, to_pixels},
    dims::*,
};
use ggshape::{Setting, prelude::*};
use serde::Deserialize;
use std::iter;

/// Predicts the noise in latents, given a timestep and the embeddings of a prompt.
#[module]
#[config(
    "_class_name" == "UNet2DConditionModel",
    "act_fn" == "silu" | "swish",
    "down_block_types" == "CrossAttnDownBlock2D" | "DownBlock2D",
    "mid_block_type" == "UNetMidBlock2DCrossAttn",
    "up_block_types" == "CrossAttnUpBlock2D" | "UpBlock2D",
    "time_embedding_type" == "positional",
    "resnet_time_scale_shift" | "attention_type" == "default",
    "downsample_padding" | "mid_block_scale_factor" == 1,
    "center_input_sample" | "only_cross_attention" | "dual_cross_attention" == false,
    "class_embed_type" | "num_class_embeds" | "addition_embed_type" | "encoder_hid_dim" == null,
    "time_embedding_act_fn" | "timestep_post_act" | "time_cond_proj_dim" == null,
    "num_attention_heads" | "cross_attention_norm" == null,
    Layers = "layers_per_block",
    Groups = "norm_num_groups" | 32,
    NormEps = "norm_eps" | 1e-5,
    HeadCounts = "attention_head_dim" | 8,
    IsCosFirst = "flip_sin_to_cos" | true,
    FrequencyShift = "freq_shift" | 0,
)]
pub struct UNet {
    time_embedding: TimeMlp,
    conv_in: Conv<Latent>,
    down_blocks: Repeat<Level<Layers>, Levels>,
    mid_block: Level<2, 1>,
    up_blocks: Repeat<Level<{ Layers + 1 }>, Levels>,
    conv_norm_out: Norm,
    conv_out: Conv<Channels, Predicted>,
    heads: HeadCounts,
    is_cos_first: IsCosFirst,
    shift: FrequencyShift,
}

/// Takes the latents, a timestep for each, and the prompts.
impl Forward for UNet {
    type Input = (Tensor![Batch, Latent, Height, Width], Tensor![Batch], Prompt);
    type Output = Tensor![Batch, Predicted, Height, Width];

    fn forward(&self, (latents, steps, prompt): Self::Input) -> Self::Output {
        let (shift, is_cos_first) = (self.shift.0, self.is_cos_first.0);
        let waves = Sinusoid { max_period: 1e4, shift, is_cos_first };
        let time = self.time_embedding.forward(steps.timestep_embedding(Waves, waves));
        let levels = self.down_blocks.len();
        let guide = |level| Guide { time, prompt, heads: self.heads.at(level, levels) };

        let mut x = self.conv_in.forward(latents);
        let mut skips = vec![x];
        for (depth, level) in self.down_blocks.iter().enumerate() {
            for layer in 0..level.resnets.len() {
                x = level.forward(layer, x, guide(depth));
                skips.push(x);
            }
            if let Some(down) = &level.down {
                x = down.forward(x);
                skips.push(x);
            }
        }
        x = (0..2).fold(x, |x, layer| self.mid_block.forward(layer, x, guide(levels - 1)));
        for (depth, level) in (0..levels).rev().zip(&self.up_blocks) {
            for (layer, skip) in (0..level.resnets.len()).zip(iter::from_fn(|| skips.pop())) {
                let joined = x.concat(Channels, skip).rename(At::<1>, Channels);
                x = level.forward(layer, joined, guide(depth));
            }
            if let Some((up, &skip)) = level.up.as_ref().zip(skips.last()) {
                x = up.forward(x.resize_like(skip, Resize::Nearest));
            }
        }
        self.conv_out.forward(self.conv_norm_out.forward(x).silu())
    }
}

type Prompt = Tensor![Batch, Tokens, Text];

/// What steers the layers of one level.
#[derive(Clone, Copy)]
struct Guide {
    time: Tensor![Batch, Time],
    prompt: Prompt,
    heads: usize,
}

#[module]
struct Level<Count: Dim, Attended: Dim = Count> {
    resnets: Repeat<Residual<Linear<Time, Channels>>, Count>,
    attentions: Option<Repeat<Transformer, Attended>>,
    #[weight(name = "downsamplers.0.conv")]
    down: Option<Conv2d<Channels, Channels, Win<3, 2, 1>>>,
    #[weight(name = "upsamplers.0.conv")]
    up: Option<Conv>,
}

impl<Count: Dim, Attended: Dim> Level<Count, Attended> {
    fn forward(&self, layer: usize, x: Map, guide: Guide) -> Map {
        let x = self.resnets[layer].forward(x, guide.time);
        let transformer = self.attentions.as_ref().and_then(|all| all.get(layer));
        transformer.map_or(x, |transformer| transformer.forward(x, guide))
    }
}

#[module]
struct Transformer {
    #[config(NormEps = 1e-6)]
    norm: Norm,
    proj_in: Either<Pointwise, Linear<Channels, Channels>>,
    #[config(NormEps = 1e-5)]
    transformer_blocks: Repeat<Block, Depth>,
    proj_out: Either<Pointwise, Linear<Channels, Channels>>,
}

impl Transformer {
    fn forward(&self, x: Map, Guide { prompt, heads, .. }: Guide) -> Map {
        let mut y = match &self.proj_in {
            Either::First(conv) => to_pixels(conv.forward(self.norm.forward(x))),
            Either::Second(linear) => linear.forward(to_pixels(self.norm.forward(x))),
        };
        for block in &self.transformer_blocks {
            let normal = block.norm1.forward(y);
            y = y + block.attn1.forward(normal, normal, heads);
            y = y + block.attn2.forward(block.norm2.forward(y), prompt, heads);
            let [up, gate] = block.up.forward(block.norm3.forward(y)).chunk(Last);
            y = y + block.down.forward(gate.geglu_erf(up));
        }
        x + match &self.proj_out {
            Either::First(conv) => conv.forward(to_map(y, x)),
            Either::Second(linear) => to_map(linear.forward(y), x),
        }
    }
}

#[module]
struct Block {
    norm1: LayerNorm<Channels>,
    attn1: Attention<Channels>,
    norm2: LayerNorm<Channels>,
    attn2: Attention<Text>,
    norm3: LayerNorm<Channels>,
    #[weight(name = "ff.net.0.proj")]
    up: Linear<Channels, { 2 * Hidden }>,
    #[weight(name = "ff.net.2")]
    down: Linear<Hidden, Channels>,
}

model! {
    // Every residual block starts its use of the timestep with the same SiLU, so it is done here.
    TimeMlp: [Batch, Waves] -> [Batch, Time] {
        linear_1: Linear<Waves, Time>, silu, linear_2: Linear<Time, Time>, silu,
    }
}

/// Despite its name, diffusers' `attention_head_dim` counts heads.
#[derive(Clone, Default, Deserialize)]
#[serde(untagged, expecting = "it must be a whole number or a list of them")]
enum HeadCounts {
    Everywhere(usize),
    ByLevel(Vec<usize>),
    #[default]
    #[serde(skip)]
    Unset,
}

impl HeadCounts {
    /// A list of the wrong length gives 0, which attention refuses.
    fn at(&self, level: usize, levels: usize) -> usize {
        match self {
            Self::Everywhere(heads) => *heads,
            Self::ByLevel(heads) if heads.len() == levels => heads[level],
            _ => 0,
        }
    }
}

#[derive(Clone, Default, Deserialize)]
struct IsCosFirst(bool);

#[derive(Clone, Default, Deserialize)]
struct FrequencyShift(f32);

impl Setting for HeadCounts {}
impl Setting for IsCosFirst {}
impl Setting for FrequencyShift {}
