//! GPT-2, and the models that share its architecture, such as DistilGPT2.

use crate::dims::{Context, Embed, HeadDim, Heads, Hidden, Layers, Positions, Seq, Vocab};
use ggshape::prelude::*;

/// A decoder with learned positions.
#[module]
#[config(
    "model_type" | "general.architecture" == "gpt2",
    "scale_attn_weights" == true,
    "scale_attn_by_inverse_layer_idx" | "add_cross_attention" == false,
    Embed = "n_embd" | "gpt2.embedding_length",
    Hidden = "n_inner" | "gpt2.feed_forward_length",
    Layers = "n_layer" | "gpt2.block_count",
    Heads = "n_head" | "gpt2.attention.head_count",
    Positions = "n_positions" | "gpt2.context_length",
    Context = "n_positions" | "n_ctx" | "gpt2.context_length",
    NormEps = "layer_norm_epsilon" | "gpt2.attention.layer_norm_epsilon" | 1e-5,
    Activation = "activation_function" else "gelu_new",
)]
pub struct Gpt2 {
    #[weight(name = "transformer.wte" | "wte", gguf = "token_embd")]
    embed: Embedding<Vocab, Embed>,
    /// No `Embedding`, so that it is never quantised.
    #[weight(name = "transformer.wpe.weight" | "wpe.weight", gguf = "position_embd.weight")]
    places: Param![Positions, Embed],
    #[weight(name = "transformer.h" | "h", gguf = "blk", transposed)]
    layers: Repeat<Block, Layers>,
    #[weight(name = "transformer.ln_f" | "ln_f", gguf = "output_norm")]
    norm: LayerNorm<Embed>,
    #[weight(gguf = "output", tied = embed if "tie_word_embeddings")]
    lm_head: Linear<Embed, Vocab>,
}

#[module]
#[weight(ignore = "attn.bias" | "attn.masked_bias")]
struct Block {
    #[weight(name = "ln_1", gguf = "attn_norm")]
    attention_norm: LayerNorm<Embed>,
    #[weight(name = "attn.c_attn", gguf = "attn_qkv")]
    qkv: Linear<Embed, { 3 * (Heads * HeadDim) }>,
    #[weight(name = "attn.c_proj", gguf = "attn_output")]
    out: Linear<{ Heads * HeadDim }, Embed>,
    #[weight(name = "ln_2", gguf = "ffn_norm")]
    mlp_norm: LayerNorm<Embed>,
    #[weight(name = "mlp.c_fc", gguf = "ffn_up")]
    up: Linear<Embed, Hidden>,
    #[weight(name = "mlp.c_proj", gguf = "ffn_down")]
    down: Linear<Hidden, Embed>,
    cache: KvCache<Context, Heads, HeadDim>,
    activation: Activation,
}

impl Block {
    fn forward(&self, x: Tensor![Seq, Embed]) -> Tensor![Seq, Embed] {
        let qkv = self.qkv.forward(self.attention_norm.forward(x));
        let [q, k, v] = qkv.chunk(Last).map(|part| part.split(Heads, HeadDim));
        let mixed = self.cache.attend(q, k, v, Attend::causal());
        let x = x + self.out.forward(mixed.merge(Heads, HeadDim));
        x + self.down.forward(self.up.forward(self.mlp_norm.forward(x)).activate(self.activation))
    }
}

impl Gpt2 {
    /// Takes in the tokens, and scores what follows each of them.
    pub fn all_logits(&self, tokens: Tensor![Seq; Below<Vocab>]) -> Tensor![Seq, Vocab] {
        self.lm_head.forward(self.hidden(tokens))
    }

    fn hidden(&self, tokens: Tensor![Seq; Below<Vocab>]) -> Tensor![Seq, Embed] {
        let at = positions(Seq, Context).widen(Positions);
        let x = self.embed.forward(tokens) + self.places.get().index_select(Positions, at);
        self.norm.forward(self.layers.iter().fold(x, |x, block| block.forward(x)))
    }
}

/// Takes in the tokens, and scores what follows the last.
impl Forward for Gpt2 {
    type Input = Tensor![Seq; Below<Vocab>];
    type Output = Tensor![Vocab];

    fn forward(&self, tokens: Self::Input) -> Self::Output {
        self.lm_head.forward(self.hidden(tokens).last(Seq))
    }
}
