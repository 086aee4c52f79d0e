//! Stable Diffusion's VAE, which diffusers calls `AutoencoderKL`.

use super::{
    blocks::{Attention, Conv, Map, Norm, Pointwise, Residual, to_map, to_pixels},
    dims::{Batch, Channels, Groups, Height, Latent, Layers, Levels, Width},
};
use ggshape::prelude::*;

type Rgb = Tensor![Batch, 3, Height, Width];
type Code = Tensor![Batch, Latent, Height, Width];

/// Turns images whose values run from -1 to 1 into latents, and back.
///
/// As in diffusers, the config's `scaling_factor` and `shift_factor` are left to the caller.
#[module]
#[config(
    "_class_name" == "AutoencoderKL",
    "act_fn" == "silu" | "swish",
    "down_block_types" == "DownEncoderBlock2D",
    "up_block_types" == "UpDecoderBlock2D",
    Latent = "latent_channels",
    Layers = "layers_per_block",
    Groups = "norm_num_groups" | 32,
    NormEps = 1e-6,
)]
pub struct Vae {
    encoder: Encoder,
    quant_conv: Option<Pointwise<{ 2 * Latent }>>,
    post_quant_conv: Option<Pointwise<Latent>>,
    decoder: Decoder,
}

impl Vae {
    /// The mean and the log of the variance of each latent.
    pub fn posterior(&self, images: Rgb) -> (Code, Code) {
        let both = self.quant_conv.iter().fold(self.encoder.forward(images), |x, c| c.forward(x));
        let [mean, log_variance] = both.chunk(At::<1>);
        (mean, log_variance.clamp(-30.0, 20.0))
    }

    /// The likeliest latents.
    pub fn encode(&self, images: Rgb) -> Code {
        self.posterior(images).0
    }

    /// The images that latents stand for.
    pub fn decode(&self, latents: Code) -> Rgb {
        self.decoder.forward(self.post_quant_conv.iter().fold(latents, |x, c| c.forward(x)))
    }

    /// The pixels along a side that make one latent.
    pub fn factor(&self) -> usize {
        let halvings = self.encoder.down_blocks.iter().filter(|level| level.down.is_some());
        2usize.saturating_pow(halvings.count() as u32)
    }
}

/// Encodes, and then decodes.
impl Forward for Vae {
    type Input = Rgb;
    type Output = Rgb;

    fn forward(&self, images: Rgb) -> Rgb {
        self.decode(self.encode(images))
    }
}

model! {
    Encoder: [Batch, 3, Height, Width] -> [Batch, 2 * Latent, Height, Width] {
        conv_in: Conv<3>, down_blocks: Repeat<Down, Levels>, mid_block: Middle,
        conv_norm_out: Norm, silu, conv_out: Conv<Channels, { 2 * Latent }>,
    }

    Decoder: [Batch, Latent, Height, Width] -> [Batch, 3, Height, Width] {
        conv_in: Conv<Latent>, mid_block: Middle, up_blocks: Repeat<Up, Levels>,
        conv_norm_out: Norm, silu, conv_out: Conv<Channels, 3>,
    }

    Down: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        resnets: Repeat<Residual<()>, Layers>,
        #[weight(name = "downsamplers.0.conv")]
        down: Option<Conv2d<Channels, Channels, Win<3, 2, 0, 1, 1>>>,
    }

    Up: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        resnets: Repeat<Residual<()>, { Layers + 1 }>,
        #[weight(name = "upsamplers.0")] up: Option<Upsample>,
    }

    Upsample: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        upsample(By<2>, Resize::Nearest), conv: Conv,
    }

    Middle: [Batch, Channels, Height, Width] -> [Batch, Channels, Height, Width] {
        #[weight(name = "resnets.0")] before: Residual<()>,
        #[weight(name = "attentions.0")] attention: Option<SelfAttention>,
        #[weight(name = "resnets.1")] after: Residual<()>,
    }
}

#[module]
struct SelfAttention {
    group_norm: Norm,
    #[weight(name = "")]
    attention: Attention<Channels>,
}

impl SelfAttention {
    fn forward(&self, x: Map) -> Map {
        let pixels = to_pixels(self.group_norm.forward(x));
        x + to_map(self.attention.forward(pixels, pixels, 1), x)
    }
}
