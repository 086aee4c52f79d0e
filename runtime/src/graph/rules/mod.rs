//! Each op's rule and result. ggml aborts on what these let through, so they are complete.

/// Returns the rule as an error unless it holds.
macro_rules! require {
    ($holds:expr, $($rule:tt)*) => {{
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($rule)*));
        }
    }};
}

mod attention;
mod elements;
mod native;
mod windows;

use crate::{
    Element, MAX_RANK, Manifest, Node, Op, Role, Shape, StateDecl, StateId, Unary, WeightId,
    graph::MAX_OPERANDS,
};
use tinyvec::ArrayVec;

/// Many of ggml's kernels count elements in a C `int`.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;
/// Some indices pass through f32, which counts exactly up to here.
const MAX_EXACT: usize = 1 << 24;
/// ggml works out a pooled size in f32, and argmax ranks three times as many places in it.
const MAX_SIDE: usize = 1 << 22;

type Checked<T> = Result<T, String>;

/// The result of `op`, or the rule that its operands break.
pub fn check(op: &Op, operands: &[&Node], manifest: &Manifest) -> Checked<(Shape, Element)> {
    let shapes: ArrayVec<[Shape; MAX_OPERANDS]> = operands.iter().map(|node| node.shape).collect();
    let shape = result_shape(op, &shapes, manifest)?;
    require!(shape.elements() > 0, "the result {shape:?} would be empty");
    within_limit("the result", &shape)?;
    Ok((shape, elements::result(op, operands, manifest)?))
}

fn result_shape(op: &Op, operands: &[Shape], manifest: &Manifest) -> Checked<Shape> {
    Ok(match (op, operands) {
        (&Op::Input(shape, _), []) => shape,
        (Op::Constant(constant), []) => {
            let (count, shape) = (constant.words.len(), constant.shape);
            require!(count == shape.elements(), "{count} values do not fill {shape:?}");
            shape
        }
        (&Op::Weight(id), []) => weight(manifest, id, Role::Values)?,
        (&Op::ReadState(id), []) => state_tensor(manifest, id)?,
        (&Op::WriteState(id), &[x]) => {
            let state = state_tensor(manifest, id)?;
            require!(x == state, "the value must have the state's shape {state:?}");
            x
        }
        (&Op::Positions { count, capacity }, []) => {
            require!(
                capacity <= MAX_EXACT,
                "a context of {capacity} passes the limit of {MAX_EXACT}"
            );
            [count].into()
        }

        (&Op::Unary(function), &[x]) => unary(function).map(|()| x)?,
        (Op::Binary(_) | Op::Compare(_), &[a, b]) => stretch(b, a)?,
        (Op::Select, &[mask, a, b]) => {
            require!(mask == a && a == b, "all three must have one shape");
            within_limit("the two choices", &[2, a.elements()]).map(|()| a)?
        }
        (Op::ToFloat | Op::ToIndex { .. } | Op::Softmax, &[x]) => x,

        (&Op::Sum { axis }, &[x]) => side(x, axis).map(|_| x.with(axis, 1))?,
        (&Op::Argmax { axis }, &[x]) => {
            require!(side(x, axis)? <= MAX_SIDE, "the axis must be at most {MAX_SIDE} long");
            x.with(axis, 1)
        }
        (&Op::TopK { k }, &[x]) => {
            require!(
                x.last().is_some_and(|&len| k <= len),
                "the axis must have {k} values or more"
            );
            x.with(x.len() - 1, k)
        }
        (&Op::Norm { eps, .. }, &[x]) => {
            require!(eps >= 0.0, "epsilon must be 0 or more, not {eps}");
            x
        }

        (&Op::Reshape(shape), &[x]) => {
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
        (&Op::Narrow { axis, start, len }, &[x]) => {
            let fits = start.saturating_add(len) <= side(x, axis)?;
            require!(fits, "{len} steps from {start} must lie within axis {axis}");
            x.with(axis, len)
        }
        (&Op::Broadcast(shape), &[x]) => stretch(x, shape)?,
        (&Op::Concat { axis }, &[a, b]) => {
            agree_but_on(axis, a, b).map(|size| a.with(axis, size + b[axis]))?
        }
        (&Op::IndexSelect { axis }, &[x, indices]) => {
            require!(indices.len() == 1, "the indices must have one axis");
            side(x, axis).map(|_| x.with(axis, indices[0]))?
        }
        (&Op::Gather { axis }, &[x, indices]) => agree_but_on(axis, x, indices).map(|_| indices)?,

        (&Op::Project(id), &[x]) => {
            let [rows, columns] = matrix(manifest, id, Role::Projection)?;
            require!(x.last() == Some(&columns), "the last axis must be the weight's {columns}");
            x.with(x.len() - 1, rows)
        }
        (&Op::Lookup(id), &[indices]) => {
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

        (&Op::Conv { windows, groups }, &[x, kernel]) => windows::conv(windows, groups, x, kernel)?,
        (&Op::Pool(_, windows), &[x]) => windows::pool(windows, x)?,

        (&Op::Rope { scale, .. }, &[x, positions, frequencies]) => {
            attention::rope(scale, x, positions, frequencies)?
        }
        (&Op::Attention(scoring), &[q, k, v, ref bias @ ..]) if bias.len() < 2 => {
            attention::attention(scoring, [q, k, v], bias.first().copied())?
        }
        (&Op::Attend(cache, scoring), &[q, k, v, positions]) => {
            attention::attend(manifest.states.get(cache.0), scoring, [q, k, v], positions)?
        }

        (&Op::Native(op), _) => native::result_shape(op, operands)?,
        (Op::Custom(custom), _) => {
            let is_whole = custom.shape.elements().is_multiple_of(custom.grain);
            require!(is_whole, "the result must be a whole number of runs of {}", custom.grain);
            custom.shape
        }
        _ => return Err("it does not take these operands".into()),
    })
}

fn unary(function: Unary) -> Checked<()> {
    match function {
        Unary::Clamp { min, max } => require!(min <= max, "{min} must not be above {max}"),
        Unary::LeakyRelu { slope } => require!(slope.is_finite(), "the slope cannot be {slope}"),
        _ => {}
    }
    Ok(())
}

fn within_limit(what: &str, sizes: &[usize]) -> Checked<()> {
    let elements = sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size));
    require!(
        elements <= MAX_ELEMENTS,
        "{what}, {sizes:?}, would pass the limit of {MAX_ELEMENTS} elements"
    );
    Ok(())
}

fn side(x: Shape, axis: usize) -> Checked<usize> {
    x.get(axis).copied().ok_or_else(|| format!("there is no axis {axis}"))
}

/// The size of `a` on the one axis where it may differ from `b`.
fn agree_but_on(axis: usize, a: Shape, b: Shape) -> Checked<usize> {
    let (size, other) = (side(a, axis)?, side(b, axis)?);
    require!(a.with(axis, other) == b, "all axes but axis {axis} must be equal");
    Ok(size)
}

fn stretch(from: Shape, to: Shape) -> Checked<Shape> {
    let mut pairs = to.iter().rev().zip(from.iter().rev());
    require!(
        from.len() <= to.len() && pairs.all(|(to, from)| from == to || *from == 1),
        "each axis of {from:?} must be 1, or equal to its place in {to:?}"
    );
    Ok(to)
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
