//! The dims of the image models. The `dyn` ones differ from one level of a model to the next.

ggshape::dims!(
    /// The images of one call.
    Batch,
    /// The rows of an image or a feature map.
    dyn Height,
    /// Its columns.
    dyn Width,
    /// The channels of a feature map.
    dyn Channels,
    /// The blocks of one stage.
    dyn Depth,
    /// The heads of one attention layer.
    dyn Heads,
    /// The width of one head.
    dyn HeadDim,
    /// What one attention layer attends to.
    dyn Keys,
    /// The width inside an MLP.
    dyn Hidden,
    /// What a classifier tells apart.
    Classes,
    /// The resolutions that a model passes through.
    Levels,
    /// The residual blocks of a level on the way down. On the way up there is one more.
    Layers,
    /// The groups of a group norm.
    Groups,
    /// The channels of a VAE's latents, and of a UNet's input.
    Latent,
    /// The channels of a UNet's output.
    Predicted,
    /// The sines and cosines that a timestep becomes.
    Waves,
    /// The width of a timestep's embedding.
    Time,
    /// The tokens of a prompt.
    Tokens,
    /// The width of a prompt's embeddings.
    Text,
);
