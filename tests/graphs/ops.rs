//! One row for each primitive op: how to add it to a graph, with made-up operands and settings.

use crate::builder::Builder;
use ggshape_runtime::{Element::F32, *};

type Add = fn(&mut Builder) -> Option<NodeId>;

const BOOL: Element = Element::Index { bound: 2 };

fn unary(b: &mut Builder, function: Unary) -> Option<NodeId> {
    let (x, _) = b.floats(0)?;
    b.push(Op::Unary(function), &[x])
}

fn with_smaller(b: &mut Builder, op: Op) -> Option<NodeId> {
    let (x, shape) = b.floats(0)?;
    let smaller = b.within(shape);
    let y = b.operand(smaller, F32)?;
    b.push(op, &[x, y])
}

/// A tensor of floats or indices, and one of its axes.
fn with_axis(b: &mut Builder, is_float: bool) -> Option<(NodeId, Shape, usize)> {
    let element = if is_float || b.chance(0.8) { F32 } else { Element::Index { bound: 50 } };
    let (x, shape) = b.any(1, element)?;
    Some((x, shape, b.between(0, shape.len() - 1)))
}

/// Windows, and an image that they fit.
fn windows(b: &mut Builder, channels: usize, is_pool: bool) -> Option<([Window; 2], NodeId)> {
    let is_usual = b.chance(0.4);
    let mut sides = [0; 2];
    let windows = [0, 1].map(|axis| {
        let size = if is_usual { 3 } else { b.between(1, 4) };
        let [stride, dilation] = if is_usual {
            [1, 1]
        } else {
            [b.between(1, 3), if is_pool { 1 } else { b.between(1, 2) }]
        };
        let padding =
            [(); 2].map(|()| if is_usual { 1 } else { b.between(0, size - usize::from(is_pool)) });
        sides[axis] = ((size - 1) * dilation + 1)
            .saturating_sub(padding[0] + padding[1])
            .max(b.size() % 34)
            .max(1);
        Window {
            size,
            stride: b.or_wild(stride),
            padding: padding.map(|by| b.or_wild(by)),
            dilation: b.or_wild(dilation),
        }
    });
    let batch = b.between(1, 2);
    Some((windows, b.operand([batch, channels, sides[0], sides[1]], F32)?))
}

fn scoring(b: &mut Builder, is_causal: bool) -> Scoring {
    let (scale, window) = (b.or_special(0.3), b.size());
    let (scale, window) =
        (b.chance(0.3).then_some(scale), b.chance(0.3).then_some(b.or_wild(window)));
    Scoring { scale, is_causal, window, has_alibi: b.chance(0.25) }
}

pub const ALL: [(&str, Add); 33] = [
    ("arithmetic on one", |b| {
        let function =
            b.pick(&[Unary::Abs, Unary::Sqrt, Unary::Exp, Unary::Log, Unary::Sin, Unary::Cos]);
        unary(b, function)
    }),
    ("smooth activations", |b| {
        let function = b.pick(&[
            Unary::Sigmoid,
            Unary::Tanh,
            Unary::Silu,
            Unary::GeluErf,
            Unary::GeluTanh,
            Unary::GeluQuick,
        ]);
        unary(b, function)
    }),
    ("piecewise functions", |b| {
        let (min, max, slope) =
            (b.or_special(-1.5), b.pick(&[2.0, f32::INFINITY]), b.or_special(0.2));
        let function = b.pick(&[
            Unary::Relu,
            Unary::LeakyRelu { slope },
            Unary::Clamp { min, max },
            Unary::RoundToF16,
            Unary::RoundToBf16,
        ]);
        unary(b, function)
    }),
    ("affine", |b| {
        let (scale, shift) = (b.or_special(-0.7), b.pick(&[0.0, 3.0]));
        unary(b, Unary::Affine { scale, shift })
    }),
    ("gated", |b| {
        let function = b.pick(&[Unary::Silu, Unary::GeluErf, Unary::GeluTanh]);
        let gate = unary(b, function)?;
        let up = b.operand(b.graph.node(gate).shape, F32)?;
        b.push(Op::Binary(Binary::Mul), &[gate, up])
    }),
    ("binary", |b| {
        let function = b.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Div]);
        with_smaller(b, Op::Binary(function))
    }),
    ("compare", |b| {
        use Comparison::*;
        let relation = b.pick(&[Lt, Le, Gt, Ge, Eq, Ne]);
        with_smaller(b, Op::Compare(relation))
    }),
    ("select", |b| {
        let ((mask, shape), element) = (b.any(0, BOOL)?, b.pick(&[F32, F32, BOOL]));
        let operands = [mask, b.operand(shape, element)?, b.operand(shape, element)?];
        b.push(Op::Select, &operands)
    }),
    ("to float", |b| {
        let (x, _) = b.any(0, Element::Index { bound: 50 })?;
        b.push(Op::ToFloat, &[x])
    }),
    ("to index", |b| {
        let ((x, _), bound) = (b.floats(0)?, b.pick(&[1, 2, 5, 50]));
        let bound = b.or_wild(bound);
        b.push(Op::ToIndex { bound }, &[x])
    }),
    ("sum", |b| {
        let (x, _, axis) = with_axis(b, true)?;
        let axis = b.or_wild(axis);
        b.push(Op::Sum { axis }, &[x])
    }),
    ("argmax", |b| with_axis(b, true).and_then(|(x, _, axis)| b.push(Op::Argmax { axis }, &[x]))),
    ("top k", |b| {
        let (x, shape) = b.floats(1)?;
        let k = b.between(1, shape.width());
        let k = b.or_wild(k);
        b.push(Op::TopK { k }, &[x])
    }),
    ("softmax", |b| b.floats(0).and_then(|(x, _)| b.push(Op::Softmax, &[x]))),
    ("norm", |b| {
        let ((x, _), eps, centred) = (b.floats(0)?, b.or_special(1e-5), b.chance(0.5));
        b.push(Op::Norm { eps, centred }, &[x])
    }),
    ("reshape", |b| {
        let (x, shape) = b.floats(0)?;
        let other = b.order(shape.len()).iter().map(|&axis| b.or_wild(shape[axis])).collect();
        b.push(Op::Reshape(other), &[x])
    }),
    ("permute", |b| {
        let (x, shape, _) = with_axis(b, false)?;
        let order = b.order(shape.len()).iter().map(|&axis| b.or_wild(axis)).collect();
        b.push(Op::Permute { order }, &[x])
    }),
    ("narrow", |b| {
        let (x, shape, axis) = with_axis(b, false)?;
        let len = b.between(1, shape[axis]);
        let start = b.between(0, shape[axis] - len);
        let (start, len) = (b.or_wild(start), b.or_wild(len));
        b.push(Op::Narrow { axis, start, len }, &[x])
    }),
    ("broadcast", |b| {
        let (rank, element) = (b.between(0, MAX_RANK), b.pick(&[F32, F32, BOOL]));
        let shape = b.shape(rank);
        let smaller = b.within(shape);
        let (x, shape) =
            (b.operand(smaller, element)?, shape.iter().map(|&size| b.or_wild(size)).collect());
        b.push(Op::Broadcast(shape), &[x])
    }),
    ("concat", |b| {
        let ((x, shape, axis), len) = (with_axis(b, false)?, b.size() % 8 + 1);
        let y = b.operand(shape.with(axis, len), b.graph.node(x).element)?;
        b.push(Op::Concat { axis }, &[x, y])
    }),
    ("index select", |b| {
        let ((x, shape, axis), count) = (with_axis(b, false)?, b.size() % 18 + 1);
        let bound = b.or_wild(shape[axis]);
        let indices = b.operand([count], Element::Index { bound })?;
        b.push(Op::IndexSelect { axis }, &[x, indices])
    }),
    ("gather", |b| {
        let ((x, shape, axis), count) = (with_axis(b, false)?, b.size() % 8 + 1);
        let indices = b.operand(shape.with(axis, count), Element::Index { bound: shape[axis] })?;
        b.push(Op::Gather { axis }, &[x, indices])
    }),
    ("weight", |b| b.push(Op::Weight(WeightId(0)), &[])),
    ("project", |b| {
        let (rank, width) = (b.between(0, 2), b.manifest.weights[1].shape[1]);
        let shape: Shape = b.shape(rank).iter().map(|size| size % 40 + 1).chain([width]).collect();
        let x = b.operand(shape, F32)?;
        b.push(Op::Project(WeightId(1)), &[x])
    }),
    ("lookup", |b| {
        let (rank, bound) = (b.between(0, 2), b.manifest.weights[2].shape[0]);
        let (shape, bound) = (b.shape(rank), b.or_wild(bound));
        let indices = b.operand(shape, Element::Index { bound })?;
        b.push(Op::Lookup(WeightId(2)), &[indices])
    }),
    ("matmul", |b| {
        let ((x, shape), rows) = (b.floats(2)?, b.size() % 34 + 1);
        let y = b.operand(shape.with(shape.len() - 2, rows), F32)?;
        b.push(Op::MatMulTransposed, &[x, y])
    }),
    ("conv", |b| {
        let groups = b.pick(&[1, 1, 1, 2, 3]);
        let [inputs, outputs] =
            [(); 2].map(|()| if b.chance(0.15) { b.size() % 34 + 1 } else { b.between(1, 4) });
        let (windows, x) = windows(b, groups * inputs, false)?;
        let kernel =
            b.operand([groups * outputs, inputs, windows[0].size, windows[1].size], F32)?;
        let groups = b.or_wild(groups);
        b.push(Op::Conv { windows, groups }, &[x, kernel])
    }),
    ("pool", |b| {
        let (kind, channels) = (b.pick(&[Pool::Max, Pool::Average]), b.between(1, 3));
        let (windows, x) = windows(b, channels, true)?;
        b.push(Op::Pool(kind, windows), &[x])
    }),
    ("rope", |b| {
        let (seq, pairs, unturned) = (b.size() % 18 + 1, b.size() % 34 + 1, b.pick(&[0, 0, 2, 6]));
        let shape = [b.between(1, 2), seq, b.between(1, 3), 2 * pairs + unturned];
        let (x, positions) =
            (b.operand(shape, F32)?, b.operand([seq], Element::Index { bound: 50 })?);
        let frequencies =
            b.constant([pairs].into(), (0..pairs).map(|pair| 0.7f32.powi(pair as i32)).collect())?;
        let (pairing, scale) =
            (b.pick(&[Pairing::Adjacent, Pairing::Halves]), b.pick(&[1.0, 1.25]));
        b.push(Op::Rope { pairing, scale }, &[x, positions, frequencies])
    }),
    ("attention", |b| {
        let [batch, kv_heads, group] = [2, 2, 3].map(|most| b.between(1, most));
        let [seq, keys, dim, value_dim] = [66, 200, 34, 34].map(|limit| b.size() % limit + 1);
        let shapes = [
            [batch, seq, kv_heads * group, dim],
            [batch, keys, kv_heads, dim],
            [batch, keys, kv_heads, value_dim],
        ];
        let mut operands: Vec<NodeId> =
            shapes.into_iter().map(|shape| b.operand(shape, F32)).collect::<Option<_>>()?;
        if b.chance(0.5) {
            let (shape, element) =
                (b.within([batch, kv_heads * group, seq, keys].into()), b.pick(&[F32, BOOL]));
            operands.push(b.operand(shape, element)?);
        }
        let is_causal = b.chance(0.5);
        let scoring = scoring(b, is_causal);
        b.push(Op::Attention(scoring), &operands)
    }),
    ("attend", |b| {
        let StateDecl::KvCache { capacity, heads, head_dim } = b.manifest.states[1] else {
            unreachable!()
        };
        let (count, group) = (b.size() % 70 + 1, b.between(1, 3));
        let [q, k, v] = [group, 1, 1].map(|group| b.operand([count, heads * group, head_dim], F32));
        let (count, scoring) = (b.or_wild(count), scoring(b, true));
        let operands = [q?, k?, v?, b.push(Op::Positions { count, capacity }, &[])?];
        b.push(Op::Attend(StateId(1), scoring), &operands)
    }),
    ("state", |b| {
        let old = b.push(Op::ReadState(StateId(0)), &[])?;
        let new = b.operand(b.graph.node(old).shape, F32)?;
        b.push(Op::WriteState(StateId(0)), &[new])
    }),
    // The operand backwards.
    ("custom", |b| {
        let (x, shape) = b.floats(0)?;
        let op = Custom::new(shape, b.or_wild(shape.width()), |inputs, offset, part| {
            let Data::F32(values) = inputs[0].data else { return };
            part.iter_mut()
                .zip(values.iter().rev().skip(offset))
                .for_each(|(to, from)| *to = *from);
        });
        (b.graph.node(x).element == F32).then(|| b.push(Op::Custom(op), &[x]))?
    }),
];
