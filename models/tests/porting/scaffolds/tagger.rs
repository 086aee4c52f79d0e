use ggshape::prelude::*;

dims!(Batch, Seq, Vocab, Layers, Heads, HeadDim, Embed = Heads * HeadDim, Hidden);

#[module]
#[config(
    Heads = "num_attention_heads" | 4,
    NormEps = "layer_norm_eps" | 1e-5,
)]
pub struct Net {
    pub blocks: Repeat<Block, Layers>,
    pub embed: Embedding<Vocab, Embed>,
    pub head: Linear<Embed, 5>,
}

#[module]
pub struct Block {
    pub attn: Attn,
    pub down: Linear<Hidden, Embed>,
    pub norm1: LayerNorm<Embed>,
    pub norm2: LayerNorm<Embed>,
    pub up: Linear<Embed, Hidden>,
}

#[module]
pub struct Attn {
    pub out: Linear<Embed, Embed>,
    pub qkv: Linear<Embed, { 3 * Embed }>,
}
