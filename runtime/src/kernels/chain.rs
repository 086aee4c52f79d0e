//! A kernel, and the element-wise ops that follow it while its results are still in the cache.

use super::{
    Activation, Level,
    steps::{Finish, Spread, Step},
};
use crate::{
    Binary, Shape,
    ggml::{Kernel, MAX_SOURCES, Operands, Worker},
};

/// What starts a chain. Its result is seen as a matrix.
pub trait Head: Send + Sync + 'static {
    /// The matrix's columns.
    fn width(&self) -> usize;

    /// Whether any divisor of the width serves as well.
    fn is_flexible(&self) -> bool {
        false
    }

    /// The floats of working memory that each thread needs.
    fn scratch(&self) -> usize {
        0
    }

    /// It passes every part of its result to `finish`, once.
    fn run(&self, operands: Operands, worker: Worker, scratch: &mut [f32], finish: &Finish);
}

/// How an operand is stretched: the runs of the result's axes that it has too, innermost first. Each is
/// given as the elements in one step of it, and in all its steps.
#[derive(Clone, Copy)]
pub struct Stretch([Option<[usize; 2]>; 2]);

impl Stretch {
    /// Nothing, with more than two runs.
    pub fn new(shape: Shape, operand: Shape) -> Option<Self> {
        let (mut runs, mut step) = ([None; 2], 1);
        for (&size, &own) in shape.iter().rev().zip(operand.iter().rev()) {
            if own > 1 {
                let run = runs
                    .iter_mut()
                    .find(|run| run.is_none_or(|[_, end]: [usize; 2]| end == step))?;
                run.get_or_insert([step; 2])[1] = step * size;
            }
            step *= size;
        }
        Some(Self(runs))
    }

    /// The longest row over which the operand either stands still or keeps step.
    fn widest(self) -> usize {
        self.0[0].map_or(usize::MAX, |[start, end]| if start == 1 { end } else { start })
    }

    fn spread(self, width: usize) -> Option<Spread> {
        let (is_wide, down) = match self.0 {
            [Some([1, end]), outer] if end == width => (true, outer),
            [Some([1, end]), None] if end.is_multiple_of(width) => (true, Some([width, end])),
            [Some([1, _]), _] | [_, Some(_)] => return None,
            [only, None] => (false, only),
        };
        let [start, end] = down.unwrap_or([width; 2]);
        start.is_multiple_of(width).then_some(Spread {
            is_wide,
            repeats: start / width,
            rows: end / start,
        })
    }
}

/// Sources: the head's, one for each step that combines, and any scratch.
pub struct Chain {
    level: Level,
    head: Box<dyn Head>,
    width: usize,
    steps: Vec<Step>,
    /// Each step that combines, with how its operand is stretched.
    stretches: Vec<(usize, Stretch)>,
    sources: usize,
}

impl Chain {
    /// Bounds what one kernel interprets.
    const MOST_STEPS: usize = 16;

    pub fn new(level: Level, head: impl Head, sources: usize) -> Self {
        Self {
            level,
            width: head.width(),
            head: Box::new(head),
            steps: Vec::new(),
            stretches: Vec::new(),
            sources,
        }
    }

    /// Says whether there was room.
    pub fn push_function(&mut self, function: Activation) -> bool {
        let has_room = self.steps.len() < Self::MOST_STEPS;
        self.steps.extend(has_room.then_some(Step::Apply(function)));
        has_room
    }

    /// Says whether the next source could be taken as this step's operand.
    pub fn push_operand(&mut self, function: Binary, stretch: Stretch) -> bool {
        let width =
            if self.head.is_flexible() { self.width.min(stretch.widest()) } else { self.width };
        let fits = self.steps.len() < Self::MOST_STEPS
            && self.sources + 1 < MAX_SOURCES
            && self.width.is_multiple_of(width)
            && self.stretches.iter().all(|(_, earlier)| earlier.spread(width).is_some());
        let Some(spread) = stretch.spread(width).filter(|_| fits) else { return false };
        for &(index, earlier) in &self.stretches {
            if let (Step::Combine { spread, .. }, Some(new)) =
                (&mut self.steps[index], earlier.spread(width))
            {
                *spread = new;
            }
        }
        self.stretches.push((self.steps.len(), stretch));
        self.steps.push(Step::Combine { function, source: self.sources, spread });
        (self.width, self.sources) = (width, self.sources + 1);
        true
    }

    /// The floats of scratch for each thread, in whole cache lines.
    pub fn scratch(&self) -> usize {
        self.head.scratch().next_multiple_of(16)
    }
}

impl Kernel for Chain {
    fn run(&self, operands: Operands, worker: Worker) {
        let scratch = match self.scratch() {
            0 => &mut [],
            // SAFETY: each worker has its own part.
            len => unsafe { operands.state(self.sources).part(worker.index() * len, len) },
        };
        self.head.run(
            operands,
            worker,
            scratch,
            &Finish::new(self.level, &self.steps, self.width, operands),
        );
    }
}
