//! Each op's rule and result. ggml aborts on what these let through, so they are complete.

use crate::{
    Element, MAX_RANK, Manifest, Node, Op, Role, Shape, StateDecl, StateId, WeightId, Window,
};

/// Many of ggml's kernels count elements in a C `int`.
const MAX_ELEMENTS: usize = i32::MAX as usize;
/// Positions pass through f32, which counts exactly up to here.
const MAX_CONTEXT: usize = 1 << 24;

type Checked<T> = Result<T, String>;

macro_rules! require {
    ($holds:expr, $($rule:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($rule)*));
        }
    };
}

/// The result of `op`, or the rule that its operands break.
pub fn check(op: &Op, operands: &[&Node], manifest: &Manifest) -> Checked<(Shape, Element)> {
    let shapes: Vec<Shape> = operands.iter().map(|node| node.shape).collect();
    let shape = result_shape(op, &shapes, manifest)?;
    require!(shape.elements() > 0, "the result {shape:?} would be empty");
    require!(
        shape.elements() <= MAX_ELEMENTS,
        "the result {shape:?} would pass the limit of {MAX_ELEMENTS} elements"
    );
    Ok((shape, result_element(op, operands, manifest)?))
}

fn result_shape(op: &Op, operands: &[Shape], manifest: &Manifest) -> Checked<Shape> {
    Ok(match (*op, operands) {
        (Op::Input(shape, _), []) => shape,
        (Op::Weight(id), []) => weight(manifest, id, Role::Values)?,
        (Op::ReadState(id), []) => state_tensor(manifest, id)?,
        (Op::WriteState(id), &[x]) => {
            let state = state_tensor(manifest, id)?;
            require!(x == state, "the value must have the state's shape {state:?}");
            x
        }
        (Op::Positions { count, capacity }, []) => {
            require!(
                capacity <= MAX_CONTEXT,
                "a context of {capacity} passes the limit of {MAX_CONTEXT}"
            );
            [count].into()
        }

        (Op::Unary(_) | Op::Affine { .. } | Op::Softmax, &[x]) => x,
        (Op::Binary(_), &[a, b]) => {
            let mut pairs = a.iter().rev().zip(b.iter().rev());
            require!(
                b.len() <= a.len() && pairs.all(|(a, b)| a == b || *b == 1),
                "each axis of the right side must equal the left side's, or be 1"
            );
            a
        }
        (Op::SwiGlu, &[gate, up]) => {
            require!(gate == up, "both sides must have the same shape");
            gate
        }
        (Op::RmsNorm { eps }, &[x]) => {
            require!(eps >= 0.0, "epsilon must be 0 or more, not {eps}");
            x
        }

        (Op::Reshape(shape), &[x]) => {
            require!(shape.elements() == x.elements(), "{shape:?} has another number of elements");
            shape
        }
        (Op::Permute { order }, &[x]) => {
            require!(
                order.len() == x.len() && (0..x.len()).all(|axis| order.contains(&axis)),
                "the order {order:?} must name each axis once"
            );
            order.iter().map(|&axis| x[axis]).collect()
        }
        (Op::Narrow { axis, start, len }, &[x]) => {
            require!(
                x.get(axis).is_some_and(|&size| start.saturating_add(len) <= size),
                "{len} steps from {start} must lie within axis {axis}"
            );
            x.with(axis, len)
        }

        (Op::Project(id), &[x]) => {
            let [rows, columns] = matrix(manifest, id, Role::Projection)?;
            require!(x.last() == Some(&columns), "the last axis must be the weight's {columns}");
            x.with(x.len() - 1, rows)
        }
        (Op::Lookup(id), &[indices]) => {
            let [_, columns] = matrix(manifest, id, Role::Table)?;
            require!(indices.len() < MAX_RANK, "the result would have over {MAX_RANK} axes");
            indices.iter().copied().chain([columns]).collect()
        }
        (Op::MatMulTransposed, &[a, b]) => match (&*a, &*b) {
            ([lead_a @ .., _, k_a], [lead_b @ .., n, k_b]) if lead_a == lead_b && k_a == k_b => {
                a.with(a.len() - 1, *n)
            }
            _ => return Err("the leading axes and the summed axis must be equal".into()),
        },

        (Op::Conv2d(window), &[x, kernel]) => conv2d(window, x, kernel)?,
        (Op::MaxPool2d(window), &[x]) => {
            require!(window.padding <= window.size / 2, "padding must be at most half the window");
            slide(window, x)?
        }

        (Op::Rope { base, .. }, &[x, positions]) => {
            require!(
                matches!((&*x, &*positions), ([seq, _, dim], [count]) if seq == count && dim % 2 == 0),
                "it needs [seq, heads, dim] with an even dim, and positions [seq]"
            );
            require!(base > 0.0 && base.is_finite(), "the base must be above 0, not {base}");
            x
        }
        (Op::Attend(StateId(id)), &[q, k, v, positions]) => {
            let Some(&StateDecl::KvCache { heads, head_dim, .. }) = manifest.states.get(id) else {
                return Err("the state is no KV cache of this model".into());
            };
            let new = Shape::from([positions.elements(), heads, head_dim]);
            require!(k == new && v == new, "keys and values must be {new:?}");
            require!(
                q.len() == 3 && q.with(1, heads) == new && q[1] % heads == 0,
                "queries must be like keys, with a multiple of their {heads} heads"
            );
            q
        }
        _ => return Err(format!("it does not take {} operands", operands.len())),
    })
}

fn result_element(op: &Op, operands: &[&Node], manifest: &Manifest) -> Checked<Element> {
    let bound = |node: &Node| match node.element {
        Element::Index { bound } => Ok(bound),
        Element::F32 => Err("it needs indices, not floats"),
    };
    let floats = match (*op, operands) {
        (Op::Input(_, element), _) => {
            require!(
                !matches!(element, Element::Index { bound } if bound > MAX_ELEMENTS),
                "an index's bound must be at most {MAX_ELEMENTS}"
            );
            return Ok(element);
        }
        (Op::Positions { capacity, .. }, _) => return Ok(Element::Index { bound: capacity }),
        (Op::Reshape(_) | Op::Permute { .. } | Op::Narrow { .. }, [x]) => return Ok(x.element),
        (Op::Lookup(id), [indices]) => {
            let ([rows, _], bound) = (matrix(manifest, id, Role::Table)?, bound(indices)?);
            require!(bound <= rows, "indices below {bound} may miss the table's {rows} rows");
            &[]
        }
        (Op::Rope { .. }, [floats @ .., positions]) => bound(positions).map(|_| floats)?,
        (Op::Attend(StateId(id)), [floats @ .., positions]) => {
            require!(
                matches!(
                    (positions.op, manifest.states[id]),
                    (Op::Positions { capacity: context, .. }, StateDecl::KvCache { capacity, .. })
                        if context == capacity
                ),
                "it needs the call's own positions, in a context of the cache's size"
            );
            floats
        }
        _ => operands,
    };
    require!(
        floats.iter().all(|node| node.element == Element::F32),
        "it needs floats, not indices"
    );
    Ok(Element::F32)
}

fn conv2d(window: Window, x: Shape, kernel: Shape) -> Checked<Shape> {
    let slid = slide(window, x)?;
    let size = window.size;
    require!(
        kernel.len() == 4 && kernel[1..] == [x[1], size, size],
        "the kernel must be [out, {}, {size}, {size}]",
        x[1]
    );
    // ggml's unfolding keeps byte offsets into the input in a C `int` too.
    let unfolded = slid.elements().saturating_mul(size * size);
    require!(
        unfolded.max(x.elements() * size_of::<f32>()) <= MAX_ELEMENTS,
        "the input must be under 2 GiB, and unfold to at most {MAX_ELEMENTS} elements"
    );
    Ok(slid.with(1, kernel[0]))
}

fn slide(window: Window, x: Shape) -> Checked<Shape> {
    let Window { size, stride, padding } = window;
    let &[batch, channels, height, width] = &*x else {
        return Err("it needs [batch, channels, height, width]".into());
    };
    let limit = usize::from(u16::MAX);
    require!(
        size > 0 && stride > 0 && size.max(stride).max(padding) <= limit,
        "the window's size and stride must be from 1 to {limit}"
    );
    // ggml works out a pooled size in f32.
    require!(height.max(width) <= 1 << 22, "a side must be at most {}", 1 << 22);
    require!(
        height.min(width) + 2 * padding >= size,
        "a window of {size} with padding {padding} does not fit"
    );
    let steps = |side: usize| (side + 2 * padding - size) / stride + 1;
    Ok([batch, channels, steps(height), steps(width)].into())
}

fn weight(manifest: &Manifest, WeightId(id): WeightId, role: Role) -> Checked<Shape> {
    let found = manifest.weights.get(id).filter(|weight| weight.role == role);
    found.map(|weight| weight.shape).ok_or_else(|| format!("the model has no such {role:?} weight"))
}

fn matrix(manifest: &Manifest, id: WeightId, role: Role) -> Checked<[usize; 2]> {
    let shape = weight(manifest, id, role)?;
    (*shape).try_into().map_err(|_| format!("the weight {shape:?} is no matrix"))
}

fn state_tensor(manifest: &Manifest, StateId(id): StateId) -> Checked<Shape> {
    match manifest.states.get(id) {
        Some(StateDecl::Tensor(shape)) => Ok(*shape),
        _ => Err("the state is no tensor of this model".into()),
    }
}
