//! Causal attention over a KV cache.

use super::{Common, Lowering, state::Arrangement};
use crate::{
    StateId,
    ggml::Tensor,
    graph::Advance,
    kernels::{AppendToCache, Attention, MergeAttention, TiledCache},
};
use ggshape_sys::{GGML_TYPE_F16, GGML_TYPE_F32, GGML_UNARY_OP_STEP};

/// How much of the context ggml's kernels span for a call at `position`. It grows in steps, so
/// that one graph serves many positions.
pub(super) fn span(advance: Advance, position: usize) -> usize {
    const STEP: usize = 256;
    let end = position.saturating_add(advance.count).min(advance.capacity);
    end.next_multiple_of(STEP).min(advance.capacity)
}

impl Lowering<'_> {
    pub(super) fn attend(&mut self, cache: StateId, qkv: [Tensor; 3], positions: Tensor) -> Tensor {
        let stores = self.state(cache);
        match self.layout.state.arrangement(cache) {
            Arrangement::Tiled(cache) => self.attend_in_rust(cache, stores, qkv, positions),
            _ => self.attend_in_ggml(stores, qkv, positions),
        }
    }

    fn attend_in_rust(
        &mut self,
        cache: TiledCache,
        [keys, values]: [Tensor; 2],
        [q, k, v]: [Tensor; 3],
        positions: Tensor,
    ) -> Tensor {
        // Nodes run in the order that they are made, so the append needs no edge to its reader.
        self.ggml.custom(
            AppendToCache(cache),
            &[keys, values, positions, k, v],
            GGML_TYPE_F32,
            [1; 4],
        );

        let result @ [head_dim, heads, count, _] = self.ggml.extent(q);
        let kernel = Attention::new(cache, heads, count, self.layout.target.threads);
        let sources = [keys, values, positions, q];
        let Some(partial) = kernel.partial_extent() else {
            return self.ggml.custom(kernel, &sources, GGML_TYPE_F32, result);
        };
        let parts = self.ggml.custom(kernel, &sources, GGML_TYPE_F32, partial);
        self.ggml.custom(
            MergeAttention { head_dim, parts: kernel.parts() },
            &[parts],
            GGML_TYPE_F32,
            result,
        )
    }

    fn attend_in_ggml(
        &mut self,
        [keys, values]: [Tensor; 2],
        [q, k, v]: [Tensor; 3],
        positions: Tensor,
    ) -> Tensor {
        let port = self.ports.positions.as_mut().expect("attention reads the positions");
        let span = *port.span.insert(span(port.advance, self.position));
        let [head_dim, kv_heads, count, _] = self.ggml.extent(k);
        let [keys, values] = [(keys, k), (values, v)].map(|(store, new)| {
            let new = self.ggml.reshape(new, [head_dim * kv_heads, count, 1, 1]);
            let store = self.ggml.set_rows(store, new, positions);
            let head_bytes = head_dim * size_of::<f32>();
            let strides = [head_bytes * kv_heads, head_bytes, head_bytes * kv_heads * span];
            self.ggml.view(store, [head_dim, span, kv_heads, 1], strides, 0)
        });
        let mask = self.once(Common::CausalMask, |this| this.causal_mask(positions, count, span));
        let by_head = self.ggml.move_axes(q, [0, 2, 1, 3]);
        let scale = (head_dim as f32).sqrt().recip();

        // On a GPU, flash attention would round the keys and values to f16.
        if self.layout.target.device.is_cpu() {
            return self.ggml.flash_attention(by_head, keys, values, mask, scale);
        }
        let scores = self.ggml.mul_mat_f32(keys, by_head);
        let weights = self.ggml.masked_softmax(scores, mask, scale);
        let values = self.ggml.move_axes(values, [1, 0, 2, 3]);
        let values = self.ggml.dense(values);
        let mixed = self.ggml.mul_mat_f32(values, weights);
        self.swap_middle(mixed, self.ggml.extent(mixed))
    }

    /// Minus infinity where a key comes after its query, and zero elsewhere.
    fn causal_mask(&mut self, positions: Tensor, count: usize, span: usize) -> Tensor {
        let queries = self.ggml.cast(positions, GGML_TYPE_F32);
        let queries = self.ggml.reshape(queries, [1, count, 1, 1]);
        let keys = self.ggml.count_to(span);
        let keys = self.ggml.repeat(keys, [span, count, 1, 1]);
        let lead = self.ggml.sub(keys, queries);
        let is_later = self.ggml.unary(lead, GGML_UNARY_OP_STEP);
        let penalty = self.ggml.affine(is_later, f32::MIN, 0.0);
        self.ggml.cast(penalty, GGML_TYPE_F16)
    }
}
