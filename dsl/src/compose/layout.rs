//! Padding, joining and scattering.

use crate::trace::Trace;
use ggshape_runtime::{Comparison, NodeId, Op, Result};

/// What padding holds. The examples pad `a b c` by two at each end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fill {
    /// `0 0 a b c 0 0`
    Zeros,
    /// `v v a b c v v`
    Value(f32),
    /// `c b a b c b a`. The padding must be shorter than the axis.
    Reflect,
    /// `a a a b c c c`
    Replicate,
    /// `b c a b c a b`
    Circular,
}

impl Trace {
    /// The steps of an axis that `source` gives for each of `0..len`.
    pub fn rearrange_axis(
        &mut self,
        x: NodeId,
        axis: usize,
        len: usize,
        source: impl Fn(usize) -> usize,
    ) -> Result<NodeId> {
        let indices = self.indices((0..len).map(source))?;
        self.push(Op::IndexSelect { axis }, &[x, indices])
    }

    pub fn pad(
        &mut self,
        x: NodeId,
        axis: usize,
        [before, after]: [usize; 2],
        fill: Fill,
    ) -> Result<NodeId> {
        let shape = self.shape(x);
        let (len, padded) = (shape[axis], shape[axis].saturating_add(before).saturating_add(after));
        match fill {
            Fill::Zeros => self.pad(x, axis, [before, after], Fill::Value(0.0)),
            Fill::Value(value) => {
                let value = self.scalar(value)?;
                let mut border = |len| {
                    (len > 0).then(|| self.broadcast(value, &shape.with(axis, len))).transpose()
                };
                let parts: Vec<_> =
                    [border(before)?, Some(x), border(after)?].into_iter().flatten().collect();
                self.concat(&parts, axis)
            }
            Fill::Reflect if before.max(after) >= len => Err(self.refuse(
                "pad",
                format!("an axis of {len} is too short to reflect {} steps", before.max(after)),
            )),
            Fill::Reflect => self.rearrange_axis(x, axis, padded, |at| {
                len - 1 - at.abs_diff(before).abs_diff(len - 1)
            }),
            Fill::Replicate => {
                self.rearrange_axis(x, axis, padded, |at| at.saturating_sub(before).min(len - 1))
            }
            Fill::Circular => {
                self.rearrange_axis(x, axis, padded, |at| (at + len - before % len) % len)
            }
        }
    }

    /// Joins halves, so that no value is copied once for each part.
    pub fn concat(&mut self, parts: &[NodeId], axis: usize) -> Result<NodeId> {
        match parts {
            [] => Err(self.refuse("concat", "there is nothing to join".into())),
            &[only] => Ok(only),
            _ => {
                let (left, right) = parts.split_at(parts.len() / 2);
                let halves = [self.concat(left, axis)?, self.concat(right, axis)?];
                self.push(Op::Concat { axis }, &halves)
            }
        }
    }

    /// Each step of an axis `times` times in a row or, if `is_tiled`, the whole axis that often.
    pub fn repeat(
        &mut self,
        x: NodeId,
        axis: usize,
        times: usize,
        is_tiled: bool,
    ) -> Result<NodeId> {
        let (shape, [outer, len, inner]) = (self.shape(x), self.shape(x).around(axis));
        let [outer, inner] = if is_tiled { [outer, len * inner] } else { [outer * len, inner] };
        let once = self.reshape(x, &[outer, 1, inner])?;
        let repeated = self.broadcast(once, &[outer, times, inner])?;
        self.reshape(repeated, &shape.with(axis, len * times))
    }

    /// Each step looks for the last index that names it, so no two threads write to one place.
    pub fn index_copy(
        &mut self,
        x: NodeId,
        axis: usize,
        indices: NodeId,
        values: NodeId,
    ) -> Result<NodeId> {
        let (len, count) = (self.shape(x)[axis], self.shape(indices)[0]);
        if len > 1 << f32::MANTISSA_DIGITS {
            return Err(
                self.refuse("index_copy", format!("an axis of {len} passes the limit of 2^24"))
            );
        }
        let steps = self.floats((0..len).map(|step| step as f32))?;
        let column = self.reshape(steps, &[len, 1])?;
        let grid = self.broadcast(column, &[len, count])?;
        let named = self.push(Op::ToFloat, &[indices])?;
        let named = self.rearrange_axis(named, 0, count, |at| count - 1 - at)?;
        let matches = self.push(Op::Compare(Comparison::Eq), &[grid, named])?;
        let matches = self.push(Op::ToFloat, &[matches])?;

        // The candidates for a step are the new values, latest first, and then its old value.
        let candidates = self.pad(matches, 1, [0, 1], Fill::Value(1.0))?;
        let winner = self.push(Op::Argmax { axis: 1 }, &[candidates])?;
        let sources = self.concat(&[values, x], axis)?;
        let choices = self.indices((0..count).rev())?;
        let choices = self.broadcast(choices, &[len, count])?;
        let own = self.indices(count..count + len)?;
        let own = self.reshape(own, &[len, 1])?;
        let choices = self.concat(&[choices, own], 1)?;
        let chosen = self.push(Op::Gather { axis: 1 }, &[choices, winner])?;
        let chosen = self.reshape(chosen, &[len])?;
        self.push(Op::IndexSelect { axis }, &[sources, chosen])
    }
}
