//! Attention over a [`TiledCache`], in f32, with a running softmax.
//!
//! The queries that share a KV head go through it together, so it is read once for the group. With a
//! lasting cache, the kernel reads how far it is filled from the positions, so one graph serves them all.

use super::{
    TiledCache,
    kv_cache::{KEYS, MAX_VALUE_DIM},
    level::{Call, Vectorised},
    tiles::{Product, RunningSoftmax},
    with_tile_height,
};
use crate::{
    Scoring,
    ggml::{Extent, Kernel, Operands, Worker},
};
use rten_simd::{
    Isa,
    ops::{BitOps, NumOps},
};
use std::ops::Range;

/// Queries in a tile.
const QUERIES: usize = 6;
/// A partial result ends with its largest score and its sum of weights.
const STATISTICS: usize = 2;

/// A tensor of floats to add to the scores, or of ones for the keys that are visible.
#[derive(Clone, Copy)]
pub struct Bias {
    /// Keys, queries, heads and batch. Any of them may be 1.
    pub extent: Extent,
    pub is_mask: bool,
}

/// Sources: the cache, the queries, and then the positions or any bias.
#[derive(Clone, Copy)]
pub struct Attention {
    cache: TiledCache,
    scoring: Scoring,
    /// Query heads for each KV head.
    group: usize,
    tokens: usize,
    /// How many keys there are, unless the positions say.
    keys: Option<usize>,
    bias: Option<Bias>,
    /// With too few queries to occupy the threads, the keys are shared out in this many parts.
    parts: usize,
}

/// One head of one token.
#[derive(Clone, Copy, Default)]
struct Query<'a> {
    index: usize,
    position: isize,
    /// The keys outside these are hidden.
    first_key: usize,
    end_key: usize,
    slope: f32,
    /// The bits of the bias for each key, or one for them all, or none.
    bias: &'a [u32],
}

impl Attention {
    pub fn new(
        cache: TiledCache,
        scoring: Scoring,
        [tokens, heads]: [usize; 2],
        keys: Option<usize>,
        bias: Option<Bias>,
    ) -> Self {
        Self { cache, scoring, group: heads / cache.heads, tokens, keys, bias, parts: 1 }
    }

    pub fn shared_among(self, threads: usize) -> Self {
        let jobs = self.tiles() * self.cache.heads * self.cache.batch;
        let is_even = jobs.is_multiple_of(threads) || jobs >= 4 * threads;
        Self { parts: if is_even { 1 } else { threads }, ..self }
    }

    /// The extent of the result, if it is in parts that need [`MergeAttention`].
    pub fn partial_extent(self) -> Option<Extent> {
        let queries = self.cache.batch * self.tokens * self.cache.heads * self.group;
        (self.parts > 1).then_some([self.cache.value_dim + STATISTICS, self.parts, queries, 1])
    }

    fn tiles(self) -> usize {
        (self.tokens * self.group).div_ceil(QUERIES)
    }

    /// The `nth` query of a KV head.
    #[inline(always)]
    fn query<'a>(&self, operands: Operands<'a>, kv_head: usize, nth: usize) -> Query<'a> {
        let Self { cache, scoring, group, tokens, .. } = *self;
        let (item, token) = (kv_head / cache.heads, nth / group);
        let (head, heads) = (kv_head % cache.heads * group + nth % group, cache.heads * group);
        let keys =
            self.keys.unwrap_or_else(|| operands.input::<u32>(2)[0] as usize + tokens) as isize;
        let position = keys - (tokens - token) as isize;
        let window = scoring.window.unwrap_or(usize::MAX).min(i32::MAX as usize) as isize;
        let ahead = if scoring.is_causal { 1 } else { window };
        let [first_key, mut end_key] =
            [position + 1 - window, position + ahead].map(|key| key.clamp(0, keys) as usize);

        let mut bias = &[][..];
        if let Some(Bias { extent: [width, rows, planes, items], is_mask }) = self.bias {
            let row = (item % items * planes + head % planes) * rows + token % rows;
            bias = &operands.input(2)[row * width..][..width];
            // Padding at the end costs nothing.
            while is_mask && end_key > 0 && bias[(end_key - 1).min(width - 1)] == 0 {
                end_key -= 1;
            }
        }
        let slope = if scoring.has_alibi { scoring.slope(head, heads) } else { 0.0 };
        Query {
            index: (item * tokens + token) * heads + head,
            position,
            first_key,
            end_key,
            slope,
            bias,
        }
    }

    /// Adjusts a block's dot products. Returns the factor that is still to be applied to them.
    #[inline(always)]
    fn score(&self, query: &Query, block: Range<usize>, scores: &mut [f32; KEYS]) -> f32 {
        let mut scale = self.scoring.scale(self.cache.key_dim);
        let bias = if query.bias.len() > 1 { &query.bias[block.clone()] } else { query.bias };
        let is_mask = self.bias.is_some_and(|bias| bias.is_mask);
        if self.scoring.has_alibi || self.bias.is_some() && !is_mask {
            let lead = (block.start as isize - query.position) as f32;
            for (key, score) in scores.iter_mut().enumerate() {
                *score = *score * scale - query.slope * (lead + key as f32).abs();
            }
            scale = 1.0;
        }
        match bias {
            &[bits] if !is_mask => {
                scores.iter_mut().for_each(|score| *score += f32::from_bits(bits))
            }
            _ if !is_mask => scores
                .iter_mut()
                .zip(bias)
                .for_each(|(score, &bits)| *score += f32::from_bits(bits)),
            _ => scores.iter_mut().zip(bias).for_each(|(score, &is_visible)| {
                *score = if is_visible == 0 { f32::NEG_INFINITY } else { *score };
            }),
        }
        let [first, end] =
            [query.first_key, query.end_key].map(|key| KEYS.min(key.saturating_sub(block.start)));
        if first > 0 || end < KEYS {
            scores[..first].fill(f32::NEG_INFINITY);
            scores[end..].fill(f32::NEG_INFINITY);
        }
        scale
    }

    /// Attends with `R` of a KV head's queries, from the `first`, over one part of its keys.
    /// The inner products are `V` vectors wide.
    #[inline(always)]
    fn attend<I: Isa, const R: usize, const V: usize>(
        &self,
        isa: I,
        operands: Operands,
        [head, first, part]: [usize; 3],
        mixed: &mut [[f32; MAX_VALUE_DIM]],
    ) {
        let Self { cache, parts, .. } = *self;
        let (store, all_queries) = (operands.input::<f32>(0), operands.input::<f32>(1));
        let (floats, key_dim, stride) = (isa.f32(), cache.key_dim, cache.padded_dim);

        let (mut queries, mut vectors) = ([Query::default(); R], [all_queries; R]);
        let (mut first_key, mut end_key) = (usize::MAX, 0);
        for r in 0..R {
            queries[r] = self.query(operands, head, first + r);
            vectors[r] = &all_queries[queries[r].index * key_dim..][..key_dim];
            (first_key, end_key) =
                (first_key.min(queries[r].first_key), end_key.max(queries[r].end_key));
            mixed[r][..stride].fill(0.0);
        }

        let mut softmaxes = [RunningSoftmax::new(isa); R];
        let mut weights = [[0.0; KEYS]; R];
        // Parts take blocks in turn, so each thread keeps its own as the context grows.
        let first_block = first_key / KEYS / parts * parts + part;
        for start in (first_block * KEYS..end_key).step_by(parts * KEYS) {
            let used = KEYS.min(end_key - start);
            let block = &store[cache.keys_at(head, start)..][..key_dim * KEYS];
            for column in (0..used).step_by(V * floats.len()) {
                let product = Product { left: vectors, right: &block[column..], stride: KEYS };
                product.write::<I, V, KEYS>(isa, None, &mut weights, column);
            }

            let (mut fades, mut left) = ([0.0; R], [all_queries; R]);
            for r in 0..R {
                let scale = self.score(&queries[r], start..start + used, &mut weights[r]);
                fades[r] = softmaxes[r].absorb(isa, &mut weights[r], scale);
            }
            for r in 0..R {
                left[r] = &weights[r][..used];
            }

            let (rows, mut column) = (&store[cache.values_at(head, start)..], 0);
            while column < stride {
                let (product, fades) =
                    (Product { left, right: &rows[column..], stride }, Some(fades));
                column += match (stride - column) / floats.len() {
                    1 => product.write::<I, 1, MAX_VALUE_DIM>(isa, fades, mixed, column),
                    2 | 3 => product.write::<I, 2, MAX_VALUE_DIM>(isa, fades, mixed, column),
                    _ => product.write::<I, V, MAX_VALUE_DIM>(isa, fades, mixed, column),
                };
            }
        }

        let width = cache.value_dim + if parts == 1 { 0 } else { STATISTICS };
        for r in 0..R {
            // SAFETY: this part of this query's result belongs to this job alone.
            let result = unsafe {
                operands.output::<f32>().part((queries[r].index * parts + part) * width, width)
            };
            let total = floats.sum(softmaxes[r].totals);
            let factor = if parts == 1 { share(1.0, total) } else { 1.0 };
            let (result, statistics) = result.split_at_mut(cache.value_dim);
            for (result, value) in result.iter_mut().zip(&mixed[r]) {
                *result = value * factor;
            }
            if let [largest, sum] = statistics {
                (*largest, *sum) = (softmaxes[r].largest, total);
            }
        }
    }
}

/// A query that sees no key has no weight to share out.
#[inline(always)]
fn share(weight: f32, total: f32) -> f32 {
    if total == 0.0 { 0.0 } else { weight / total }
}

impl Kernel for Attention {
    fn run(&self, operands: Operands, worker: Worker) {
        self.cache.level.run(self, (operands, worker));
    }
}

impl Vectorised<Call<'_>> for Attention {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, (operands, worker): Call) {
        let (tiles, mut mixed) = (self.tiles(), [[0.0; MAX_VALUE_DIM]; QUERIES]);
        for job in worker.turns(self.cache.batch * self.cache.heads * tiles * self.parts) {
            let (tile, part) = (job / self.parts, job % self.parts);
            let job @ [_, first, _] = [tile / tiles, tile % tiles * QUERIES, part];
            with_tile_height!(R = self.tokens * self.group - first => {
                // AVX2 has half as many registers as the others.
                match isa.f32().len() {
                    8 => self.attend::<I, R, 2>(isa, operands, job, &mut mixed),
                    _ => self.attend::<I, R, 4>(isa, operands, job, &mut mixed),
                }
            });
        }
    }
}

/// Joins the parts of an [`Attention`]. Source: the parts.
pub struct MergeAttention(pub Attention);

impl Kernel for MergeAttention {
    fn run(&self, operands: Operands, worker: Worker) {
        let (dim, partials) = (self.0.cache.value_dim, operands.input::<f32>(0));
        let width = self.0.parts * (dim + STATISTICS);
        for query in worker.share(partials.len() / width) {
            let parts = partials[query * width..][..width].chunks_exact(dim + STATISTICS);
            let largest = parts.clone().map(|part| part[dim]).fold(f32::MIN, f32::max);
            let fade = |part: &[f32]| (part[dim] - largest).exp();
            let total: f32 = parts.clone().map(|part| part[dim + 1] * fade(part)).sum();
            // SAFETY: this query is in this worker's share.
            let result = unsafe { operands.output::<f32>().part(query * dim, dim) };
            result.fill(0.0);
            for part in parts {
                let share = share(fade(part), total);
                result.iter_mut().zip(part).for_each(|(sum, value)| *sum += value * share);
            }
        }
    }
}
