use ggshape::prelude::*;

dims!(Batch, Seq, Vocab, Layers, Heads, KvHeads, HeadDim, Embed = Heads * HeadDim, Hidden);

#[module]
#[config(
    Heads = "{arch}.attention.head_count" | 4,
    KvHeads = "{arch}.attention.head_count_kv" | 2,
    NormEps = "{arch}.attention.layer_norm_rms_epsilon" | 1e-5,
)]
pub struct Net {
    pub blk: Repeat<Block, Layers>,
    pub output_norm: RmsNorm<Embed>,
    pub token_embd: Embedding<Vocab, Embed>,
}

#[module]
pub struct Block {
    pub attn_k: Linear<Embed, { KvHeads * HeadDim }>,
    pub attn_norm: RmsNorm<Embed>,
    pub attn_output: Linear<Embed, Embed>,
    pub attn_q: Linear<Embed, Embed>,
    pub attn_v: Linear<Embed, { KvHeads * HeadDim }>,
    pub ffn_down: Linear<Hidden, Embed>,
    pub ffn_gate: Linear<Embed, Hidden>,
    pub ffn_norm: RmsNorm<Embed>,
    pub ffn_up: Linear<Embed, Hidden>,
}
