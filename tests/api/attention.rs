//! Attention over a KV cache, against the definition in f64.

use crate::support::*;
use ggshape::prelude::*;

dims!(Seq, Context, Heads, KvHeads, HeadDim);

#[module]
struct Cached {
    cache: KvCache<Context, KvHeads, HeadDim>,
}

fn reference([q, k, v]: &[Vec<f32>; 3], heads: usize, kv_heads: usize, dim: usize) -> Vec<f64> {
    let mut result = Vec::new();
    for (index, query) in q.chunks(dim).enumerate() {
        let (position, kv_head) = (index / heads, index % heads / (heads / kv_heads));
        let at = |past: usize, d: usize| (past * kv_heads + kv_head) * dim + d;
        let score = |past| (0..dim).map(|d| f64::from(query[d] * k[at(past, d)])).sum::<f64>();
        let weights: Vec<_> =
            (0..=position).map(|p| (score(p) / (dim as f64).sqrt()).exp()).collect();
        let total: f64 = weights.iter().sum();
        result.extend((0..dim).map(|d| {
            weights.iter().enumerate().map(|(p, w)| w / total * f64::from(v[at(p, d)])).sum::<f64>()
        }));
    }
    result
}

#[test]
fn any_split_of_the_positions_matches_the_definition() {
    const PIECES: [usize; 9] = [1, 2, 61, 1, 1, 130, 7, 64, 1];
    let total: usize = PIECES.iter().sum();
    for (heads, kv_heads, dim) in [(1, 1, 2), (9, 3, 64), (2, 2, 17), (7, 1, 80), (2, 1, 264)] {
        let lens = [heads, kv_heads, kv_heads].map(|heads| heads * dim);
        let mut qkv = [0, 1, 2].map(|i| noise(i, total * lens[i]));
        qkv[0].iter_mut().for_each(|query| *query *= 8.0);
        let expected = reference(&qkv, heads, kv_heads, dim);

        for (target, threads) in targets().into_iter().flat_map(|t| [(t.clone(), 1), (t, 2)]) {
            let options = target.threads(threads).dim(Context.is(total));
            let options = options.dim(KvHeads.is(kv_heads)).dim(HeadDim.is(dim));
            let mut runner = load::<Cached>(&random_checkpoint(&[]), options).unwrap().runner();
            let mut ours = Vec::new();
            for count in PIECES {
                let part =
                    |i: usize| qkv[i][runner.position() * lens[i]..][..count * lens[i]].to_vec();
                let q: Array![Seq, Heads, HeadDim] =
                    Array::new([count, heads, dim], part(0)).unwrap();
                let [k, v] = [1, 2].map(|i| Array::new([count, kv_heads, dim], part(i)).unwrap());
                let attend =
                    |m: &Cached, (q, k, v)| m.cache.attend::<Seq, Heads>(q, k, v, Attend::causal());
                ours.extend(&*runner.call(attend, (&q, &k, &v)).unwrap());
            }
            assert_close(&ours, &expected, 2e-5);
        }
    }
}
