//! What attention should give.

use crate::reference::{ROUNDING, Values, largest, rounded, size_of_sum};
use ggshape_runtime::Scoring;

/// A cache starts empty here, so attending over it is plain causal attention.
pub fn check(scoring: Scoring, operands: &[&Values], actual: &Values) -> Result<(), String> {
    let (q, k, v) = (operands[0], operands[1], operands[2]);
    let bias = operands.get(3).filter(|_| q.shape.len() == 4);
    let last_three = |x: &Values| *x.shape.last_chunk().unwrap();
    let ([seq, heads, dim], [keys, kv_heads, value_dim]) = (last_three(q), last_three(v));
    let scale = scoring.scale.map_or((dim as f64).sqrt().recip(), f64::from);
    let whole = 1 << heads.ilog2();
    let slopes = |count: usize| (1..=count).map(move |n| (-8.0 * n as f64 / count as f64).exp2());
    let slopes: Vec<f64> = slopes(whole).chain(slopes(2 * whole).step_by(2)).collect();

    for (index, result) in actual.data.chunks(value_dim).enumerate() {
        let (item, token, head) = (index / heads / seq, index / heads % seq, index % heads);
        let row = |key: usize| (item * keys + key) * kv_heads + head / (heads / kv_heads);
        let (mut scores, mut size, mut is_tame) = (Vec::new(), 1f64, true);
        for key in 0..keys {
            let pairs = q.data[index * dim..][..dim].iter().zip(&k.data[row(key) * dim..]);
            let mut terms: Vec<f64> = pairs.map(|(q, k)| q * k * scale).collect();
            let lead = key as f64 - (keys as f64 - seq as f64 + token as f64);
            let mut is_hidden = scoring.is_causal && lead > 0.0
                || scoring.window.is_some_and(|window| lead.abs() >= window as f64);
            match bias.map(|bias| (bias.is_index, bias.at(&[item, head, token, key]))) {
                Some((true, is_visible)) => is_hidden |= is_visible == 0.0,
                Some((false, f64::NEG_INFINITY)) => is_hidden = true,
                Some((false, term)) => terms.push(term),
                None => {}
            }
            terms.push(if scoring.has_alibi { -slopes[head] * lead.abs() } else { 0.0 });
            let score: f64 = terms.iter().sum();
            is_tame &= score.is_finite();
            size = size.max(size_of_sum(&terms) * scale.recip().max(1.0));
            scores.push(if is_hidden { f64::NEG_INFINITY } else { score });
        }
        // With scores this large, f32 cannot tell which key wins.
        if size * ROUNDING > 0.1 {
            continue;
        }

        let best = largest(&scores);
        let total: f64 = scores.iter().map(|score| (score - best).exp()).sum();
        for (column, &actual) in result.iter().enumerate() {
            let values: Vec<f64> =
                (0..keys).map(|key| v.data[row(key) * value_dim + column]).collect();
            let visible =
                scores.iter().zip(&values).filter(|(score, _)| **score != f64::NEG_INFINITY);
            let terms: Vec<f64> =
                visible.map(|(score, value)| (score - best).exp() / total * value).collect();
            let mut expected = rounded(terms.iter().sum(), size_of_sum(&terms) * size);
            // A weight that underflows to zero can meet a huge value.
            expected.slack += size_of_sum(&values) * 1e-37;
            // A NaN or an infinity may reach the result even from behind a mask, as in PyTorch.
            let is_tame = is_tame
                && values.iter().all(|value| value.is_finite())
                && size_of_sum(&values) < 1e38;
            // An infinite score gives NaN by the formula, and all of its own value in the limit.
            let is_limit = scores.iter().zip(&values).any(|pair| pair == (&f64::INFINITY, &actual));
            let is_excused = is_limit || !(is_tame || actual.is_finite());
            if !is_excused && !expected.admits(actual) {
                return Err(format!(
                    "at {:?}, {actual:e} is not {expected:?}",
                    [item, token, head, column]
                ));
            }
        }
    }
    Ok(())
}
