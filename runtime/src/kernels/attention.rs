//! Attention over a [`TiledCache`], in f32, with a running softmax.
//!
//! The queries that share a KV head go through it together, so it is read once for the group. With a
//! lasting cache, the kernel reads how far it is filled from the positions, so one graph serves them all.

use super::{
    TILE, TiledCache,
    attention_tile::{Product, RunningSoftmax},
    jobs::Jobs,
    kv_cache::{KEYS, MAX_VALUE_DIM},
    level::{Call, Vectorised},
    load, store, with_tile_height,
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
pub struct Attention {
    cache: TiledCache,
    scoring: Scoring,
    scale: f32,
    /// Query heads for each KV head.
    group: usize,
    tokens: usize,
    /// How many keys there are, unless the positions say.
    keys: Option<usize>,
    bias: Option<Bias>,
    /// With too few queries to occupy the threads, the keys are shared out in this many parts.
    parts: usize,
    jobs: Option<Jobs>,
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

/// The row of a mask that was looked at last. Many queries share one.
#[derive(Default)]
struct MaskRow<'a> {
    row: &'a [u32],
    /// Nothing from here on is visible.
    end: usize,
    has_gaps: bool,
}

impl<'a> MaskRow<'a> {
    /// Padding at the end costs nothing, and a row with no other gap need not be read again.
    #[inline(always)]
    fn apply_to(&mut self, query: &mut Query<'a>) {
        if !std::ptr::eq(self.row, query.bias) {
            let end = query
                .bias
                .iter()
                .rposition(|&is_visible| is_visible != 0)
                .map_or(0, |last| last + 1);
            let has_gaps = query.bias[..end]
                .iter()
                .fold(false, |has_gaps, &is_visible| has_gaps | (is_visible == 0));
            *self = Self {
                row: query.bias,
                end: if end == query.bias.len() { usize::MAX } else { end },
                has_gaps,
            };
        }
        query.end_key = query.end_key.min(self.end);
        query.bias = if self.has_gaps { query.bias } else { &[] };
    }
}

impl Attention {
    pub fn new(
        cache: TiledCache,
        scoring: Scoring,
        [tokens, heads]: [usize; 2],
        keys: Option<usize>,
        bias: Option<Bias>,
    ) -> Self {
        Self {
            cache,
            scoring,
            scale: scoring.scale(cache.key_dim),
            group: heads / cache.heads,
            tokens,
            keys,
            bias,
            parts: 1,
            jobs: None,
        }
    }

    pub fn shared_among(self, threads: usize) -> Self {
        let jobs = self.tiles() * self.cache.heads * self.cache.batch;
        let is_even = jobs.is_multiple_of(threads) || jobs >= 4 * threads;
        Self {
            parts: if is_even { 1 } else { threads },
            jobs: Jobs::new(jobs, threads).filter(|_| jobs > 32 * threads),
            ..self
        }
    }

    /// If the result is in parts: their extent, and what joins them.
    pub fn partial(&self) -> Option<(Extent, MergeAttention)> {
        let (queries, dim, parts) = (
            self.cache.batch * self.tokens * self.cache.heads * self.group,
            self.cache.value_dim,
            self.parts,
        );
        (parts > 1)
            .then_some(([dim + STATISTICS, parts, queries, 1], MergeAttention { dim, parts }))
    }

    fn tiles(&self) -> usize {
        (self.tokens * self.group).div_ceil(TILE)
    }

    /// Fills in a KV head's queries from the `first` on.
    #[inline(always)]
    fn find_queries<'a>(
        &self,
        operands: Operands<'a>,
        kv_head: usize,
        first: usize,
        queries: &mut [Query<'a>],
        mask: &mut MaskRow<'a>,
    ) {
        let Self { cache, scoring, group, tokens, .. } = *self;
        let (item, first_head, heads) =
            (kv_head / cache.heads, kv_head % cache.heads * group, cache.heads * group);
        let keys = self.keys.unwrap_or_else(|| operands.input::<u32>(2)[0] as usize + tokens);
        let window = scoring.window.unwrap_or(usize::MAX).min(i32::MAX as usize) as isize;
        let ahead = if scoring.is_causal { 1 } else { window };
        let (mut token, mut member) = (first / group, first % group);
        for query in queries {
            let (head, position) = (first_head + member, keys as isize - (tokens - token) as isize);
            let within = |key: isize| key.clamp(0, keys as isize) as usize;
            *query = Query {
                index: (item * tokens + token) * heads + head,
                position,
                first_key: within(position + 1 - window),
                end_key: within(position + ahead),
                slope: if scoring.has_alibi { scoring.slope(head, heads) } else { 0.0 },
                bias: &[],
            };
            if let Some(Bias { extent: [width, rows, planes, items], is_mask }) = self.bias {
                let row = (item.min(items - 1) * planes + head.min(planes - 1)) * rows
                    + token.min(rows - 1);
                query.bias = &operands.input(2)[row * width..][..width];
                if is_mask {
                    mask.apply_to(query);
                }
            }
            (token, member) =
                if member + 1 == group { (token + 1, 0) } else { (token, member + 1) };
        }
    }

    /// Adjusts a block's dot products. Returns the factor that is still to be applied to them.
    #[inline(always)]
    fn score(&self, query: &Query, block: Range<usize>, scores: &mut [f32; KEYS]) -> f32 {
        let mut scale = self.scale;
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
        let within = |key: usize| KEYS.min(key.saturating_sub(block.start)) as u32;
        let (first, end) = (within(query.first_key), within(query.end_key));
        if first > 0 || end < KEYS as u32 {
            for (key, score) in (0..).zip(scores) {
                *score = if (key < first) | (key >= end) { f32::NEG_INFINITY } else { *score };
            }
        }
        scale
    }

    /// Attends with `R` of a KV head's queries, over one part of its keys.
    /// The inner products are `V` vectors wide.
    #[inline(always)]
    fn attend<I: Isa, const R: usize, const V: usize>(
        &self,
        isa: I,
        operands: Operands,
        [head, part]: [usize; 2],
        queries: &[Query],
        Scratch { weights, mixed }: &mut Scratch,
    ) {
        let Self { cache, parts, .. } = *self;
        let (stored, all_queries) = (operands.input::<f32>(0), operands.input::<f32>(1));
        let (floats, key_dim, stride) = (isa.f32(), cache.key_dim, cache.padded_dim);

        let (queries, mut vectors, mut is_first) = (&queries[..R], [all_queries; R], true);
        let (mut first_key, mut end_key) = (usize::MAX, 0);
        for r in 0..R {
            vectors[r] = &all_queries[queries[r].index * key_dim..][..key_dim];
            (first_key, end_key) =
                (first_key.min(queries[r].first_key), end_key.max(queries[r].end_key));
            // This query's result, and the query that takes its place in the next tile.
            let next = queries[r].index + TILE.div_ceil(self.group) * cache.heads * self.group;
            for line in (0..key_dim.min(stride)).step_by(16) {
                floats.prefetch(all_queries.as_ptr().wrapping_add(next * key_dim + line));
                floats
                    .prefetch(operands.output().address(queries[r].index * cache.value_dim + line));
            }
        }

        let mut softmaxes = [RunningSoftmax::new(isa); R];
        // Parts take blocks in turn, so each thread keeps its own as the context grows.
        let first_block = first_key / KEYS / parts * parts + part;
        for start in (first_block * KEYS..end_key).step_by(parts * KEYS) {
            let used = KEYS.min(end_key - start);
            let block = &stored[cache.keys_at(head, start)..][..key_dim * KEYS];
            for column in (0..used).step_by(V * floats.len()) {
                let product = Product {
                    left: vectors,
                    right: &block[column..],
                    stride: KEYS,
                    ahead: parts * cache.block_stride,
                };
                product.write::<I, V, KEYS>(isa, None, weights, column);
            }

            let (mut fades, mut left) = ([0.0; R], [all_queries; R]);
            for r in 0..R {
                let scale = self.score(&queries[r], start..start + used, &mut weights[r]);
                fades[r] = softmaxes[r].absorb(isa, &mut weights[r], scale);
            }
            for r in 0..R {
                left[r] = &weights[r][..used];
            }

            let (rows, mut column) = (&stored[cache.values_at(head, start)..], 0);
            while column < stride {
                let (product, fades) = (
                    Product {
                        left,
                        right: &rows[column..],
                        stride,
                        ahead: parts * cache.block_stride,
                    },
                    (!is_first).then_some(fades),
                );
                column += match (stride - column) / floats.len() {
                    1 => product.write::<I, 1, MAX_VALUE_DIM>(isa, fades, mixed, column),
                    2 | 3 => product.write::<I, 2, MAX_VALUE_DIM>(isa, fades, mixed, column),
                    _ => product.write::<I, V, MAX_VALUE_DIM>(isa, fades, mixed, column),
                };
            }
            is_first = false;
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
            for (result, values) in
                result.chunks_mut(floats.len()).zip(mixed[r].chunks_exact(floats.len()))
            {
                let values = if is_first { floats.zero() } else { load(floats, values) };
                store(floats, floats.mul(values, floats.splat(factor)), result);
            }
            if let [largest, sum] = statistics {
                (*largest, *sum) = (softmaxes[r].largest, total);
            }
        }
    }
}

#[repr(align(64))]
struct Scratch {
    weights: [[f32; KEYS]; TILE],
    mixed: [[f32; MAX_VALUE_DIM]; TILE],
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
        let (tiles, planes) = (self.tiles(), self.cache.batch * self.cache.heads);
        let mut scratch =
            Scratch { weights: [[0.0; KEYS]; TILE], mixed: [[0.0; MAX_VALUE_DIM]; TILE] };
        let (mut queries, mut mask) = ([Query::default(); TILE], MaskRow::default());
        let mut shared = self.jobs.as_ref().map(|jobs| jobs.take(worker));
        let mut own = (worker.index()..planes * tiles * self.parts).step_by(worker.count());
        while let Some(job) = shared.as_mut().map_or_else(|| own.next(), Iterator::next) {
            let (tile, part) = (job / self.parts, job % self.parts);
            let (head, first) = (tile / tiles, tile % tiles * TILE);
            let count = TILE.min(self.tokens * self.group - first);
            self.find_queries(operands, head, first, &mut queries[..count], &mut mask);
            with_tile_height!(R = count => {
                // AVX2 has half as many registers as the others.
                match isa.f32().len() {
                    8 => self.attend::<I, R, 2>(isa, operands, [head, part], &queries, &mut scratch),
                    _ => self.attend::<I, R, 4>(isa, operands, [head, part], &queries, &mut scratch),
                }
            });
        }
    }
}

/// Joins the parts of an [`Attention`]. Source: the parts.
pub struct MergeAttention {
    dim: usize,
    parts: usize,
}

impl Kernel for MergeAttention {
    fn run(&self, operands: Operands, worker: Worker) {
        let (dim, partials) = (self.dim, operands.input::<f32>(0));
        let width = self.parts * (dim + STATISTICS);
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
