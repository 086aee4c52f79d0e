use crate::{Dim, Module, Scope, Setting, Shape, Tensor, load::StateKind, positions, trace::Owner};
use ggshape_runtime::{Op, StateId};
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
    fn load(scope: Scope<'_>) -> Self {
        let id = scope.declare_state(StateKind::KvCache, <(Context, KvHeads, HeadDim)>::sizes());
        Self { id, owner: scope.owner(), shape: PhantomData }
    }
}

impl<Context: Dim, KvHeads: Dim, HeadDim: Dim> KvCache<Context, KvHeads, HeadDim> {
    /// Stores the keys and values at this call's [`positions`], then attends causally, with scores
    /// scaled by `1 / sqrt(HeadDim)`. Each run of `Heads / KvHeads` query heads shares a KV head.
    #[track_caller]
    pub fn attend<Seq: Dim, Heads: Dim>(
        &self,
        queries: Tensor![Seq, Heads, HeadDim],
        keys: Tensor![Seq, KvHeads, HeadDim],
        values: Tensor![Seq, KvHeads, HeadDim],
    ) -> Tensor![Seq, Heads, HeadDim] {
        let positions = positions(Seq::default(), Context::default());
        Tensor::record(|trace| {
            trace.enter(&self.owner)?;
            trace.apply(
                Op::Attend(self.id),
                [queries.value, keys.value, values.value, positions.value],
            )
        })
    }
}
