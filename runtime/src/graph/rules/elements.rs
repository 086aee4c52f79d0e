//! Which operands are floats and which indices, and the bounds that keep every index in range.

use super::{Checked, MAX_ELEMENTS, MAX_EXACT, matrix};
use crate::{Element, Manifest, Node, Op, Role, StateDecl, StateId};

const BOOL: Element = Element::Index { bound: 2 };

/// The operands' shapes have been checked.
pub fn result(op: &Op, operands: &[&Node], manifest: &Manifest) -> Checked<Element> {
    let (floats, element): (&[&Node], _) = match (op, operands) {
        (&Op::Input(_, element), _) => (&[], element),
        (Op::Constant(constant), _) => (&[], constant.element()),
        (&Op::Positions { capacity, .. }, _) => (&[], Element::Index { bound: capacity }),
        (Op::Custom(_), _) => (&[], Element::F32),

        (Op::Compare(_), _) => (operands, BOOL),
        (Op::Select, [mask, a, b]) => {
            below(2, mask).and(either(a, b)).map(|both| (&[][..], both))?
        }
        (Op::ToFloat, [x]) => below(MAX_ELEMENTS, x).map(|()| (&[][..], Element::F32))?,
        (&Op::ToIndex { bound }, _) => {
            require!((1..=MAX_EXACT).contains(&bound), "the bound must be from 1 to {MAX_EXACT}");
            (operands, Element::Index { bound })
        }
        (&Op::Argmax { axis }, [x]) => (operands, Element::Index { bound: x.shape[axis] }),
        (Op::TopK { .. }, [x]) => (operands, Element::Index { bound: x.shape.width() }),

        (Op::Reshape(_) | Op::Permute { .. } | Op::Narrow { .. } | Op::Broadcast(_), [x]) => {
            (&[], x.element)
        }
        (Op::Concat { .. }, [a, b]) => (&[], either(a, b)?),
        (&Op::IndexSelect { axis } | &Op::Gather { axis }, [x, indices]) => {
            below(x.shape[axis], indices)?;
            (&[], x.element)
        }
        (&Op::Lookup(id), [indices]) => {
            below(matrix(manifest, id, Role::Table)?[0], indices)?;
            (&[], Element::F32)
        }

        (Op::Rope { .. }, &[x, positions, frequencies]) => {
            below(MAX_EXACT, positions)?;
            (&[x, frequencies], Element::F32)
        }
        (Op::Attention(_), [qkv @ .., mask]) if qkv.len() == 3 && mask.element != Element::F32 => {
            below(2, mask)?;
            (qkv, Element::F32)
        }
        (&Op::Attend(StateId(id), _), [qkv @ .., positions]) => {
            require!(
                matches!(
                    (&positions.op, manifest.states[id]),
                    (&Op::Positions { capacity: context, .. }, StateDecl::KvCache { capacity, .. })
                        if context == capacity
                ),
                "it needs the call's own positions, in a context of the cache's size"
            );
            (qkv, Element::F32)
        }
        _ => (operands, Element::F32),
    };
    require!(
        floats.iter().all(|node| node.element == Element::F32),
        "it needs floats, not indices"
    );
    require!(
        !matches!(element, Element::Index { bound } if bound > MAX_ELEMENTS),
        "an index's bound must be at most {MAX_ELEMENTS}"
    );
    Ok(element)
}

fn below(limit: usize, indices: &Node) -> Checked<()> {
    let Element::Index { bound } = indices.element else {
        return Err("it needs indices, not floats".into());
    };
    require!(bound <= limit, "indices must be below {limit}, but these go up to {}", bound - 1);
    Ok(())
}

/// What holds the values of both.
fn either(a: &Node, b: &Node) -> Checked<Element> {
    match (a.element, b.element) {
        (Element::F32, Element::F32) => Ok(Element::F32),
        (Element::Index { bound: a }, Element::Index { bound: b }) => {
            Ok(Element::Index { bound: a.max(b) })
        }
        _ => Err("floats and indices do not mix".into()),
    }
}
