//! BERT, and the models that share its architecture, such as MiniLM and E5.

use crate::dims::{Batch, Embed, HeadDim, Heads, Hidden, Layers, Positions, Seq, Vocab};
use ggshape::prelude::*;

dims!(Segments);

/// An encoder that gives each token a vector. [`Embedder`](crate::Embedder) gives each text one.
#[module]
#[config(
    "model_type" == "bert",
    "position_embedding_type" == "absolute",
    "is_decoder" == false,
    Embed = "hidden_size",
    Hidden = "intermediate_size",
    Layers = "num_hidden_layers",
    Heads = "num_attention_heads",
    Positions = "max_position_embeddings",
    NormEps = "layer_norm_eps" | 1e-12,
    Activation = "hidden_act" else "gelu",
)]
#[weight(ignore = "pooler" | "bert.pooler" | "cls" | "classifier" | "qa_outputs")]
pub struct Bert {
    #[weight(name = "bert.embeddings" | "embeddings", ignore = "position_ids" | "token_type_ids")]
    embeddings: Embeddings,
    #[weight(name = "bert.encoder.layer" | "encoder.layer")]
    layers: Repeat<Block, Layers>,
}

#[module]
struct Embeddings {
    word_embeddings: Embedding<Vocab, Embed>,
    #[weight(name = "position_embeddings.weight")]
    places: Param![Positions, Embed],
    #[weight(name = "token_type_embeddings.weight")]
    segments: Param![Segments, Embed],
    #[weight(name = "LayerNorm")]
    norm: LayerNorm<Embed>,
}

#[module]
struct Block {
    #[weight(name = "attention.self.query")]
    query: Linear<Embed, { Heads * HeadDim }>,
    #[weight(name = "attention.self.key")]
    key: Linear<Embed, { Heads * HeadDim }>,
    #[weight(name = "attention.self.value")]
    value: Linear<Embed, { Heads * HeadDim }>,
    #[weight(name = "attention.output.dense")]
    out: Linear<{ Heads * HeadDim }, Embed>,
    #[weight(name = "attention.output.LayerNorm")]
    attention_norm: LayerNorm<Embed>,
    #[weight(name = "intermediate.dense")]
    up: Linear<Embed, Hidden>,
    #[weight(name = "output.dense")]
    down: Linear<Hidden, Embed>,
    #[weight(name = "output.LayerNorm")]
    mlp_norm: LayerNorm<Embed>,
    activation: Activation,
}

/// Takes the tokens of single texts, and which of them are no padding. Padding goes at the end.
impl Forward for Bert {
    type Input = (Tensor![Batch, Seq; Below<Vocab>], Tensor![Batch, Seq; Bool]);
    type Output = Tensor![Batch, Seq, Embed];

    fn forward(&self, (tokens, is_real): Self::Input) -> Self::Output {
        let Embeddings { word_embeddings, places, segments, norm } = &self.embeddings;
        let added = places.get().narrow(Positions, 0, Seq) + segments.get().get(Segments, 0);
        let mut x = norm.forward(word_embeddings.forward(tokens) + added);
        for block in &self.layers {
            let layers = [&block.query, &block.key, &block.value];
            let [q, k, v] = layers.map(|layer| layer.forward(x).split(Heads, HeadDim));
            let mixed = q.attention(k, v, Attend::all().padding(is_real)).merge(Heads, HeadDim);
            x = block.attention_norm.forward(x + block.out.forward(mixed));
            let inner = block.up.forward(x).activate(block.activation);
            x = block.mlp_norm.forward(x + block.down.forward(inner));
        }
        x
    }
}
