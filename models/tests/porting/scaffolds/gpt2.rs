use ggshape::prelude::*;

dims!(Batch, Seq, Vocab, Positions, Layers, Heads, HeadDim, Embed = Heads * HeadDim, Hidden);

#[module]
#[config(
    Heads = "n_head" | 2,
    NormEps = "layer_norm_epsilon" | 1e-5,
)]
pub struct Net {
    pub h: Repeat<Block, Layers>,
    pub ln_f: LayerNorm<Embed>,
    pub wpe: Embedding<Positions, Embed>,
    pub wte: Embedding<Vocab, Embed>,
}

#[module]
pub struct Block {
    pub attn: Attn,
    pub ln_1: LayerNorm<Embed>,
    pub ln_2: LayerNorm<Embed>,
    pub mlp: Mlp,
}

#[module]
pub struct Mlp {
    #[weight(transposed)]
    pub c_fc: Linear<Embed, Hidden>,
    #[weight(transposed)]
    pub c_proj: Linear<Hidden, Embed>,
}

#[module]
pub struct Attn {
    pub bias: Option<Param![1, 1, 4, 4]>,
    #[weight(transposed)]
    pub c_attn: Linear<Embed, { 3 * Embed }>,
    #[weight(transposed)]
    pub c_proj: Linear<Embed, Embed>,
}
