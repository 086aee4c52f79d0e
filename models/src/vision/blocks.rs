//! What Stable Diffusion's VAE and UNet share, with diffusers' names.

use super::dims::{Batch, Channels, Groups, HeadDim, Heads, Height, Keys, Time, Width};
use ggshape::{Module, prelude::*};

pub type Map = Tensor![Batch, Channels, Height, Width];
/// A [`Map`] as a sequence, for attention.
pub type Pixels = Tensor![Batch, Height * Width, Channels];
pub type Conv<In = Channels, Out = Channels> = Conv2d<In, Out, Win<3, 1, 1>>;
pub type Pointwise<Size = Channels> = Conv2d<Size, Size, Win<1>>;
pub type Norm = GroupNorm<Groups, Channels>;

pub fn to_pixels(x: Map) -> Pixels {
    x.merge(Height, Width).transpose()
}

pub fn to_map(x: Pixels, like: Map) -> Map {
    x.transpose().split_sized(Height, like.size(Height), Width)
}

/// Two convolutions, plus their input. `Timing` is what brings in the timestep, or `()`.
#[module]
pub struct Residual<Timing: Module> {
    norm1: Norm,
    conv1: Conv,
    time_emb_proj: Timing,
    norm2: Norm,
    conv2: Conv,
    conv_shortcut: Option<Pointwise>,
}

impl<Timing: Module> Residual<Timing> {
    fn around(&self, x: Map, middle: impl FnOnce(Map) -> Map) -> Map {
        let y = middle(self.conv1.forward(self.norm1.forward(x).silu()));
        let y = self.conv2.forward(self.norm2.forward(y).silu());
        y + self.conv_shortcut.as_ref().map_or(x, |shortcut| shortcut.forward(x))
    }
}

impl Residual<()> {
    pub fn forward(&self, x: Map) -> Map {
        self.around(x, |y| y)
    }
}

impl Residual<Linear<Time, Channels>> {
    pub fn forward(&self, x: Map, time: Tensor![Batch, Time]) -> Map {
        self.around(x, |y| y + self.time_emb_proj.forward(time).broadcast())
    }
}

/// Lets each pixel attend to a sequence whose width is `Source`.
#[module]
pub struct Attention<Source: Dim> {
    #[weight(name = "to_q" | "query")]
    query: Linear<Channels, { Heads * HeadDim }>,
    #[weight(name = "to_k" | "key")]
    key: Linear<Source, { Heads * HeadDim }>,
    #[weight(name = "to_v" | "value")]
    value: Linear<Source, { Heads * HeadDim }>,
    #[weight(name = "to_out.0" | "proj_attn")]
    out: Linear<{ Heads * HeadDim }, Channels>,
}

impl<Source: Dim> Attention<Source> {
    pub fn forward<N: Dim>(
        &self,
        x: Pixels,
        to: Tensor![Batch, N, Source],
        heads: usize,
    ) -> Pixels {
        let q = self.query.forward(x).split_sized(Heads, heads, HeadDim);
        let [k, v] = [&self.key, &self.value].map(|layer| layer.forward(to).rename(At::<1>, Keys));
        let [k, v] = [k, v].map(|x| x.split_sized(Heads, heads, HeadDim));
        self.out.forward(q.attention(k, v, Attend::all()).merge(Heads, HeadDim))
    }
}
