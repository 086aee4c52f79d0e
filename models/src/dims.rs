//! The dims that the models share.

ggshape::dims!(
    /// The inputs of one call.
    Batch,
    /// The tokens of one call.
    Seq,
    /// The positions that a KV cache has room for.
    Context,
    /// The positions that a model has learned a vector for.
    Positions,
    /// The tokens that a model knows.
    Vocab,
    /// The width of the residual stream.
    Embed,
    /// The width inside an MLP.
    Hidden,
    /// The blocks in a stack.
    Layers,
    /// Query heads.
    Heads,
    /// Key and value heads.
    KvHeads,
    /// The width of one head.
    HeadDim,
);
