//! The rules of attention and rotary positions.

use super::{Checked, MAX_EXACT, stretch, within_limit};
use crate::{Scoring, Shape, StateDecl};

pub fn rope(scale: f32, x: Shape, positions: Shape, frequencies: Shape) -> Checked<Shape> {
    require!(
        matches!(
            (&*x, &*positions, &*frequencies),
            ([.., seq, _, dim], [count], [pairs]) if seq == count && dim % 2 == 0 && 2 * pairs <= *dim
        ),
        "it needs [.., seq, heads, dim] with an even dim, positions [seq], and at most dim / 2 frequencies"
    );
    require!(scale.is_finite(), "the scale cannot be {scale}");
    Ok(x)
}

pub fn attention(scoring: Scoring, [q, k, v]: [Shape; 3], bias: Option<Shape>) -> Checked<Shape> {
    let (&[batch, seq, heads, dim], &[_, keys, kv_heads, value_dim]) = (&*q, &*v) else {
        return Err("each must be [batch, seq, heads, dim]".into());
    };
    require!(
        *k == [batch, keys, kv_heads, dim] && v[0] == batch,
        "keys must have the queries' batch and dim, and the values' batch, length and heads"
    );
    check(scoring, heads, kv_heads)?;
    require!(keys.max(seq) <= MAX_EXACT, "a sequence must be at most {MAX_EXACT} long");
    within_limit("a mask", &[batch, seq, keys])?;
    bias.map(|bias| stretch(bias, [batch, heads, seq, keys].into())).transpose()?;
    Ok(q.with(3, value_dim))
}

pub fn attend(
    cache: Option<&StateDecl>,
    scoring: Scoring,
    [q, k, v]: [Shape; 3],
    positions: Shape,
) -> Checked<Shape> {
    let Some(&StateDecl::KvCache { heads, head_dim, .. }) = cache else {
        return Err("the state is no KV cache of this model".into());
    };
    let new = Shape::from([positions.elements(), heads, head_dim]);
    require!(k == new && v == new, "keys and values must be {new:?}");
    require!(
        q.len() == 3 && q.with(1, heads) == new,
        "queries must be like keys but for their heads"
    );
    require!(scoring.is_causal, "attention over a cache must be causal");
    check(scoring, q[1], heads).map(|()| q)
}

fn check(scoring: Scoring, heads: usize, kv_heads: usize) -> Checked<()> {
    require!(
        heads.is_multiple_of(kv_heads),
        "{heads} query heads cannot share {kv_heads} KV heads evenly"
    );
    require!(scoring.window != Some(0), "a window must be at least 1");
    let scale = scoring.scale(1);
    require!(scale > 0.0 && scale.is_finite(), "the scale must be above 0, not {scale}");
    Ok(())
}
