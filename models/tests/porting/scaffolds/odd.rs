use ggshape::prelude::*;

dims!(Batch, Heads, dyn Channels, dyn Height, dyn Width);

// A header does not tell a convolution's stride, padding or groups. Fill them in, as in
// `Conv2d<In, Out, Win<size, stride, padding>, Groups>`.

#[module]
#[weight(ignore = "empty")]
#[weight(ignore = "seven axes")]
#[config(
    // The file does not tell this count. Fill it in, as in `Heads = 8,`.
    NormEps = 1e-6, // A guess: the config has none.
)]
pub struct Net {
    #[weight(name = "")]
    pub inner: Param![],
    #[weight(name = "\")] fn main() {} /*\n\u{202e}\\")]
    pub fn_main: Linear<3, 2>,
    #[weight(name = "007")]
    pub layer007: Param![1],
    #[weight(name = "99999999999999999999999")]
    pub layer99999999999999999999999: Param![1],
    #[weight(name = "Option")]
    pub option: OptionPart,
    #[weight(name = "a..b")]
    pub a_b: Param![1],
    pub attn: MultiheadAttention<2, Heads>,
    pub final_norm: RmsNorm<2>,
    pub mlp: Mlp,
    pub signal: Conv1d<3, 2, Win<5>>,
    pub stack: Stack,
    #[weight(name = "type")]
    pub type_: Type,
    pub up: ConvTranspose2d<2, 3, (Win<1>, ggshape::BigWin<70>)>,
}

#[module]
pub struct Type {
    #[weight(name = "")]
    pub inner: Param![2],
    #[weight(name = "self")]
    pub self_: Param![2],
}

#[module]
pub struct Stack {
    #[weight(name = "")]
    pub layers: Repeat<Layer, 2>,
    #[weight(name = "")]
    pub layers2: Repeat<Linear<2, 2>, 4, { 2 }>,
}

#[module]
pub struct Layer {
    pub w: Param![Channels],
}

#[module]
pub struct Mlp {
    #[weight(name = "0")]
    pub layer0: Linear<2, 4>,
    #[weight(name = "2")]
    pub layer2: Linear<4, 3>,
}

#[module]
pub struct OptionPart {
    #[weight(name = "X")]
    pub x: Param![2],
    #[weight(name = "x")]
    pub x2: Param![1],
}
