use ggshape::prelude::*;

dims!(Embed);

#[module]
#[weight(ignore = "self_attn" | "mlp" | "post_attention_layernorm")]
pub struct Block {
    pub input_layernorm: Either<Linear<Embed, Embed>, LayerNorm<Embed>>,
}

#[module]
#[weight(ignore = "model.embed_tokens" | "model.norm" | "lm_head")]
pub struct Stack<Depth: Dim> {
    #[weight(name = "model.layers")]
    pub layers: Repeat<Block, Depth>,
}

fn main() {
    let _ = include_weights!(Stack<3>, env!("LLAMA"));
    // Fix: let _ = include_weights!(Stack<2>, env!("LLAMA"));
}
