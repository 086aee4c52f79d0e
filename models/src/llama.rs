//! Llama, and the families that differ from it only in their settings: Mistral, Qwen2 and Qwen3.

use crate::{
    dims::{Context, Embed, HeadDim, Heads, Hidden, KvHeads, Layers, Seq, Vocab},
    rotary::Rotary,
    windows::Windows,
};
use ggshape::prelude::*;

/// A decoder with grouped-query attention, rotary positions and a gated MLP.
#[module]
#[config(
    "model_type" | "general.architecture" == "llama" | "mistral" | "qwen2" | "qwen3",
    "hidden_act" == "silu" | "swish",
    "{arch}.expert_count" == 0,
    Embed = "hidden_size" | "{arch}.embedding_length",
    Hidden = "intermediate_size" | "{arch}.feed_forward_length",
    Layers = "num_hidden_layers" | "{arch}.block_count",
    Heads = "num_attention_heads" | "{arch}.attention.head_count",
    KvHeads = "num_key_value_heads" | "{arch}.attention.head_count_kv",
    HeadDim = "head_dim" | "{arch}.attention.key_length",
    Context = "max_position_embeddings" | "{arch}.context_length",
    NormEps = "rms_norm_eps" | "{arch}.attention.layer_norm_rms_epsilon" | 1e-6,
    Windows = "{arch}.attention.*" | "*",
)]
pub struct Llama {
    #[weight(name = "model.embed_tokens" | "embed_tokens", gguf = "token_embd")]
    embed: Embedding<Vocab, Embed>,
    #[weight(name = "model.layers" | "layers", gguf = "blk")]
    layers: Repeat<Block, Layers>,
    #[weight(name = "model.norm" | "norm", gguf = "output_norm")]
    norm: RmsNorm<Embed>,
    #[weight(gguf = "output", tied = embed if "tie_word_embeddings")]
    lm_head: Linear<Embed, Vocab>,
    #[weight(name = "")]
    rotary: Rotary,
    windows: Windows,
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
    #[weight(gguf = "attn_q_norm", when("model_type" | "general.architecture" == "qwen3"))]
    q_norm: Option<RmsNorm<HeadDim>>,
    #[weight(gguf = "attn_k_norm", when("model_type" | "general.architecture" == "qwen3"))]
    k_norm: Option<RmsNorm<HeadDim>>,
    cache: KvCache<Context, KvHeads, HeadDim>,
}

impl Attention {
    fn forward(&self, x: Tensor![Seq, Embed], rope: Rope, rule: Attend<()>) -> Tensor![Seq, Embed] {
        let at = positions(Seq, Context);
        let q = self.q_proj.forward(x).split(Heads, HeadDim);
        let k = self.k_proj.forward(x).split(KvHeads, HeadDim);
        let v = self.v_proj.forward(x).split(KvHeads, HeadDim);
        let q = self.q_norm.as_ref().map_or(q, |norm| norm.forward(q)).rope(at, rope);
        let k = self.k_norm.as_ref().map_or(k, |norm| norm.forward(k)).rope(at, rope);
        self.o_proj.forward(self.cache.attend(q, k, v, rule).merge(Heads, HeadDim))
    }
}

impl Llama {
    /// Takes in the tokens, and scores what follows each of them.
    pub fn all_logits(&self, tokens: Tensor![Seq; Below<Vocab>]) -> Tensor![Seq, Vocab] {
        self.lm_head.forward(self.hidden(tokens))
    }

    fn hidden(&self, tokens: Tensor![Seq; Below<Vocab>]) -> Tensor![Seq, Embed] {
        let (mut x, rope) = (self.embed.forward(tokens), self.rotary.rope());
        for (layer, block) in self.layers.iter().enumerate() {
            let rule = Attend::causal().window(self.windows.of(layer));
            x = x + block.attention.forward(block.attention_norm.forward(x), rope, rule);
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
