//! Attention, with and without a KV cache, and rotary positions.

use super::{Common, Lowering, extent, state::Arrangement};
use crate::{
    Constant, Element, Node, Pairing, Scoring, Shape, StateId,
    ggml::Tensor,
    graph::Advance,
    kernels::{Attention, Bias, Rotate, RotationTable, Store, TiledCache},
};
use ggshape_sys::*;

/// From this many queries on, ggml's flash attention works in tiles.
const FLASH_TILE: usize = 64;

/// How much of the context ggml's kernels span for a call at `position`. It grows in steps, so
/// that one graph serves many positions.
pub(super) fn span(advance: Advance, position: usize) -> usize {
    const STEP: usize = 256;
    let end = position.saturating_add(advance.count).min(advance.capacity);
    end.next_multiple_of(STEP).min(advance.capacity)
}

impl Lowering<'_> {
    pub(super) fn rope(&mut self, node: &Node, pairing: Pairing, scale: f32) -> Tensor {
        let [x, positions, frequencies] = [0, 1, 2].map(|index| self.tensors[node.inputs[index].0]);
        let ([dim, heads, seq, _], [pairs, ..]) =
            (self.ggml.extent(x), self.ggml.extent(frequencies));
        let key = Common::Rotation(node.inputs[1], node.inputs[2]);
        let Some(level) = self.level() else {
            // With a base of 1, ggml's angle is the position over this factor.
            let factors = self.once(key, |this| {
                let ones = this.constant(Constant::floats([pairs].into(), vec![1.0; pairs]));
                this.ggml.div(ones, frequencies)
            });
            return self.ggml.rope(x, positions, factors, 2 * pairs, scale, pairing);
        };
        let table = self.once(key, |this| {
            this.ggml.custom(
                RotationTable,
                &[positions, frequencies],
                GGML_TYPE_F32,
                [pairs, 2, seq, 1],
            )
        });
        let kernel = Rotate { level, pairing, scale, heads, dim, pairs };
        self.ggml.custom(kernel, &[x, table], GGML_TYPE_F32, extent(&node.shape))
    }

    pub(super) fn attention(&mut self, node: &Node, scoring: Scoring) -> Tensor {
        let [q, k, v] = [0, 1, 2].map(|index| self.tensors[node.inputs[index].0]);
        let ([dim, _, seq, batch], [value_dim, kv_heads, keys, _]) =
            (self.ggml.extent(q), self.ggml.extent(v));
        let bias = node.inputs.get(3).map(|&id| {
            let Node { shape, element, .. } = self.graph.node(id);
            (self.tensors[id.0], Bias { extent: extent(shape), is_mask: *element != Element::F32 })
        });

        let tiled = |level| TiledCache::new(level, [batch, keys, kv_heads], [dim, value_dim]);
        if let Some(cache) = self.level().and_then(tiled) {
            let store = self.ggml.custom(
                Store::Whole(cache),
                &[k, v],
                GGML_TYPE_F32,
                [cache.len(), 1, 1, 1],
            );
            return self.attend_in_rust(cache, scoring, [store, q], Some(keys), bias);
        }
        let queries = self.ggml.count_to(seq);
        let queries = self.ggml.affine(queries, 1.0, keys as f32 - seq as f32);
        let [k, v] = [k, v].map(|x| self.ggml.move_axes(x, [0, 2, 1, 3]));
        let mask = self.distance_mask(scoring, queries, keys, self.ggml.extent(q)[1]);
        self.attend_in_ggml(scoring, [q, k, v], mask, bias)
    }

    pub(super) fn attend(
        &mut self,
        cache: StateId,
        scoring: Scoring,
        [q, k, v]: [Tensor; 3],
        positions: Tensor,
    ) -> Tensor {
        let [keys, values] = self.state(cache);
        if let Arrangement::Tiled(cache) = self.layout.state.arrangement(cache) {
            // Nodes run in the order that they are made, so the append needs no edge to its reader.
            self.ggml.custom(Store::Append(cache), &[k, v, keys, positions], GGML_TYPE_F32, [1; 4]);
            let unused = Bias { extent: [1; 4], is_mask: false };
            return self.attend_in_rust(cache, scoring, [keys, q], None, Some((positions, unused)));
        }

        let port = self.ports.positions.as_mut().expect("attention reads the positions");
        let span = *port.span.insert(span(port.advance, self.position));
        let ([head_dim, kv_heads, count, _], [_, heads, ..]) =
            (self.ggml.extent(k), self.ggml.extent(q));
        let [k, v] = [(keys, k), (values, v)].map(|(store, new)| {
            let new = self.ggml.reshape(new, [head_dim * kv_heads, count, 1, 1]);
            let mut store = self.at(self.layout.state.site(cache), |this| {
                let [new, positions] = [new, positions].map(|tensor| this.here(tensor));
                this.ggml.set_rows(store, new, positions)
            });
            if !self.is_here(store) {
                let row_bytes = head_dim * kv_heads * size_of::<f32>();
                let strides = [row_bytes, row_bytes * span, row_bytes * span];
                let used = self.ggml.view(store, [head_dim * kv_heads, span, 1, 1], strides, 0);
                store = self.here(used);
            }
            let head_bytes = head_dim * size_of::<f32>();
            let strides = [head_bytes * kv_heads, head_bytes, head_bytes * kv_heads * span];
            self.ggml.view(store, [head_dim, span, kv_heads, 1], strides, 0)
        });
        let key = Common::CacheMask(scoring.window, scoring.has_alibi.then_some(heads));
        let mask = self.once(key, |this| {
            let queries = this.ggml.cast(positions, GGML_TYPE_F32);
            this.distance_mask(scoring, queries, span, heads).expect("it is causal")
        });
        self.attend_in_ggml(scoring, [q, k, v], Some(mask), None)
    }

    /// Without a count of `keys`, the third source is the positions. With one, it is any bias.
    fn attend_in_rust(
        &mut self,
        cache: TiledCache,
        scoring: Scoring,
        [store, q]: [Tensor; 2],
        keys: Option<usize>,
        third: Option<(Tensor, Bias)>,
    ) -> Tensor {
        let [_, heads, tokens, batch] = self.ggml.extent(q);
        let (third, bias) = third.unzip();
        let kernel =
            Attention::new(cache, scoring, [tokens, heads], keys, bias.filter(|_| keys.is_some()));
        let kernel = kernel.shared_among(self.layout.target.threads);
        let sources: Vec<Tensor> = [store, q].into_iter().chain(third).collect();
        let result = [cache.value_dim(), heads, tokens, batch];
        let Some((partial, merge)) = kernel.partial() else {
            return self.ggml.custom(kernel, &sources, GGML_TYPE_F32, result);
        };
        let parts = self.ggml.custom(kernel, &sources, GGML_TYPE_F32, partial);
        self.ggml.custom(merge, &[parts], GGML_TYPE_F32, result)
    }

    /// Keys and values come with their positions on axis 1.
    fn attend_in_ggml(
        &mut self,
        scoring: Scoring,
        [q, k, v]: [Tensor; 3],
        mask: Option<Tensor>,
        bias: Option<(Tensor, Bias)>,
    ) -> Tensor {
        let ([dim, heads, seq, _], [_, keys, ..]) = (self.ggml.extent(q), self.ggml.extent(k));
        let is_only_hiding = !scoring.has_alibi && bias.is_none_or(|(_, bias)| bias.is_mask);
        let bias = bias.map(|(mut tensor, Bias { extent: [.., bias_heads, batch], is_mask })| {
            if is_mask {
                tensor = self.ggml.cast(tensor, GGML_TYPE_F32);
                tensor = self.ggml.log(tensor);
            }
            let heads = if scoring.has_alibi { heads } else { bias_heads };
            let whole = self.ggml.repeat(tensor, [keys, seq, heads, batch]);
            mask.map_or(whole, |mask| self.ggml.add(whole, mask))
        });
        let (bias, by_head) = (bias.or(mask), self.ggml.move_axes(q, [0, 2, 1, 3]));

        // Flash attention takes its mask in f16 and, on a GPU, its keys and values too.
        if is_only_hiding && self.layout.sites.device(self.ggml.site).has_cpu_kernels() {
            let mixed = match bias.map(|bias| self.ggml.cast(bias, GGML_TYPE_F16)) {
                Some(mask) => {
                    self.ggml.masked_flash_attention(by_head, k, v, mask, scoring.scale(dim))
                }
                None => self.ggml.flash_attention(by_head, k, v, scoring.scale(dim)),
            };
            return if seq < FLASH_TILE { mixed } else { self.restore_nans(mixed, q, k) };
        }
        let [k, by_head] = [k, by_head].map(|view| self.factor(view));
        let scores = self.ggml.mul_mat_f32(k, by_head);
        let weights = match bias {
            Some(bias) => {
                // Where every key is hidden, all the weight goes to this, and the result is zeros.
                let sinks = self.constant(Constant::floats([heads].into(), vec![f32::MIN; heads]));
                self.ggml.masked_softmax(scores, bias, sinks, scoring.scale(dim))
            }
            None => self.ggml.softmax(scores, scoring.scale(dim)),
        };
        let values = self.ggml.move_axes(v, [1, 0, 2, 3]);
        let values = self.ggml.dense(values);
        let mixed = self.ggml.mul_mat_f32(values, weights);
        self.swap_middle(mixed, self.ggml.extent(mixed))
    }

    /// A tile whose last score is NaN counts as hidden, which would give a wrong number.
    fn restore_nans(&mut self, mixed: Tensor, q: Tensor, k: Tensor) -> Tensor {
        let ([width, heads, seq, batch], [dim, keys, kv_heads, _]) =
            (self.ggml.extent(mixed), self.ggml.extent(k));
        let k = self.ggml.dense(k);
        let k = self.ggml.reshape(k, [dim * keys, kv_heads, 1, batch]);
        let [from_queries, from_keys] = [q, k].map(|x| {
            let zeros_or_nans = self.ggml.affine(x, 0.0, 0.0);
            self.ggml.sum_rows(zeros_or_nans)
        });
        let mixed = self.ggml.add(mixed, from_queries);
        let by_group = self.ggml.reshape(mixed, [width * heads / kv_heads, kv_heads, seq, batch]);
        self.ggml.add(by_group, from_keys)
    }

    /// What the distance from each of these positions to each key adds to its score, if anything.
    fn distance_mask(
        &mut self,
        scoring: Scoring,
        queries: Tensor,
        keys: usize,
        heads: usize,
    ) -> Option<Tensor> {
        if (Scoring { scale: None, ..scoring }) == Scoring::default() {
            return None;
        }
        let [count, ..] = self.ggml.extent(queries);
        let (queries, places) =
            (self.ggml.reshape(queries, [1, count, 1, 1]), self.ggml.count_to(keys));
        let places = self.ggml.repeat(places, [keys, count, 1, 1]);
        let lead = self.ggml.sub(places, queries);
        let distance = self.ggml.unary(lead, GGML_UNARY_OP_ABS);

        let room = self.ggml.affine(distance, -1.0, scoring.window.unwrap_or(usize::MAX) as f32);
        let mut is_visible = self.step(room);
        if scoring.is_causal {
            let room = self.ggml.affine(lead, -1.0, 0.5);
            let is_past = self.step(room);
            is_visible = self.ggml.mul(is_visible, is_past);
        }
        let mask = self.ggml.log(is_visible);
        if !scoring.has_alibi {
            return Some(mask);
        }
        let slopes = (0..heads).map(|head| -scoring.slope(head, heads));
        let slopes = self.constant(Constant::floats(Shape::from([heads, 1, 1]), slopes));
        let distance = self.ggml.repeat(distance, [keys, count, heads, 1]);
        let penalty = self.ggml.mul(distance, slopes);
        Some(self.ggml.add(penalty, mask))
    }
}
