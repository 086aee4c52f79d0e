//! Llama, and the models that share its architecture, such as SmolLM2 and TinyLlama.

use crate::dims::{Context, Embed, HeadDim, Heads, Hidden, KvHeads, Layers, Seq, Vocab};
use ggshape::prelude::*;

/// A decoder with grouped-query attention, rotary positions and a gated MLP.
#[module]
#[config(
    "model_type" | "general.architecture" == "llama",
    "hidden_act" == "silu",
    "rope_parameters.rope_type" | "rope_scaling.rope_type" | "rope_scaling.type" == "default",
    "llama.rope.scaling.type" == "none",
    "partial_rotary_factor" | "llama.rope.scale_linear" | "llama.rope.scaling.factor" == 1,
    Embed = "hidden_size" | "llama.embedding_length",
    Hidden = "intermediate_size" | "llama.feed_forward_length",
    Layers = "num_hidden_layers" | "llama.block_count",
    Heads = "num_attention_heads" | "llama.attention.head_count",
    KvHeads = "num_key_value_heads" | "llama.attention.head_count_kv",
    HeadDim = "head_dim" | "llama.rope.dimension_count",
    Context = "max_position_embeddings" | "llama.context_length",
    NormEps = "rms_norm_eps" | "llama.attention.layer_norm_rms_epsilon",
    RopeBase = "rope_parameters.rope_theta" | "rope_theta" | "llama.rope.freq_base" | 10000.0,
)]
pub struct Llama {
    #[weight(name = "model.embed_tokens", gguf = "token_embd")]
    embed: Embedding<Vocab, Embed>,
    #[weight(name = "model.layers", gguf = "blk")]
    layers: Repeat<Block, Layers>,
    #[weight(name = "model.norm", gguf = "output_norm")]
    norm: RmsNorm<Embed>,
    #[weight(gguf = "output", tied = embed if "tie_word_embeddings")]
    lm_head: Linear<Embed, Vocab>,
}

#[module]
struct Block {
    #[weight(name = "input_layernorm", gguf = "attn_norm")]
    attention_norm: RmsNorm<Embed>,
    #[weight(name = "self_attn", gguf = "", ignore = "rotary_emb.inv_freq")]
    attention: Attention,
    #[weight(name = "post_attention_layernorm", gguf = "ffn_norm")]
    mlp_norm: RmsNorm<Embed>,
    #[weight(name = "mlp.gate_proj", gguf = "ffn_gate")]
    gate: Linear<Embed, Hidden>,
    #[weight(name = "mlp.up_proj", gguf = "ffn_up")]
    up: Linear<Embed, Hidden>,
    #[weight(name = "mlp.down_proj", gguf = "ffn_down")]
    down: Linear<Hidden, Embed>,
}

#[module]
struct Attention {
    #[weight(gguf = "attn_q")]
    q_proj: Linear<Embed, { Heads * HeadDim }>,
    #[weight(gguf = "attn_k")]
    k_proj: Linear<Embed, { KvHeads * HeadDim }>,
    #[weight(gguf = "attn_v")]
    v_proj: Linear<Embed, { KvHeads * HeadDim }>,
    #[weight(gguf = "attn_output")]
    o_proj: Linear<{ Heads * HeadDim }, Embed>,
    cache: KvCache<Context, KvHeads, HeadDim>,
    base: RopeBase,
    format: Format,
}

impl Attention {
    fn forward(&self, x: Tensor![Seq, Embed]) -> Tensor![Seq, Embed] {
        // llama.cpp's converter reorders the rows of Q and K.
        let pairing = if self.format == Format::Gguf { Pairing::Adjacent } else { Pairing::Halves };
        let (at, rope) = (positions(Seq, Context), Rope::new(self.base.0, pairing));
        let q = self.q_proj.forward(x).split(Heads, HeadDim).rope(at, rope);
        let k = self.k_proj.forward(x).split(KvHeads, HeadDim).rope(at, rope);
        let v = self.v_proj.forward(x).split(KvHeads, HeadDim);
        self.o_proj.forward(self.cache.attend(q, k, v, Attend::causal()).merge(Heads, HeadDim))
    }
}

impl Llama {
    /// Takes in the tokens, and scores what follows each of them.
    pub fn all_logits(&self, tokens: Tensor![Seq; Below<Vocab>]) -> Tensor![Seq, Vocab] {
        self.lm_head.forward(self.hidden(tokens))
    }

    fn hidden(&self, tokens: Tensor![Seq; Below<Vocab>]) -> Tensor![Seq, Embed] {
        let mut x = self.embed.forward(tokens);
        for block in &self.layers {
            x = x + block.attention.forward(block.attention_norm.forward(x));
            let y = block.mlp_norm.forward(x);
            x = x + block.down.forward(block.gate.forward(y).silu() * block.up.forward(y));
        }
        self.norm.forward(x)
    }
}

/// Takes in the tokens, and scores what follows the last.
impl Forward for Llama {
    type Input = Tensor![Seq; Below<Vocab>];
    type Output = Tensor![Vocab];

    fn forward(&self, tokens: Self::Input) -> Self::Output {
        self.lm_head.forward(self.hidden(tokens).last(Seq))
    }
}
