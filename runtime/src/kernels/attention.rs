//! Causal attention over a [`TiledCache`], in f32, with a running softmax.
//!
//! The queries that share a KV head go through it together, so it is read once for the group. The
//! kernel reads how far the cache is filled from the positions, so one graph serves every position.
#![allow(clippy::needless_range_loop, reason = "indexed tiles unroll into registers")]

use super::{
    TiledCache,
    kv_cache::{KEYS, MAX_HEAD_DIM},
    level::Vectorised,
    with_tile_height,
};
use crate::ggml::{Extent, Kernel, Operands, Worker};
use rten_simd::{
    Isa, Simd, SimdUnaryOp,
    ops::{BitOps, NumOps},
};
use rten_vecmath::Exp;

/// Queries in a tile.
const QUERIES: usize = 6;
/// A partial result ends with its largest score and its sum of weights.
const STATISTICS: usize = 2;

/// Sources: the cache's keys and values, the positions, and the queries.
#[derive(Clone, Copy)]
pub struct Attention {
    cache: TiledCache,
    /// Query heads for each KV head.
    group: usize,
    tokens: usize,
    /// With too few queries to occupy the threads, the keys are shared out in this many parts.
    parts: usize,
}

impl Attention {
    pub fn new(cache: TiledCache, heads: usize, tokens: usize, threads: usize) -> Self {
        let whole = Self { cache, group: heads / cache.heads, tokens, parts: 1 };
        let jobs = whole.tiles() * cache.heads;
        let is_even = jobs.is_multiple_of(threads) || jobs >= 4 * threads;
        Self { parts: if is_even { 1 } else { threads }, ..whole }
    }

    pub fn parts(self) -> usize {
        self.parts
    }

    /// The extent of the result, if it is in parts that need [`MergeAttention`].
    pub fn partial_extent(self) -> Option<Extent> {
        let queries = self.tokens * self.cache.heads * self.group;
        (self.parts > 1).then_some([self.cache.head_dim + STATISTICS, self.parts, queries, 1])
    }

    fn tiles(self) -> usize {
        (self.tokens * self.group).div_ceil(QUERIES)
    }

    /// Attends with `R` of a KV head's queries, from the `first`, over one part of its keys.
    /// The inner products are `V` vectors wide.
    #[inline(always)]
    fn attend<I: Isa, const R: usize, const V: usize>(
        self,
        isa: I,
        operands: Operands,
        head: usize,
        first: usize,
        part: usize,
    ) {
        let Self { cache, group, parts, .. } = self;
        let (keys, values) = (operands.input::<f32>(0), operands.input::<f32>(1));
        let (positions, all_queries) = (operands.input::<u32>(2), operands.input::<f32>(3));
        let (floats, dim) = (isa.f32(), cache.head_dim);
        let scale = (dim as f32).sqrt().recip();

        let (mut indices, mut ends, mut queries) = ([0; R], [0; R], [all_queries; R]);
        for r in 0..R {
            let (token, member) = ((first + r) / group, (first + r) % group);
            indices[r] = (token * cache.heads + head) * group + member;
            ends[r] = positions[token] as usize + 1;
            queries[r] = &all_queries[indices[r] * dim..][..dim];
        }

        let mut softmaxes = [RunningSoftmax::new(isa); R];
        let mut mixed = [[0.0; MAX_HEAD_DIM]; R];
        let mut weights = [[0.0; KEYS]; R];
        // Parts take blocks in turn, so each thread keeps its own as the context grows.
        for start in (part * KEYS..ends[R - 1]).step_by(parts * KEYS) {
            let used = KEYS.min(ends[R - 1] - start);
            let block = &keys[cache.keys_at(head, start)..][..dim * KEYS];
            for column in (0..used).step_by(V * floats.len()) {
                let product = Product { left: queries, right: &block[column..], stride: KEYS };
                product.write::<I, V, KEYS>(isa, None, &mut weights, column);
            }

            let (mut fades, mut left) = ([0.0; R], [all_queries; R]);
            for r in 0..R {
                weights[r][KEYS.min(ends[r].saturating_sub(start))..].fill(f32::NEG_INFINITY);
                fades[r] = softmaxes[r].absorb(isa, &mut weights[r], scale);
            }
            for r in 0..R {
                left[r] = &weights[r][..used];
            }

            let (rows, stride) = (&values[cache.values_at(head, start)..], cache.padded_dim);
            let mut column = 0;
            while column < stride {
                let product = Product { left, right: &rows[column..], stride };
                column += match stride - column >= V * floats.len() {
                    true => {
                        product.write::<I, V, MAX_HEAD_DIM>(isa, Some(fades), &mut mixed, column)
                    }
                    false => {
                        product.write::<I, 1, MAX_HEAD_DIM>(isa, Some(fades), &mut mixed, column)
                    }
                };
            }
        }

        let width = if parts == 1 { dim } else { dim + STATISTICS };
        for r in 0..R {
            // SAFETY: this part of this query's result belongs to this job alone.
            let result = unsafe {
                operands.output::<f32>().part((indices[r] * parts + part) * width, width)
            };
            let total = floats.sum(softmaxes[r].totals);
            let factor = if parts == 1 { total.recip() } else { 1.0 };
            let (result, statistics) = result.split_at_mut(dim);
            for (result, value) in result.iter_mut().zip(&mixed[r]) {
                *result = value * factor;
            }
            if let [largest, sum] = statistics {
                (*largest, *sum) = (softmaxes[r].largest, total);
            }
        }
    }
}

impl Kernel for Attention {
    fn run(&self, operands: Operands, worker: Worker) {
        self.cache.level.run(self, operands, worker);
    }
}

impl Vectorised for Attention {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, operands: Operands, worker: Worker) {
        let tiles = self.tiles();
        for job in worker.turns(self.cache.heads * tiles * self.parts) {
            let (tile, part) = (job / self.parts, job % self.parts);
            let (head, first) = (tile / tiles, tile % tiles * QUERIES);
            with_tile_height!(R = self.tokens * self.group - first => {
                // AVX2 has half as many registers as the others.
                match isa.f32().len() {
                    8 => self.attend::<I, R, 2>(isa, operands, head, first, part),
                    _ => self.attend::<I, R, 4>(isa, operands, head, first, part),
                }
            });
        }
    }
}

/// `R` rows times a matrix that has a row, `stride` apart, for each of their elements.
struct Product<'a, const R: usize> {
    left: [&'a [f32]; R],
    right: &'a [f32],
    stride: usize,
}

impl<const R: usize> Product<'_, R> {
    /// Puts the product's first `V` vectors of columns into `result` at `column`, on top of what is
    /// there times `keep`. Returns how many columns that is.
    #[inline(always)]
    fn write<I: Isa, const V: usize, const N: usize>(
        self,
        isa: I,
        keep: Option<[f32; R]>,
        result: &mut [[f32; N]; R],
        column: usize,
    ) -> usize {
        let Self { left, right, stride } = self;
        let floats = isa.f32();
        let (lanes, depth) = (floats.len(), left[0].len());
        assert!(
            left.iter().all(|row| row.len() == depth)
                && (depth - 1) * stride + V * lanes <= right.len()
        );

        let mut sums = [[floats.zero(); V]; R];
        if let Some(keep) = keep {
            for r in 0..R {
                for v in 0..V {
                    sums[r][v] = floats
                        .mul(floats.load(&result[r][column + v * lanes..]), floats.splat(keep[r]));
                }
            }
        }
        for step in 0..depth {
            // SAFETY: the assertion covers every step.
            unsafe {
                let mut row = [floats.zero(); V];
                for v in 0..V {
                    row[v] = floats.load_ptr(right.as_ptr().add(step * stride + v * lanes));
                }
                for r in 0..R {
                    let factor = floats.splat(*left[r].get_unchecked(step));
                    for v in 0..V {
                        sums[r][v] = floats.mul_add(factor, row[v], sums[r][v]);
                    }
                }
            }
        }
        for r in 0..R {
            for v in 0..V {
                floats.store(sums[r][v], &mut result[r][column + v * lanes..]);
            }
        }
        V * lanes
    }
}

#[derive(Clone, Copy)]
struct RunningSoftmax<I: Isa> {
    largest: f32,
    totals: I::F32,
}

impl<I: Isa> RunningSoftmax<I> {
    #[inline(always)]
    fn new(isa: I) -> Self {
        // Finite, so that a block with no visible key gives zeros and not NaN.
        Self { largest: f32::MIN, totals: isa.f32().zero() }
    }

    /// Turns a block's scores into weights. Returns the factor by which earlier weights fade.
    #[inline(always)]
    fn absorb(&mut self, isa: I, scores: &mut [f32; KEYS], scale: f32) -> f32 {
        let floats = isa.f32();
        let (scale, mut peaks) = (floats.splat(scale), floats.splat(self.largest));
        for scores in scores.chunks_exact(floats.len()) {
            peaks = floats.max(floats.mul(floats.load(scores), scale), peaks);
        }
        let (mut largest, mut fade) = (self.largest, 1.0);
        for peak in peaks.to_array() {
            largest = largest.max(peak);
        }
        if largest > self.largest {
            let fades = Exp::apply(isa, floats.splat(self.largest - largest));
            (self.largest, self.totals, fade) =
                (largest, floats.mul(self.totals, fades), fades.to_array()[0]);
        }
        for scores in scores.chunks_exact_mut(floats.len()) {
            let weights =
                Exp::apply(isa, floats.mul_add(floats.load(scores), scale, floats.splat(-largest)));
            self.totals = floats.add(self.totals, weights);
            floats.store(weights, scores);
        }
        fade
    }
}

/// Joins the parts of an [`Attention`]. Source: the parts.
pub struct MergeAttention {
    pub head_dim: usize,
    pub parts: usize,
}

impl Kernel for MergeAttention {
    fn run(&self, operands: Operands, worker: Worker) {
        let (dim, partials) = (self.head_dim, operands.input::<f32>(0));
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
                let share = fade(part) / total;
                result.iter_mut().zip(part).for_each(|(sum, value)| *sum += value * share);
            }
        }
    }
}
