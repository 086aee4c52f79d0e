//! Runs an image-to-image model on overlapping tiles, so that its memory does not grow with the image.

use crate::{Error, Result};
use ggshape::{Array, Shape};
use std::ops::Range;

/// How to cut an image into tiles and join their results. Lengths are in the input's pixels.
///
/// The output may be larger or smaller than the input, and have other channels.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Tiling {
    side: usize,
    margin: usize,
    blend: usize,
    grid: usize,
}

impl Tiling {
    /// Square tiles of at most this side. By default a sixteenth of it is margin and an eighth is
    /// blended.
    pub fn new(side: usize) -> Self {
        Self { side, margin: side / 16, blend: side / 8, grid: 1 }
    }

    /// Discards this much where a tile was cut, since the model saw padding there. With a margin
    /// that covers their reach, convolutions give what they give for the whole image.
    pub fn margin(self, margin: usize) -> Self {
        Self { margin, ..self }
    }

    /// Fades from one tile to the next over at least this much.
    pub fn blend(self, blend: usize) -> Self {
        Self { blend, ..self }
    }

    /// Cuts only at multiples of this. Make it the product of the model's strides.
    pub fn grid(self, grid: usize) -> Self {
        Self { grid: grid.max(1), ..self }
    }

    /// The height and width of the largest tile of an image with these.
    pub fn largest(&self, sides: [usize; 2]) -> [usize; 2] {
        sides.map(|side| side.min(self.side / self.grid * self.grid))
    }

    /// Gives `model` each tile of `[batch, channels, height, width]` images, and joins the results.
    /// It tells `progress` how many tiles are done, and out of how many.
    pub fn run<In, Out, E: Into<Error>>(
        &self,
        input: &Array<In>,
        mut model: impl FnMut(&Array<In>) -> Result<Array<Out>, E>,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Array<Out>>
    where
        In: Shape<Sizes = [usize; 4]>,
        Out: Shape<Sizes = [usize; 4]>,
    {
        let [batch, channels, height, width] = input.sizes();
        let (rows, columns) = (self.cut(height)?, self.cut(width)?);
        let total = rows.len() * columns.len();
        let mut compute = |index: usize| {
            progress(index as u64, total as u64);
            let (rows, columns) = (&rows[index / columns.len()], &columns[index % columns.len()]);
            let tile = Array::<In>::from_fn(
                [batch, channels, rows.len(), columns.len()],
                |[n, c, y, x]| input[[n, c, rows.start + y, columns.start + x]],
            );
            model(&tile?).map_err(Into::into)
        };

        // The first result shows the model's scale.
        let first = compute(0)?;
        let [batch, channels, height, width] = first.sizes();
        let (down, across) = (self.shares(&rows, height)?, self.shares(&columns, width)?);
        let mut output = Array::full([batch, channels, end(&down), end(&across)], 0.0)?;
        add(&mut output, first, &down[0], &across[0])?;
        for index in 1..total {
            let (row, column) = (index / across.len(), index % across.len());
            add(&mut output, compute(index)?, &down[row], &across[column])?;
        }
        progress(total as u64, total as u64);
        Ok(output)
    }

    /// Tiles spread evenly along a side. They are equally long where the grid allows, so that one
    /// graph serves them all.
    fn cut(&self, side: usize) -> Result<Vec<Range<usize>>> {
        let Self { grid, .. } = *self;
        let cells = self.side / grid;
        let margins = self.margin.div_ceil(grid).saturating_mul(2);
        let overlap = margins.saturating_add(self.blend.div_ceil(grid));
        if cells <= overlap {
            let (side, least) = (self.side, overlap.saturating_add(1).saturating_mul(grid));
            return Err(Error::Tiling(format!("a tile of {side} must be at least {least}")));
        }
        let last = side.div_ceil(grid).saturating_sub(cells);
        let steps = last.div_ceil(cells - overlap);
        let starts = (0..=steps).map(|step| step * last / steps.max(1) * grid);
        Ok(starts.map(|start| start..side.min(start + cells * grid)).collect())
    }

    /// Where the tiles of a side land in the output, given the length of the first one's result.
    fn shares(&self, tiles: &[Range<usize>], first: usize) -> Result<Vec<Share>> {
        let (Self { grid, .. }, len) = (*self, tiles[0].len());
        if tiles.len() > 1 && (first == 0 || !(first * grid).is_multiple_of(len)) {
            return Err(Error::Tiling(format!(
                "the model turns {len} pixels into {first}, so cuts on a grid of {grid} fall between its pixels"
            )));
        }
        let scaled = |pixels: usize| (pixels * first).div_ceil(len.max(1));
        let (margin, side) =
            (scaled(self.margin.next_multiple_of(grid)), tiles[tiles.len() - 1].end);
        let share = |tile: &Range<usize>| {
            let span = scaled(tile.start)..scaled(tile.end);
            // A pixel counts by its distance from the nearer margin. The image's own edges have none.
            let weights = span.clone().map(|at| {
                let before = if tile.start > 0 { at - span.start } else { first + margin };
                let after = if tile.end < side { span.end - 1 - at } else { first + margin };
                (before.min(after) + 1).saturating_sub(margin) as f32
            });
            Share { start: span.start, weights: weights.collect() }
        };
        let mut shares: Vec<Share> = tiles.iter().map(share).collect();
        let mut totals = vec![0.0; end(&shares)];
        for Share { start, weights } in &shares {
            totals[*start..].iter_mut().zip(weights).for_each(|(total, weight)| *total += weight);
        }
        for Share { start, weights } in &mut shares {
            weights.iter_mut().zip(&totals[*start..]).for_each(|(weight, total)| *weight /= total);
        }
        Ok(shares)
    }
}

/// What a tile gives each pixel along one side of the output, from `start` on.
struct Share {
    start: usize,
    weights: Vec<f32>,
}

fn end(shares: &[Share]) -> usize {
    shares.last().map_or(0, |share| share.start + share.weights.len())
}

fn add<S: Shape<Sizes = [usize; 4]>>(
    output: &mut Array<S>,
    tile: Array<S>,
    down: &Share,
    across: &Share,
) -> Result<()> {
    let [batch, channels, height, width] = output.sizes();
    let (found, expected) =
        (tile.sizes(), [batch, channels, down.weights.len(), across.weights.len()]);
    if found != expected {
        return Err(Error::Tiling(format!(
            "the model gave {found:?} for a tile, not {expected:?}"
        )));
    }
    let output = output.as_mut_slice();
    for (index, row) in tile.rows().enumerate() {
        let (plane, y) = (index / found[2], index % found[2]);
        let sums = &mut output[(plane * height + down.start + y) * width + across.start..];
        for ((sum, value), weight) in sums.iter_mut().zip(row).zip(&across.weights) {
            *sum += value * weight * down.weights[y];
        }
    }
    Ok(())
}
