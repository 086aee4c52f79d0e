//! What each op should give, element by element, in f64.

use crate::{attention, builder::Builder};
use ggshape_runtime::*;
use half::{bf16, f16};
use std::{cmp::Ordering, f64::consts::PI};

/// The error allowed for each unit of the size of what was added up or multiplied: 16 of f32's steps.
pub const ROUNDING: f64 = 16.0 * f32::EPSILON as f64;
const LARGEST: f64 = f32::MAX as f64 * 0.999;

pub struct Values {
    pub shape: Shape,
    pub data: Vec<f64>,
    pub is_index: bool,
}

impl Values {
    pub fn from_words(node: &Node, words: &[u32]) -> Self {
        let is_index = node.element != Element::F32;
        let value = |&word: &u32| if is_index { word.into() } else { f32::from_bits(word).into() };
        Self { shape: node.shape, data: words.iter().map(value).collect(), is_index }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.data.iter().zip(&other.data).all(|(a, b)| a == b || a.is_nan() && b.is_nan())
    }

    /// The index is aligned at the last axis, and an axis of 1 stretches.
    pub fn at(&self, index: &[usize]) -> f64 {
        let steps = index[index.len() - self.shape.len()..].iter().zip(&*self.shape);
        self.data[steps.fold(0, |at, (&step, &size)| at * size + if size == 1 { 0 } else { step })]
    }

    fn along(&self, index: Shape, axis: usize) -> Vec<f64> {
        (0..self.shape[axis]).map(|step| self.at(&index.with(axis, step))).collect()
    }
}

/// A value, and how far off rounding to f32 may leave it.
#[derive(Debug, Clone, Copy)]
pub struct Expected {
    pub value: f64,
    pub slack: f64,
}

/// f32 overflows on the way, where f64 does not. PyTorch has no one answer either.
pub const ANYTHING: Expected = Expected { value: 0.0, slack: f64::INFINITY };

impl Expected {
    pub fn admits(self, actual: f64) -> bool {
        let Self { value, slack } = self;
        let overflows =
            value.is_finite() && value.abs() > LARGEST && actual == value.signum() * f64::INFINITY;
        let is_near = value.is_finite() && (actual - value).abs() <= slack;
        slack == f64::INFINITY
            || actual == value
            || actual.is_nan() && value.is_nan()
            || overflows
            || is_near
    }
}

fn exact(value: f64) -> Expected {
    Expected { value, slack: 0.0 }
}

pub fn rounded(value: f64, size: f64) -> Expected {
    // Below 1e-37, f32 runs out of digits.
    Expected { value, slack: if size.is_finite() { size.abs() * ROUNDING + 1e-37 } else { 0.0 } }
}

pub fn size_of_sum(terms: &[f64]) -> f64 {
    terms.iter().filter(|term| term.is_finite()).map(|term| term.abs()).sum()
}

fn sum(terms: impl IntoIterator<Item = f64>) -> Expected {
    let terms: Vec<f64> = terms.into_iter().collect();
    let size = size_of_sum(&terms);
    if size > LARGEST { ANYTHING } else { rounded(terms.iter().sum(), size) }
}

/// NaN is the largest, and the zeros are equal.
fn rank(a: &f64, b: &f64) -> Ordering {
    a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

pub fn largest(values: &[f64]) -> f64 {
    values.iter().copied().max_by(rank).unwrap_or(f64::NEG_INFINITY)
}

pub fn check(
    case: &Builder,
    id: NodeId,
    operands: &[&Values],
    actual: &Values,
) -> Result<(), String> {
    let node = case.graph.node(id);
    if let Element::Index { bound } = node.element {
        assert!(actual.data.iter().all(|&index| index < bound as f64), "{node:?} breaks its bound");
    }
    match node.op {
        Op::Input(..) | Op::Constant(_) => {
            return actual
                .is_same(&Values::from_words(node, &case.given[&id]))
                .then_some(())
                .ok_or("it changed".into());
        }
        Op::TopK { k } => return check_top(operands[0], k, actual),
        Op::Attention(scoring) | Op::Attend(_, scoring) => {
            return attention::check(scoring, operands, actual);
        }
        _ => {}
    }
    for (flat, &value) in actual.data.iter().enumerate() {
        let index = (0..node.shape.len())
            .map(|axis| flat / node.shape.around(axis)[2] % node.shape[axis])
            .collect();
        let expected = element(case, node, operands, index, flat);
        if !expected.admits(value) {
            let first = operands.first().and_then(|x| x.data.get(flat));
            return Err(format!(
                "at {index:?}, {value:e} is not {expected:?}; the first operand has {first:?}"
            ));
        }
    }
    Ok(())
}

fn element(
    case: &Builder,
    node: &Node,
    operands: &[&Values],
    index: Shape,
    flat: usize,
) -> Expected {
    let (x, y) = (|| operands[0], || operands[1]);
    let row = || &x().data[flat - flat % node.shape.width()..][..node.shape.width()];
    let weight = |WeightId(id), row: usize, column: usize| {
        f64::from(case.weights[id][row * case.manifest.weights[id].shape[1] + column])
    };
    match node.op {
        Op::Weight(id) => exact(weight(id, index[0], index[1])),
        Op::ReadState(_) => exact(0.0),
        Op::Positions { .. } => exact(flat as f64),
        Op::Unary(function) => unary(function, x().data[flat]),
        Op::Binary(function) => {
            let (a, b) = (x().data[flat], y().at(&index));
            let value = match function {
                Binary::Add => a + b,
                Binary::Sub => a - b,
                Binary::Mul => a * b,
                Binary::Div => a / b,
            };
            rounded(value, value)
        }
        Op::Compare(relation) => {
            let (a, b) = (x().data[flat], y().at(&index));
            exact(f64::from([a < b, a <= b, a > b, a >= b, a == b, a != b][relation as usize]))
        }
        Op::Select => exact(operands[2 - x().data[flat] as usize].data[flat]),
        Op::ToFloat | Op::Reshape(_) => exact(x().data[flat]),
        Op::ToIndex { bound } => exact((x().data[flat] as usize).min(bound - 1) as f64),

        Op::Sum { axis } => sum(x().along(index, axis)),
        Op::Argmax { axis } => {
            let values = x().along(index, axis);
            let best = largest(&values);
            exact(values.iter().position(|value| rank(value, &best).is_eq()).unwrap() as f64)
        }
        Op::Softmax => {
            let best = largest(row());
            let value =
                (x().data[flat] - best).exp() / row().iter().map(|x| (x - best).exp()).sum::<f64>();
            rounded(value, value * (1.0 + (best - x().data[flat]).min(100.0)))
        }
        Op::Norm { eps, centred } => norm(row(), x().data[flat], eps.into(), centred),

        Op::Permute { order } => {
            let source: Shape = (0..order.len())
                .map(|axis| index[order.iter().position(|&from| from == axis).unwrap()])
                .collect();
            exact(x().at(&source))
        }
        Op::Narrow { axis, start, .. } => exact(x().at(&index.with(axis, start + index[axis]))),
        Op::Broadcast(_) => exact(x().at(&index)),
        Op::Concat { axis } => exact(match index[axis].checked_sub(x().shape[axis]) {
            Some(step) => y().at(&index.with(axis, step)),
            None => x().at(&index),
        }),
        Op::IndexSelect { axis } => {
            exact(x().at(&index.with(axis, y().data[index[axis]] as usize)))
        }
        Op::Gather { axis } => exact(x().at(&index.with(axis, y().data[flat] as usize))),

        Op::Project(id) => {
            let inputs = x().along(index, index.len() - 1).into_iter().enumerate();
            sum(inputs.map(|(column, x)| x * weight(id, index.width(), column)))
        }
        Op::Lookup(id) => {
            exact(weight(id, x().data[flat / node.shape.width()] as usize, index.width()))
        }
        Op::MatMulTransposed => {
            let last = index.len() - 1;
            let right = y().along(index.with(last - 1, index[last]), last);
            sum(x().along(index, last).into_iter().zip(right).map(|(a, b)| a * b))
        }
        Op::Conv { windows, groups } => {
            let (filters, inputs) = (y().shape[0], y().shape[1]);
            let first_input = index[1] / (filters / groups) * inputs;
            let filter = &y().data[index[1] * y().shape.around(0)[2]..];
            let taps = (0..inputs)
                .flat_map(|input| window(x(), index.with(1, first_input + input), windows));
            sum(taps.zip(filter).map(|(tap, weight)| tap.unwrap_or(0.0) * weight))
        }
        Op::Pool(Pool::Max, windows) => {
            exact(largest(&window(x(), index, windows).flatten().collect::<Vec<_>>()))
        }
        Op::Pool(Pool::Average, windows) => {
            let Expected { value, slack } = sum(window(x(), index, windows).flatten());
            Expected { value: value / (windows[0].size * windows[1].size) as f64, slack }
        }
        Op::Rope { pairing, scale } => {
            let (at, frequencies) = (index.width(), &operands[2].data);
            let pairs = frequencies.len();
            let (pair, [first, second]) = match pairing {
                _ if at >= 2 * pairs => return exact(x().data[flat]),
                Pairing::Adjacent => (at / 2, [at / 2 * 2, at / 2 * 2 + 1]),
                Pairing::Halves => (at % pairs, [at % pairs, at % pairs + pairs]),
            };
            let (angle, scale) =
                (y().data[index[index.len() - 3]] * frequencies[pair], f64::from(scale));
            let (a, b, (sin, cos)) = (row()[first] * scale, row()[second] * scale, angle.sin_cos());
            let value = if at == first { a * cos - b * sin } else { a * sin + b * cos };
            let size = size_of_sum(&[a, b]);
            if size > LARGEST { ANYTHING } else { rounded(value, size * (1.0 + angle / 8.0)) }
        }
        Op::Custom(_) => exact(x().data[x().data.len() - 1 - flat]),
        _ => unreachable!("{node:?} is not built directly"),
    }
}

/// The taps for one element of the result, with nothing for those in the padding.
fn window(x: &Values, index: Shape, windows: [Window; 2]) -> impl Iterator<Item = Option<f64>> {
    let step = move |axis: usize, tap: usize| {
        let Window { stride, padding, dilation, .. } = windows[axis];
        (index[2 + axis] * stride + tap * dilation)
            .checked_sub(padding[0])
            .filter(|&step| step < x.shape[2 + axis])
    };
    let taps = (0..windows[0].size)
        .flat_map(move |row| (0..windows[1].size).map(move |column| (row, column)));
    taps.map(move |(row, column)| {
        Some(x.at(&[index[0], index[1], step(0, row)?, step(1, column)?]))
    })
}

fn unary(function: Unary, x: f64) -> Expected {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let value = match function {
        Unary::Affine { scale, shift } => return sum([x * f64::from(scale), shift.into()]),
        Unary::Clamp { min, max } => return exact(x.clamp(min.into(), max.into())),
        Unary::Abs => return exact(x.abs()),
        Unary::Relu => return exact(if x < 0.0 { 0.0 } else { x }),
        Unary::RoundToF16 => return exact(f16::from_f32(x as f32).into()),
        Unary::RoundToBf16 => return exact(bf16::from_f32(x as f32).into()),
        Unary::LeakyRelu { slope } => {
            if x < 0.0 {
                x * f64::from(slope)
            } else {
                x
            }
        }
        Unary::Sqrt => x.sqrt(),
        Unary::Exp => x.exp(),
        Unary::Log => x.ln(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Sigmoid => sigmoid(x),
        Unary::Tanh => x.tanh(),
        Unary::Silu => x * sigmoid(x),
        Unary::GeluErf => x * (1.0 + libm::erf(x / 2f64.sqrt())) / 2.0,
        Unary::GeluTanh => {
            x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh()) / 2.0
        }
        Unary::GeluQuick => x * sigmoid(1.702 * x),
    };
    let is_gate =
        matches!(function, Unary::Silu | Unary::GeluErf | Unary::GeluTanh | Unary::GeluQuick);
    rounded(value, if is_gate { x.abs().min(10.0).max(value) } else { value })
}

fn norm(row: &[f64], x: f64, eps: f64, centred: bool) -> Expected {
    let count = row.len() as f64;
    let mean = if centred { row.iter().sum::<f64>() / count } else { 0.0 };
    let spread = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count + eps).sqrt();
    let size = size_of_sum(row);
    let value = (x - mean) / spread;
    // The mean is rounded before it is taken away.
    let lost = if centred { size / count / spread } else { 0.0 };
    if size * size + eps > LARGEST || spread < 1e-18 {
        ANYTHING
    } else {
        rounded(value, (value.abs() + lost) * (1.0 + lost))
    }
}

/// Equal values may come in any order, and the largest finite values may count as infinities.
fn check_top(x: &Values, k: usize, actual: &Values) -> Result<(), String> {
    for (row, places) in x.data.chunks(x.shape.width()).zip(actual.data.chunks(k)) {
        let key = |value: f64| value.clamp(f32::MIN.into(), f32::MAX.into());
        let mut sorted: Vec<f64> = row.iter().copied().map(key).collect();
        sorted.sort_by(|a, b| rank(b, a));
        for (at, place) in places.iter().enumerate() {
            if places[..at].contains(place) || rank(&key(row[*place as usize]), &sorted[at]).is_ne()
            {
                return Err(format!("{places:?} are not the top of {row:?}"));
            }
        }
    }
    Ok(())
}
