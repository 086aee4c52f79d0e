use super::{Linear, per_channel};
use crate::{
    Attend, Dim, Last, Module, Param, Projection, Quotient, Scope, Setting, Shape, Tensor,
    embedded::Outline, load::StateKind, module, positions, trace::Owner,
};
use ggshape_runtime::{Binary, Op, StateId};
use serde::Deserialize;
use std::marker::PhantomData;

/// The base of a rotary embedding, which configs call `rope_theta`. See [`Tensor::rope`].
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct RopeBase(pub f32);

impl Setting for RopeBase {}

/// The keys and values of up to `Context` past positions, in f32. Each runner has its own.
pub struct KvCache<Context, KvHeads, HeadDim> {
    id: StateId,
    owner: Owner,
    shape: PhantomData<(Context, KvHeads, HeadDim)>,
}

#[diagnostic::do_not_recommend]
impl<Context: Dim, KvHeads: Dim, HeadDim: Dim> Module for KvCache<Context, KvHeads, HeadDim> {
    const OUTLINE: Outline = Outline::Empty;

    fn load(scope: Scope<'_>) -> Self {
        let id = scope.declare_state(StateKind::KvCache, <(Context, KvHeads, HeadDim)>::sizes());
        Self { id, owner: scope.owner(), shape: PhantomData }
    }
}

impl<Context: Dim, KvHeads: Dim, HeadDim: Dim> KvCache<Context, KvHeads, HeadDim> {
    /// Stores the keys and values at this call's [`positions`], then does [`Tensor::attention`] over
    /// all that are stored. The rule must be [`Attend::causal`].
    #[track_caller]
    pub fn attend<Seq: Dim, Heads: Dim>(
        &self,
        queries: Tensor![Seq, Heads, HeadDim],
        keys: Tensor![Seq, KvHeads, HeadDim],
        values: Tensor![Seq, KvHeads, HeadDim],
        rule: Attend<()>,
    ) -> Tensor![Seq, Heads, HeadDim] {
        let positions = positions(Seq::default(), Context::default());
        Tensor::record(|trace| {
            trace.enter(&self.owner)?;
            trace.apply(
                Op::Attend(self.id, rule.scoring),
                [queries.value, keys.value, values.value, positions.value],
            )
        })
    }
}

type ByHead<Batch, Seq, Heads, Embed> = Tensor![Batch, Seq, Heads, Quotient<Embed, Heads>];

/// PyTorch's `nn.MultiheadAttention`, with `batch_first=True`. `Heads` must divide `Embed`.
#[module]
pub struct MultiheadAttention<Embed: Dim, Heads: Dim> {
    in_proj_weight: Projection<Embed, { 3 * Embed }>,
    in_proj_bias: Option<Param![3 * Embed]>,
    out_proj: Linear<Embed, Embed>,
    heads: PhantomData<Heads>,
}

impl<Embed: Dim, Heads: Dim> MultiheadAttention<Embed, Heads> {
    /// Self-attention.
    #[track_caller]
    pub fn forward<Batch: Dim, Seq: Dim>(
        &self,
        x: Tensor![Batch, Seq, Embed],
        rule: Attend<(Batch, Heads, Seq, Seq)>,
    ) -> Tensor![Batch, Seq, Embed] {
        self.cross(x, x, rule)
    }

    /// Queries from `x`, with keys and values from `memory`.
    #[track_caller]
    pub fn cross<Batch: Dim, Seq: Dim, Keys: Dim>(
        &self,
        x: Tensor![Batch, Seq, Embed],
        memory: Tensor![Batch, Keys, Embed],
        rule: Attend<(Batch, Heads, Seq, Keys)>,
    ) -> Tensor![Batch, Seq, Embed] {
        let ([q, ..], [_, k, v]) = (self.heads(x), self.heads(memory));
        let mixed: Tensor![Batch, Seq, Embed] = q.attention(k, v, rule).unite(2, 2);
        self.out_proj.forward(mixed)
    }

    #[track_caller]
    fn heads<Batch: Dim, Seq: Dim>(
        &self,
        x: Tensor![Batch, Seq, Embed],
    ) -> [ByHead<Batch, Seq, Heads, Embed>; 3] {
        let all = per_channel(self.in_proj_weight.project(x), Binary::Add, &self.in_proj_bias, 2);
        let [q, k, v] = all.chunk(Last);
        let split = Tensor::divide::<Heads, Quotient<Embed, Heads>, _>;
        [split(q, 2), split(k, 2), split(v, 2)]
    }
}
