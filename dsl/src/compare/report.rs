//! How far each tensor is from its recording, and which is to blame.

use super::{pairing::Pair, recording::Recorded};
use crate::{plan::as_text, steps::Steps, watch::Values};
use std::{fmt, panic::Location};

/// Several times what rounding in f32 does to one layer of a real model.
const TOLERANCE: f64 = 5e-6;

/// How much of the tolerance a whole run gets, as its layers' errors add up.
const END_TO_END: f64 = 50.0;

/// How much of the tolerance a clue may take up before it gets the blame.
const CLUE: f64 = 0.25;

/// The result of [`Model::compare`](crate::Model::compare).
///
/// It prints the first difference, or else the largest error. `{:#}` lists every check too.
#[derive(Clone)]
#[must_use]
pub struct Comparison {
    /// Every tensor that was compared, in order.
    pub checks: Vec<Check>,
    /// The layers for which the recording has no module.
    pub unpaired: Vec<String>,
    tolerance: f64,
}

/// One tensor beside its recording.
#[derive(Debug, Clone)]
pub struct Check {
    /// PyTorch's name for the module. The model itself has an empty one.
    pub module: String,
    /// Which of the module's tensors it is.
    pub part: Part,
    /// The line that made ours.
    pub location: &'static Location<'static>,
    /// The name and line of each step between the earlier checks and this one.
    pub suspects: Vec<(String, &'static Location<'static>)>,
    /// The length of the difference, as a share of the recorded tensor's. It is infinite if the
    /// shapes differ, or if just one side has a NaN.
    pub error: f64,
    /// The largest difference of one value.
    pub largest: f64,
    /// Our shape, and then the recorded one.
    pub shapes: [Vec<usize>; 2],
    is_clue: bool,
}

/// One of a module's tensors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// What it takes.
    Input,
    /// The queries that it gives to attention, up to a factor.
    Query,
    /// What it returns.
    Output,
    /// What the model returns in an ordinary run, with every layer's error in it.
    EndToEnd,
}

impl Comparison {
    pub(super) fn new(checks: Vec<Check>, unpaired: Vec<String>) -> Self {
        Self { checks, unpaired, tolerance: TOLERANCE }
    }

    /// Sets the [`Check::error`] that one layer may have. The default, 5e-6, is for weights that
    /// are not quantised. A whole run may have 50 times as much, up to 0.5.
    pub fn within(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Where the model first goes wrong, if it does.
    pub fn first_difference(&self) -> Option<&Check> {
        self.differences().next()
    }

    /// Every place where it goes wrong.
    pub fn differences(&self) -> impl Iterator<Item = &Check> {
        self.checks.split_inclusive(|check| !check.is_clue).filter_map(|checks| {
            let (last, clues) = checks.split_last()?;
            let allowed = match last.part {
                Part::EndToEnd => (self.tolerance * END_TO_END).min(0.5),
                _ => self.tolerance,
            };
            let clue = clues.iter().find(|clue| clue.error > self.tolerance * CLUE);
            let is_within = last.error <= allowed;
            (!is_within).then(|| clue.unwrap_or(last))
        })
    }
}

impl Check {
    pub(super) fn new(pair: &Pair, ours: &Values, steps: &Steps) -> Self {
        let suspect = |&step: &usize| (steps.list[step].name.clone(), steps.list[step].location);
        Self {
            part: pair.recorded.part,
            location: steps.list[pair.step].location,
            suspects: pair.suspects.iter().map(suspect).collect(),
            is_clue: pair.is_clue,
            ..Self::end_to_end(ours, pair.recorded)
        }
    }

    #[track_caller]
    pub(super) fn end_to_end(ours: &Values, recorded: &Recorded) -> Self {
        let theirs = recorded.as_shape(&ours.shape);
        let (error, largest) = theirs.map_or((f64::INFINITY, f64::INFINITY), |theirs| {
            // Some models scale their queries, and some their scores.
            let factor = Some(length(theirs) / length(&ours.numbers));
            let factor = factor.filter(|factor| recorded.part == Part::Query && factor.is_normal());
            errors(&ours.numbers, factor.unwrap_or(1.0), theirs)
        });
        Self {
            module: recorded.module.clone(),
            part: Part::EndToEnd,
            location: Location::caller(),
            suspects: Vec::new(),
            error,
            largest,
            shapes: [ours.shape.clone(), recorded.values.shape.clone()],
            is_clue: false,
        }
    }

    fn subject(&self) -> String {
        let module = match self.module.is_empty() {
            true => "the model".into(),
            false => format!("`{}`", as_text(&self.module)),
        };
        match self.part {
            Part::Input => format!("the input of {module}"),
            Part::Query => format!("the query of {module}"),
            Part::Output => format!("the output of {module}"),
            Part::EndToEnd => "the output of a whole run".into(),
        }
    }
}

fn length(values: &[f32]) -> f64 {
    let finite = values.iter().filter(|value| value.is_finite());
    // An empty `sum` is -0, which would make an error negative.
    finite.fold(0.0, |sum, &value| sum + f64::from(value).powi(2)).sqrt()
}

fn errors(ours: &[f32], factor: f64, theirs: &[f32]) -> (f64, f64) {
    let (mut squares, mut largest) = (0.0, 0f64);
    for (&ours, &theirs) in ours.iter().zip(theirs) {
        let difference = match (f64::from(ours) * factor - f64::from(theirs)).abs() {
            difference if difference.is_finite() => difference,
            _ if ours == theirs || (ours.is_nan() && theirs.is_nan()) => 0.0,
            _ => f64::INFINITY,
        };
        (squares, largest) = (squares + difference * difference, largest.max(difference));
    }
    (if largest == 0.0 { 0.0 } else { squares.sqrt() / length(theirs) }, largest)
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SUSPECTS: usize = 12;
        let Self { error, largest, shapes: [ours, theirs], .. } = self;
        write!(f, "{} ", self.subject())?;
        match error.is_finite() {
            true => write!(f, "is off by {error:.1e} of its size, and by up to {largest:.1e}")?,
            false => write!(f, "has another shape, or a value that is not finite")?,
        }
        write!(f, "\n  at {}", self.location)?;
        if ours != theirs && *error > 0.5 {
            write!(f, "\n  its shape is {ours:?}, and the recorded one is {theirs:?}")?;
        }
        let skipped = self.suspects.len().saturating_sub(MOST_SUSPECTS);
        if skipped > 0 {
            write!(f, "\n  through {skipped} earlier steps")?;
        }
        let mut shown = self.suspects[skipped..].iter().filter(|_| self.suspects.len() > 1);
        shown.try_for_each(|(name, line)| write!(f, "\n  through `{}` at {line}", as_text(name)))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for check in if f.alternate() { &self.checks[..] } else { &[] } {
            writeln!(f, "{:7.1e}  {}", check.error, check.subject())?;
        }
        let (whole, layers): (Vec<&Check>, Vec<&Check>) = (self.checks.iter())
            .filter(|check| !check.is_clue)
            .partition(|check| check.part == Part::EndToEnd);
        let (count, wrong) = (whole.len() + layers.len(), self.differences().count());
        let worst = layers.iter().max_by(|a, b| a.error.total_cmp(&b.error));
        match (self.first_difference(), worst) {
            (Some(first), _) => write!(f, "{wrong} of {count} outputs differ. First, {first}")?,
            (None, Some(worst)) => {
                let (error, subject) = (worst.error, worst.subject());
                write!(
                    f,
                    "all {count} outputs match; the largest error is {error:.1e}, in {subject}"
                )?;
            }
            (None, None) => write!(f, "no layer was compared")?,
        }
        whole.iter().try_for_each(|check| write!(f, "\nend to end: {:.1e}", check.error))?;
        if let [first, ..] = &self.unpaired[..] {
            let (count, first) = (self.unpaired.len(), as_text(first));
            write!(f, "\nlayers that the recording lacks: {count}, from `{first}` on")?;
        }
        Ok(())
    }
}

// `assert!` and `unwrap` print with `Debug`, and every check would bury the one that matters.
impl fmt::Debug for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
