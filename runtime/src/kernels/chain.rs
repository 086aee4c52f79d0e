//! A run of element-wise ops, perhaps after a norm, in one pass over memory.

use super::{Activation, Level, level::Vectorised, load, store};
use crate::{
    Binary, Shape,
    ggml::{Kernel, Operands, Worker},
};
use rten_simd::{
    Isa,
    ops::{BitOps, FloatOps, NumOps},
};

/// Elements that stay in the nearest cache while each step passes over them.
const CHUNK: usize = 1024;

/// Sources: the values, and then one operand for each [`Step::Combine`].
pub struct Chain {
    pub level: Level,
    pub norm: Option<Norm>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub struct Norm {
    pub width: usize,
    pub eps: f32,
    pub centred: bool,
}

#[derive(Clone, Copy)]
pub enum Step {
    Apply(Activation),
    /// Each of the operand's values serves `run` elements in a row, and then it starts again.
    Combine {
        function: Binary,
        run: usize,
    },
}

impl Step {
    /// Nothing, if the operand is stretched between two of its own axes.
    pub fn combine(function: Binary, shape: Shape, operand: Shape) -> Option<Self> {
        let stretched = operand.iter().rev().take_while(|&&size| size == 1).count();
        let own = &operand[operand
            .iter()
            .take_while(|&&size| size == 1)
            .count()
            .min(operand.len() - stretched)..];
        let (lead, inner) = shape.split_at(shape.len() - stretched);
        let run = if operand.elements() == 1 { shape.elements() } else { inner.iter().product() };
        lead.ends_with(&own[..own.len() - stretched]).then_some(Self::Combine { function, run })
    }
}

impl Kernel for Chain {
    fn run(&self, operands: Operands, worker: Worker) {
        self.level.run(self, operands, worker);
    }
}

impl Vectorised for Chain {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, operands: Operands, worker: Worker) {
        let (f, all) = (isa.f32(), operands.input::<f32>(0));
        // A short tensor is still shared out, in whole cache lines.
        let width = self
            .norm
            .map_or(CHUNK.min(all.len().div_ceil(2).next_multiple_of(16)), |norm| norm.width);
        for row in worker.share(all.len().div_ceil(width)) {
            let values = &all[row * width..all.len().min((row + 1) * width)];
            let (mean, scale) =
                if let Some(norm) = self.norm { norm.measure(isa, values) } else { (0.0, 1.0) };
            for (values, start) in values.chunks(CHUNK).zip((row * width..).step_by(CHUNK)) {
                // SAFETY: this row is in this worker's share.
                let results = unsafe { operands.output::<f32>().part(start, values.len()) };
                for (result, value) in results.iter_mut().zip(values) {
                    *result = (value - mean) * scale;
                }
                let mut source = 0;
                for &step in &self.steps {
                    match step {
                        Step::Apply(function) => {
                            for results in results.chunks_mut(f.len()) {
                                store(f, function.apply(isa, load(f, results)), results);
                            }
                        }
                        Step::Combine { function, run } => {
                            source += 1;
                            combine(isa, function, results, start, operands.input(source), run);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn combine<I: Isa>(
    isa: I,
    function: Binary,
    mut results: &mut [f32],
    start: usize,
    operand: &[f32],
    run: usize,
) {
    let f = isa.f32();
    let (mut at, mut done) = (start / run % operand.len(), start % run);
    while !results.is_empty() {
        let len = results.len().min(if run == 1 { operand.len() - at } else { run - done });
        let (span, rest) = results.split_at_mut(len);
        for (results, lane) in span.chunks_mut(f.len()).zip((at..).step_by(f.len())) {
            let (a, b) = (
                load(f, results),
                if run == 1 { load(f, &operand[lane..]) } else { f.splat(operand[at]) },
            );
            let combined = match function {
                Binary::Add => f.add(a, b),
                Binary::Sub => f.sub(a, b),
                Binary::Mul => f.mul(a, b),
                Binary::Div => f.div(a, b),
            };
            store(f, combined, results);
        }
        (results, done, at) =
            (rest, 0, if run == 1 || at + 1 == operand.len() { 0 } else { at + 1 });
    }
}

impl Norm {
    /// What to take from each value of a row, and what to multiply it by then.
    #[inline(always)]
    fn measure<I: Isa>(self, isa: I, row: &[f32]) -> (f32, f32) {
        let mean = if self.centred { average::<I, false>(isa, row, 0.0) } else { 0.0 };
        (mean, (average::<I, true>(isa, row, mean) + self.eps).sqrt().recip())
    }
}

/// The mean of the values' distances from `centre`, or of their squares. Chunks add up in f64, as a
/// group norm's row can have millions of values.
#[inline(always)]
fn average<I: Isa, const SQUARED: bool>(isa: I, row: &[f32], centre: f32) -> f32 {
    let (f, mut total) = (isa.f32(), 0.0);
    for chunk in row.chunks(CHUNK) {
        let (mut sums, pairs) = ([f.zero(); 2], chunk.chunks_exact(2 * f.len()));
        for value in pairs.remainder() {
            total += f64::from(value - centre).powi(if SQUARED { 2 } else { 1 });
        }
        for pair in pairs {
            for (sum, values) in sums.iter_mut().zip(f.load_many::<2>(pair)) {
                let distance = f.sub(values, f.splat(centre));
                *sum = if SQUARED {
                    f.mul_add(distance, distance, *sum)
                } else {
                    f.add(distance, *sum)
                };
            }
        }
        total += f64::from(f.sum(f.add(sums[0], sums[1])));
    }
    (total / row.len() as f64) as f32
}
