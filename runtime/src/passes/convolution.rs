//! Gives convolutions and pools to the Rust kernels, and chooses each one's method.

use super::{HasKernels, channels_last, constants, editor::Editor};
use crate::{
    Node, NodeId, Op, Result,
    graph::{Convolution, Method, Native},
    kernels::{Level, Winograd},
};

/// Each takes and gives images with their channels last.
pub fn choose_kernels(editor: &mut Editor, level: Level, has_kernels: HasKernels) -> Result<()> {
    editor.visit(|editor, id| {
        let Node { inputs, shape, .. } = *editor.node(id);
        let (op, filters) = match editor.node(id).op {
            _ if !has_kernels(editor.node(id)) => return Ok(()),
            Op::Pool(kind, windows) => (Native::Pool(kind, windows), None),
            Op::Conv { windows, groups } => {
                let (kernel, filters) = (editor.node(inputs[1]).shape, shape[1]);
                let is_depthwise = groups > 1 && [kernel[0], kernel[1]] == [groups, 1];
                let order = if is_depthwise { [1, 2, 3, 0] } else { [0, 2, 3, 1] };
                let mut weights =
                    editor.add(editor.permutation(inputs[1], order.into()), &inputs[1..])?;
                if !is_depthwise {
                    weights = editor
                        .reshape(weights, [groups, filters / groups, kernel.around(0)[2]].into())?;
                    weights = editor.add(
                        Op::Native(Native::Panels { height: 2 * level.lanes() }),
                        &[weights],
                    )?;
                }
                let method = if is_depthwise { Method::Depthwise } else { Method::Patches };
                (
                    Native::Conv(Convolution { windows, repeats: [1; 2], filters, method }),
                    Some(weights),
                )
            }
            _ => return Ok(()),
        };
        let images = editor.add(Op::Permute { order: channels_last::to_last(4) }, &inputs[..1])?;
        let operands: Vec<NodeId> = [images].into_iter().chain(filters).collect();
        let result = editor.add(Op::Native(op), &operands)?;
        editor.replace(id, Op::Permute { order: channels_last::to_first(4) }, &[result]);
        Ok(())
    })
}

pub fn fold_upsampling(editor: &mut Editor) -> Result<()> {
    editor.visit(|editor, id| {
        let Node { op: Op::Native(Native::Conv(mut conv)), inputs, .. } = *editor.node(id) else {
            return Ok(());
        };
        let mut images = editor.node(inputs[0]).inputs[0];
        for axis in [2, 3] {
            if let Some((once, times)) = repeated(editor, images, axis) {
                (images, conv.repeats[axis - 2]) = (once, times);
            }
        }
        if conv.repeats != [1; 2] {
            let images = editor.add(Op::Permute { order: channels_last::to_last(4) }, &[images])?;
            editor.replace(id, Op::Native(Native::Conv(conv)), &[images, inputs[1]]);
        }
        Ok(())
    })
}

/// If a node repeats each step of another's axis: that other, and how many times.
fn repeated(editor: &Editor, id: NodeId, axis: usize) -> Option<(NodeId, usize)> {
    let operand = |id: NodeId| editor.node(id).inputs.first().copied();
    let (spread, once) = (operand(id)?, operand(operand(id)?)?);
    let source = operand(once)?;
    let [result, spread, once, from] = [id, spread, once, source].map(|id| editor.node(id));
    let (Op::Reshape(_), Op::Broadcast(shape), Op::Reshape(_)) = (&result.op, &spread.op, &once.op)
    else {
        return None;
    };
    let [_, times, inner] = **shape else { return None };
    let is_repeat = once.shape == shape.with(1, 1)
        && from.shape.len() == 4
        && from.shape.around(axis)[2] == inner
        && result.shape == from.shape.with(axis, from.shape[axis] * times);
    is_repeat.then_some((source, times))
}

pub fn winograd(editor: &mut Editor, can_fold: bool) -> Result<()> {
    editor.visit(|editor, id| {
        let Node { op: Op::Native(Native::Conv(conv)), inputs, shape, .. } = *editor.node(id)
        else {
            return Ok(());
        };
        let (channels, panels) = (editor.node(inputs[0]).shape[3], editor.node(inputs[1]).shape);
        let is_plain = conv
            .windows
            .iter()
            .all(|window| [window.size, window.stride, window.dilation] == [3, 1, 1]);
        if !is_plain || conv.method != Method::Patches || panels[0] > 1 || channels < 16 {
            return Ok(());
        }
        // Costs are in multiplications. Fetching the larger filters takes as long as 24 tiles do, and
        // making them as long as 40.
        let (tiles, filters) = (Winograd::tiles(&shape) as f64, (panels[1] * panels[3]) as f64);
        let is_kept = can_fold && 4 * panels.elements() <= constants::LARGEST_WINOGRAD_FILTERS;
        let rounds = if is_kept { tiles.max(24.0) } else { tiles + 40.0 };
        let cost =
            36.0 * rounds * channels as f64 * filters + 400.0 * tiles * (channels as f64 + filters);
        if cost < (shape.around(3)[0] as f64) * panels.elements() as f64 {
            let filters = editor.add(Op::Native(Native::WinogradFilters), &inputs[1..])?;
            let conv = Convolution { method: Method::Winograd, ..conv };
            editor.replace(id, Op::Native(Native::Conv(conv)), &[inputs[0], filters, inputs[1]]);
        }
        Ok(())
    })
}
