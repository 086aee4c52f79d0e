//! Prints arrays as NumPy does.

use crate::{Array, Element, Shape};
use std::fmt;

/// Arrays with more values than this show only the ends of each axis.
const MOST_VALUES: usize = 1000;
const AT_EACH_END: usize = 3;

enum Piece {
    /// The value at this place.
    Value(usize),
    Text(String),
}

/// Floats have four decimals, or the precision that is asked for: `{:.2}`.
impl<S: Shape, E: Element> fmt::Display for Array<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pieces = Vec::new();
        lay_out(self.sizes.as_ref(), 0, self.len() > MOST_VALUES, 1, &mut pieces);
        let value = |at: usize| -> f64 { self[at].into() };
        let shown = || {
            pieces.iter().filter_map(|piece| {
                if let Piece::Value(at) = piece { Some(value(*at)) } else { None }
            })
        };

        let decimals = if E::bound().is_some() { 0 } else { f.precision().unwrap_or(4) };
        let largest = shown().map(f64::abs).filter(|size| size.is_finite()).fold(0.0, f64::max);
        let is_extreme =
            E::bound().is_none() && (largest >= 1e8 || largest > 0.0 && largest < 1e-4);
        let text = |value: f64| {
            if is_extreme { format!("{value:.decimals$e}") } else { format!("{value:.decimals$}") }
        };
        let width = shown().map(|value| text(value).len()).max().unwrap_or(0);
        pieces.iter().try_for_each(|piece| match piece {
            Piece::Value(at) => write!(f, "{:>width$}", text(value(*at))),
            Piece::Text(punctuation) => f.write_str(punctuation),
        })
    }
}

fn lay_out(sizes: &[usize], start: usize, is_cut: bool, depth: usize, pieces: &mut Vec<Piece>) {
    let Some((&len, inner)) = sizes.split_first() else { return pieces.push(Piece::Value(start)) };
    if sizes.contains(&0) {
        return pieces.push(Piece::Text("[]".into()));
    }
    let gap = "\n".repeat(inner.len()) + &" ".repeat(if inner.is_empty() { 1 } else { depth });
    let skipped =
        if is_cut && len > 2 * AT_EACH_END { AT_EACH_END..len - AT_EACH_END } else { len..len };
    for step in (0..skipped.start).chain(skipped.end..len) {
        pieces.push(Piece::Text(match step {
            0 => "[".into(),
            _ if step == skipped.end => format!("{gap}...{gap}"),
            _ => gap.clone(),
        }));
        lay_out(inner, start + step * inner.iter().product::<usize>(), is_cut, depth + 1, pieces);
    }
    pieces.push(Piece::Text("]".into()));
}
