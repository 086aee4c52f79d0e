use ggshape::prelude::*;

dims!(Batch, Groups, dyn Channels, dyn Height, dyn Width, dyn Depth);

// A header does not tell a convolution's stride, padding or groups. Fill them in, as in
// `Conv2d<In, Out, Win<size, stride, padding>, Groups>`.

#[module]
#[config(
    Groups = "norm_num_groups" | 2,
    NormEps = "norm_eps" | 1e-5,
)]
pub struct Net {
    pub conv_in: Conv2d<4, 4, Win<3>>,
    pub conv_norm_out: GroupNorm<Groups, 4>,
    pub conv_out: Conv2d<4, 4, Win<3>>,
    pub down_blocks: Repeat<DownBlock, Depth>,
    pub mid_block: MidBlock,
    pub time_embedding: TimeEmbedding,
    pub up_blocks: UpBlocks,
}

#[module]
pub struct UpBlocks {
    #[weight(name = "0")]
    pub layer0: Layer0,
    #[weight(name = "1")]
    pub layer1: Layer1,
}

#[module]
pub struct Layer1 {
    pub attentions: Repeat<Attention, Depth>,
    pub resnets: Repeat<Layer1Resnet, Depth>,
}

#[module]
pub struct Layer1Resnet {
    pub conv1: Conv2d<Channels, 4, Win<3>>,
    pub conv2: Conv2d<4, 4, Win<3>>,
    pub conv_shortcut: Conv2d<Channels, 4, Win<1>>,
    pub norm1: GroupNorm<Groups, Channels>,
    pub norm2: GroupNorm<Groups, 4>,
    pub time_emb_proj: Linear<Channels, 4>,
}

#[module]
pub struct Layer0 {
    pub resnets: Repeat<Layer0Resnet, Depth>,
    #[weight(name = "upsamplers.0.conv")]
    pub upsamplers: Conv2d<Channels, Channels, Win<3>>,
}

#[module]
pub struct Layer0Resnet {
    pub conv1: Conv2d<Channels, Channels, Win<3>>,
    pub conv2: Conv2d<Channels, Channels, Win<3>>,
    pub conv_shortcut: Conv2d<Channels, Channels, Win<1>>,
    pub norm1: GroupNorm<Groups, Channels>,
    pub norm2: GroupNorm<Groups, Channels>,
    pub time_emb_proj: Linear<Channels, Channels>,
}

#[module]
pub struct TimeEmbedding {
    pub linear_1: Linear<4, Channels>,
    pub linear_2: Linear<Channels, Channels>,
}

#[module]
pub struct MidBlock {
    #[weight(name = "attentions.0")]
    pub attentions: Attentions,
    pub resnets: Repeat<MidBlockResnet, Depth>,
}

#[module]
pub struct MidBlockResnet {
    pub conv1: Conv2d<Channels, Channels, Win<3>>,
    pub conv2: Conv2d<Channels, Channels, Win<3>>,
    pub norm1: GroupNorm<Groups, Channels>,
    pub norm2: GroupNorm<Groups, Channels>,
    pub time_emb_proj: Linear<Channels, Channels>,
}

#[module]
pub struct Attentions {
    pub norm: GroupNorm<Groups, Channels>,
    pub proj_in: Conv2d<Channels, Channels, Win<1>>,
    pub proj_out: Conv2d<Channels, Channels, Win<1>>,
    #[weight(name = "transformer_blocks.0")]
    pub transformer_blocks: AttentionsTransformerBlocks,
}

#[module]
pub struct AttentionsTransformerBlocks {
    pub attn1: TransformerBlocksAttn1,
    pub attn2: TransformerBlocksAttn1,
    #[weight(name = "ff.net")]
    pub ff: TransformerBlocksFf,
    pub norm1: LayerNorm<Channels>,
    pub norm2: LayerNorm<Channels>,
    pub norm3: LayerNorm<Channels>,
}

#[module]
pub struct TransformerBlocksFf {
    #[weight(name = "0.proj")]
    pub layer0: Linear<Channels, Channels>,
    #[weight(name = "2")]
    pub layer2: Linear<Channels, Channels>,
}

#[module]
pub struct TransformerBlocksAttn1 {
    pub to_k: Linear<Channels, Channels>,
    #[weight(name = "to_out.0")]
    pub to_out: Linear<Channels, Channels>,
    pub to_q: Linear<Channels, Channels>,
    pub to_v: Linear<Channels, Channels>,
}

#[module]
pub struct DownBlock {
    pub attentions: Option<Repeat<Attention, Depth>>,
    #[weight(name = "downsamplers.0.conv")]
    pub downsamplers: Option<Conv2d<4, 4, Win<3>>>,
    pub resnets: Repeat<Resnet, Depth>,
}

#[module]
pub struct Resnet {
    pub conv1: Conv2d<Channels, Channels, Win<3>>,
    pub conv2: Conv2d<Channels, Channels, Win<3>>,
    pub conv_shortcut: Option<Conv2d<4, Channels, Win<1>>>,
    pub norm1: GroupNorm<Groups, Channels>,
    pub norm2: GroupNorm<Groups, Channels>,
    pub time_emb_proj: Linear<Channels, Channels>,
}

#[module]
pub struct Attention {
    pub norm: GroupNorm<Groups, 4>,
    pub proj_in: Conv2d<4, 4, Win<1>>,
    pub proj_out: Conv2d<4, 4, Win<1>>,
    #[weight(name = "transformer_blocks.0")]
    pub transformer_blocks: TransformerBlocks,
}

#[module]
pub struct TransformerBlocks {
    pub attn1: Attn1,
    pub attn2: Attn2,
    #[weight(name = "ff.net")]
    pub ff: Ff,
    pub norm1: LayerNorm<4>,
    pub norm2: LayerNorm<4>,
    pub norm3: LayerNorm<4>,
}

#[module]
pub struct Ff {
    #[weight(name = "0.proj")]
    pub layer0: Linear<4, Channels>,
    #[weight(name = "2")]
    pub layer2: Linear<Channels, 4>,
}

#[module]
pub struct Attn2 {
    pub to_k: Linear<Channels, 4>,
    #[weight(name = "to_out.0")]
    pub to_out: Linear<4, 4>,
    pub to_q: Linear<4, 4>,
    pub to_v: Linear<Channels, 4>,
}

#[module]
pub struct Attn1 {
    pub to_k: Linear<4, 4>,
    #[weight(name = "to_out.0")]
    pub to_out: Linear<4, 4>,
    pub to_q: Linear<4, 4>,
    pub to_v: Linear<4, 4>,
}
