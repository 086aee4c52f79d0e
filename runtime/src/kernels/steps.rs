//! Applies a chain's element-wise steps to a few vectors at a time, in registers.

use super::{Activation, Level, TILE, level::Vectorised, load, store};
use crate::{
    Binary,
    ggml::{MAX_SOURCES, Operands, Shared},
};
use rten_simd::{
    Isa,
    ops::{BitOps, FloatOps, NumOps},
};
use std::ops::Range;

#[derive(Clone, Copy)]
pub enum Step {
    Apply(Activation),
    Combine { function: Binary, source: usize, spread: Spread },
}

/// An operand as a matrix, beside that of the result.
#[derive(Clone, Copy)]
pub struct Spread {
    /// Whether it has the result's columns, and not just one.
    pub is_wide: bool,
    /// Each of its rows serves this many of the result's, and after the last it starts again.
    pub repeats: usize,
    pub rows: usize,
}

impl Spread {
    #[inline(always)]
    fn row_for(self, row: usize) -> usize {
        // The common cases need no division.
        match self {
            Self { rows: 1, .. } => 0,
            Self { repeats: 1, rows, .. } if row < rows => row,
            Self { repeats, rows, .. } => row / repeats % rows,
        }
    }
}

/// A chain's steps, with their operands.
pub struct Finish<'a> {
    level: Level,
    steps: &'a [Step],
    sources: [&'a [f32]; MAX_SOURCES],
    pub width: usize,
    pub output: Shared<'a, f32>,
}

/// Values to start from, laid out as the result is.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub values: &'a [f32],
    /// What to take from each, and what to multiply it by then.
    pub normalisation: Option<(f32, f32)>,
}

impl<'a> Finish<'a> {
    pub fn new(level: Level, steps: &'a [Step], width: usize, operands: Operands<'a>) -> Self {
        let mut sources = [&[][..]; MAX_SOURCES];
        for step in steps {
            if let Step::Combine { source, .. } = *step {
                sources[source] = operands.input(source);
            }
        }
        Self { level, steps, sources, width, output: operands.output() }
    }

    /// Applies the steps to a part of the result.
    ///
    /// # Safety
    /// Nothing else may use that part.
    #[inline(always)]
    pub unsafe fn apply(&self, rows: Range<usize>, columns: Range<usize>) {
        if !self.steps.is_empty() {
            self.level.run(self, Area { rows, columns, start: None });
        }
    }

    /// Fills a part of the result, from other values.
    ///
    /// # Safety
    /// Nothing else may use that part.
    #[inline(always)]
    pub unsafe fn fill(&self, rows: Range<usize>, columns: Range<usize>, start: Start) {
        self.level.run(self, Area { rows, columns, start: Some(start) });
    }

    /// Works out up to `V` vectors, which is all of `results`.
    #[inline(always)]
    fn vectors<I: Isa, const V: usize>(
        &self,
        isa: I,
        [row, column]: [usize; 2],
        start: Option<Start>,
        results: &mut [f32],
    ) {
        let (f, len) = (isa.f32(), results.len());
        let mut values = load_all::<I, V>(
            isa,
            match start {
                Some(start) => &start.values[row * self.width + column..][..len],
                None => results,
            },
        );
        if let Some(Start { normalisation: Some((mean, scale)), .. }) = start {
            for value in &mut values {
                *value = f.mul(f.sub(*value, f.splat(mean)), f.splat(scale));
            }
        }
        for step in self.steps {
            let (function, operand, spread) = match *step {
                Step::Combine { function, source, spread } => {
                    (function, self.sources[source], spread)
                }
                Step::Apply(function) => {
                    function.apply(isa, &mut values);
                    continue;
                }
            };
            let others = if spread.is_wide {
                let others = &operand[spread.row_for(row) * self.width + column..][..len];
                // A product comes to the next tile's rows soon, and no hardware foresees that.
                for line in (0..V * f.len()).step_by(16).filter(|_| spread.rows > TILE) {
                    f.prefetch(others.as_ptr().wrapping_add(TILE * self.width + line));
                }
                load_all::<I, V>(isa, others)
            } else {
                [f.splat(operand[spread.row_for(row)]); V]
            };
            macro_rules! combine {
                ($method:ident) => {
                    for v in 0..V {
                        values[v] = f.$method(values[v], others[v]);
                    }
                };
            }
            match function {
                Binary::Add => combine!(add),
                Binary::Sub => combine!(sub),
                Binary::Mul => combine!(mul),
                Binary::Div => combine!(div),
            }
        }
        for v in 0..V {
            store(f, values[v], &mut results[v * f.len()..]);
        }
    }
}

#[inline(always)]
fn load_all<I: Isa, const V: usize>(isa: I, values: &[f32]) -> [I::F32; V] {
    let (f, mut vectors) = (isa.f32(), [isa.f32().zero(); V]);
    for v in 0..V {
        vectors[v] = load(f, &values[v * f.len()..]);
    }
    vectors
}

struct Area<'a> {
    rows: Range<usize>,
    columns: Range<usize>,
    start: Option<Start<'a>>,
}

impl Vectorised<Area<'_>> for Finish<'_> {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, Area { rows, columns, start }: Area) {
        let lanes = isa.f32().len();
        for row in rows {
            // SAFETY: the promise of whoever called `apply` or `fill`.
            let mut rest =
                unsafe { self.output.part(row * self.width + columns.start, columns.len()) };
            while rest.len() >= 4 * lanes {
                let (column, (four, after)) =
                    (columns.end - rest.len(), rest.split_at_mut(4 * lanes));
                self.vectors::<I, 4>(isa, [row, column], start, four);
                rest = after;
            }
            for (column, one) in
                (columns.end - rest.len()..).step_by(lanes).zip(rest.chunks_mut(lanes))
            {
                self.vectors::<I, 1>(isa, [row, column], start, one);
            }
        }
    }
}
