//! The architectures that can be converted, and what llama.cpp calls their tensors.

use Size::*;
use ggshape::{Checkpoint, Format};

pub struct Family {
    /// Its `model_type` in `config.json`.
    pub name: &'static str,
    /// Its `general.architecture` in GGUF.
    pub architecture: &'static str,
    /// What a checkpoint with a head puts before the names of the other tensors.
    pub prefix: &'static str,
    pub parts: &'static [&'static [Part]],
    /// The parts, by their GGUF names, that must have a bias. Others keep one if they have it.
    pub biased: &'static [&'static str],
    /// Config keys that change the maths, and the values, as JSON, that GGUF can stand for.
    pub fixed: &'static [(&'static str, &'static [&'static str])],
}

/// A module's name in transformers, its name in GGUF, and the shape of its weight in GGUF.
/// A `#` stands for the number of a layer.
pub type Part = (&'static str, &'static str, &'static [Size]);

#[derive(Clone, Copy)]
pub enum Size {
    Vocab,
    Context,
    Embed,
    Hidden,
    HeadDim,
    Queries,
    Keys,
    QueriesKeysValues,
}

pub const OUTPUT: Part = ("lm_head", "output", &[Vocab, Embed]);

const LLAMA_PARTS: &[Part] = &[
    ("embed_tokens", "token_embd", &[Vocab, Embed]),
    ("norm", "output_norm", &[Embed]),
    ("layers.#.input_layernorm", "blk.#.attn_norm", &[Embed]),
    ("layers.#.self_attn.q_proj", "blk.#.attn_q", &[Queries, Embed]),
    ("layers.#.self_attn.k_proj", "blk.#.attn_k", &[Keys, Embed]),
    ("layers.#.self_attn.v_proj", "blk.#.attn_v", &[Keys, Embed]),
    ("layers.#.self_attn.o_proj", "blk.#.attn_output", &[Embed, Queries]),
    ("layers.#.post_attention_layernorm", "blk.#.ffn_norm", &[Embed]),
    ("layers.#.mlp.gate_proj", "blk.#.ffn_gate", &[Hidden, Embed]),
    ("layers.#.mlp.up_proj", "blk.#.ffn_up", &[Hidden, Embed]),
    ("layers.#.mlp.down_proj", "blk.#.ffn_down", &[Embed, Hidden]),
];

const HEAD_NORMS: &[Part] = &[
    ("layers.#.self_attn.q_norm", "blk.#.attn_q_norm", &[HeadDim]),
    ("layers.#.self_attn.k_norm", "blk.#.attn_k_norm", &[HeadDim]),
];

const GPT_2_PARTS: &[Part] = &[
    ("wte", "token_embd", &[Vocab, Embed]),
    ("wpe", "position_embd", &[Context, Embed]),
    ("ln_f", "output_norm", &[Embed]),
    ("h.#.ln_1", "blk.#.attn_norm", &[Embed]),
    ("h.#.attn.c_attn", "blk.#.attn_qkv", &[QueriesKeysValues, Embed]),
    ("h.#.attn.c_proj", "blk.#.attn_output", &[Embed, Embed]),
    ("h.#.ln_2", "blk.#.ffn_norm", &[Embed]),
    ("h.#.mlp.c_fc", "blk.#.ffn_up", &[Hidden, Embed]),
    ("h.#.mlp.c_proj", "blk.#.ffn_down", &[Embed, Hidden]),
];

/// The endings of buffers that older checkpoints saved, and that hold nothing learned.
pub const LEFTOVERS: &[&str] = &[".rotary_emb.inv_freq", ".attn.bias", ".attn.masked_bias"];

const LLAMA: Family = Family {
    name: "llama",
    architecture: "llama",
    prefix: "model.",
    parts: &[LLAMA_PARTS],
    biased: &[],
    fixed: &[
        ("hidden_act", &["\"silu\"", "\"swish\""]),
        ("partial_rotary_factor", &["1", "1.0"]),
        ("rope_parameters.partial_rotary_factor", &["1", "1.0"]),
        ("use_sliding_window", &["false"]),
    ],
};

const ALL: &[Family] = &[
    LLAMA,
    Family { name: "mistral", ..LLAMA },
    Family {
        name: "qwen2",
        architecture: "qwen2",
        biased: &["attn_q", "attn_k", "attn_v"],
        ..LLAMA
    },
    Family { name: "qwen3", architecture: "qwen3", parts: &[LLAMA_PARTS, HEAD_NORMS], ..LLAMA },
    Family {
        name: "gpt2",
        architecture: "gpt2",
        prefix: "transformer.",
        parts: &[GPT_2_PARTS],
        biased: &[
            "output_norm",
            "attn_norm",
            "attn_qkv",
            "attn_output",
            "ffn_norm",
            "ffn_up",
            "ffn_down",
        ],
        fixed: &[
            ("activation_function", &["\"gelu_new\"", "\"gelu_pytorch_tanh\""]),
            ("scale_attn_weights", &["true"]),
            ("scale_attn_by_inverse_layer_idx", &["false"]),
        ],
    },
];

impl Family {
    pub fn of(checkpoint: &Checkpoint) -> Result<&'static Self, String> {
        let key = match checkpoint.format() {
            Format::Gguf => "general.architecture",
            Format::Safetensors => "model_type",
        };
        let name = checkpoint.config().get(key);
        let name =
            name.ok_or_else(|| format!("it has no `{key}` to say which language model it is"))?;
        ALL.iter().find(|family| name == family.name).ok_or_else(|| {
            let known: Vec<&str> = ALL.iter().map(|family| family.name).collect();
            format!("its `{key}` is {name}, and only these can be converted: {}", known.join(", "))
        })
    }

    /// The others are GPT-2, which learns its positions and stores its layers' matrices transposed.
    pub fn is_rotary(&self) -> bool {
        self.architecture != "gpt2"
    }

    pub fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.architecture)
    }
}
