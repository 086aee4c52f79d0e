//! What a call will compute, from the header alone.

mod dim_names;
mod outline;
mod picture;
mod table;

use crate::{
    Device, Fallback, Memory, Size,
    steps::{Maker, Step, Steps},
};
use ggshape_runtime::{Blueprint, Measurement, Op, Result, WeightId};
use std::collections::HashMap;

/// What a call will compute and the memory that it will take.
///
/// It prints as a table, in which a run of like blocks is shown once. `{:#}` shows them all.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The call's inputs.
    pub inputs: Vec<PlanRow>,
    /// The layers, and the ops between them, in order.
    pub rows: Vec<PlanRow>,
    /// The cost of all the rows. A weight that several of them use counts once.
    pub total: Cost,
    /// What the model and one runner hold once they have reserved for the call.
    pub memory: Memory,
    /// The part of it on each device. The CPU comes first, and always has the inputs and outputs.
    pub devices: Vec<(Device, Memory)>,
    /// The ops that run on the CPU because their device lacks them.
    pub fallbacks: Vec<Fallback>,
}

/// One step of a [`Plan`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlanRow {
    /// The layer's path, or the path of an op's module and then its label or name. A name that is
    /// taken gets `#2`, `#3` and so on. [`Runner::tap`](crate::Runner::tap) takes these.
    pub name: String,
    /// What sort of step it is.
    pub kind: RowKind,
    /// The names of the rows and inputs that it reads.
    pub reads: Vec<String>,
    /// The shape of its result.
    pub shape: Vec<usize>,
    /// That shape in dim names.
    pub dims: Vec<String>,
    /// The values in the weights that it uses.
    pub parameters: usize,
    /// Their bytes, in the type that they have once they are loaded.
    pub bytes: usize,
    /// Its multiplications and additions. Attention counts every key of the call as visible.
    pub flops: u64,
}

/// What a [`PlanRow`] stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    /// An input of the call.
    Input,
    /// A layer with weights.
    Layer,
    /// An op, or a labelled tensor.
    Op,
    /// An op that only splits or merges axes.
    Reshape,
}

/// The sums of the [`PlanRow`] fields of the same names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Cost {
    pub parameters: usize,
    pub bytes: usize,
    pub flops: u64,
}

impl Cost {
    fn of(rows: &[PlanRow]) -> Self {
        rows.iter().fold(Self::default(), |sum, row| Self {
            parameters: sum.parameters.saturating_add(row.parameters),
            bytes: sum.bytes.saturating_add(row.bytes),
            flops: sum.flops.saturating_add(row.flops),
        })
    }
}

impl Plan {
    pub(crate) fn new(
        steps: Steps,
        input_axes: impl Iterator<Item = Vec<Size>>,
        layout: &Blueprint,
    ) -> Result<Self> {
        let (mut inputs, rows): (Vec<_>, Vec<_>) = (steps.list.iter())
            .map(|step| row(step, &steps, layout))
            .partition(|row| row.kind == RowKind::Input);
        for (input, axes) in inputs.iter_mut().zip(input_axes) {
            input.dims = axes.iter().map(Size::to_string).collect();
        }
        let total = Cost { flops: Cost::of(&rows).flops, ..weights(&steps.list, &steps, layout) };
        let Measurement { devices, fallbacks } = layout.measure(steps.graph)?;
        let memory = devices.iter().map(|&(_, memory)| memory).sum();
        Ok(Self { inputs, rows, total, memory, devices, fallbacks })
    }
}

fn row(step: &Step, steps: &Steps, layout: &Blueprint) -> PlanRow {
    let graph = &steps.graph;
    let kind = match step.maker {
        Maker::Input => RowKind::Input,
        Maker::Layer(..) => RowKind::Layer,
        _ if steps.is_reshape(step) => RowKind::Reshape,
        Maker::Op(_) | Maker::Label(_) => RowKind::Op,
    };
    let shape = graph.node(step.node).shape.to_vec();
    let dims = Some(dim_names::of(step.type_name)).filter(|dims| dims.len() == shape.len());
    let Cost { parameters, bytes, .. } = weights(std::slice::from_ref(step), steps, layout);
    PlanRow {
        name: step.name.clone(),
        kind,
        reads: step.reads.iter().map(|&read| steps.list[read].name.clone()).collect(),
        dims: dims.unwrap_or_else(|| shape.iter().map(usize::to_string).collect()),
        shape,
        parameters,
        bytes,
        flops: step.nodes.iter().map(|&node| graph.flops(node)).fold(0, u64::saturating_add),
    }
}

/// The size of the checkpoint's tensors that some steps use.
fn weights(some: &[Step], steps: &Steps, layout: &Blueprint) -> Cost {
    let declared = &steps.graph.manifest().weights;
    let mut used: HashMap<&str, WeightId> = HashMap::new();
    for &node in some.iter().flat_map(|step| &step.nodes) {
        if let Op::Weight(id) | Op::Project(id) | Op::Lookup(id) = steps.graph.node(node).op {
            used.insert(&declared[id.0].tensor, id);
        }
    }
    Cost {
        parameters: used.values().map(|id| declared[id.0].shape.elements()).sum(),
        bytes: used.values().map(|&id| layout.weight_bytes(id)).sum(),
        flops: 0,
    }
}

impl PlanRow {
    /// `[Seq=8, 10]`
    fn named_shape(&self) -> String {
        let axes = self.dims.iter().zip(&self.shape).map(|(dim, size)| match size.to_string() {
            size if size == *dim => size,
            size => format!("{dim}={size}"),
        });
        format!("[{}]", axes.collect::<Vec<_>>().join(", "))
    }
}

/// A name with nothing in it that a terminal or a viewer would obey. A label can come from a file.
pub(crate) fn as_text(name: &str) -> String {
    const LONGEST: usize = 200;
    let escaped = name.chars().take(LONGEST).map(|letter| match letter {
        '"' | '\'' | '\\' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    });
    escaped.collect()
}

/// `1.25 M`
fn rounded(count: u64) -> String {
    let power = count.checked_ilog(1000).unwrap_or(0);
    match power.checked_sub(1) {
        None => count.to_string(),
        Some(index) => {
            let unit = ["k", "M", "G", "T", "P", "E"][index as usize];
            format!("{:.2} {unit}", count as f64 / 1000f64.powi(power as i32))
        }
    }
}
