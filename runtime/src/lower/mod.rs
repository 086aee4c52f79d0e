//! Turns a graph into ggml tensors. Only this module knows ggml's reversed axes, its limit of
//! four, and its stride rules.
//!
//! Every node becomes a dense tensor. Many ggml kernels ignore strides without a word, so a strided
//! view never outlives the op that made it.

mod attention;
mod image;
mod layout;
mod matrix;
mod state;

pub(crate) use state::StateLayout;

use crate::{
    Binary, Element, Error, Graph, Node, NodeId, Op, Result, Shape, StateId, Unary, WeightId,
    blueprint::Layout,
    ggml::{Context, Extent, Tensor},
    graph::Advance,
    passes,
    weights::Form,
};
use ggshape_sys::*;
use std::collections::HashMap;

/// A tensor that the host writes or reads.
pub(crate) struct Port {
    pub tensor: Tensor,
    pub shape: Shape,
    pub element: Element,
}

pub(crate) struct PositionsPort {
    pub tensor: Tensor,
    pub advance: Advance,
    /// How much of the context attention spans, where that is fixed in the graph.
    span: Option<usize>,
}

impl PositionsPort {
    pub fn serves(&self, position: usize) -> bool {
        self.span.is_none_or(|span| span == attention::span(self.advance, position))
    }
}

/// The tensors whose memory or contents come from outside the graph.
#[derive(Default)]
pub(crate) struct Ports {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub positions: Option<PositionsPort>,
    /// Each with the index of its placement.
    pub weights: Vec<(Tensor, usize)>,
    /// Each with its offset in the state buffer.
    pub state: Vec<(Tensor, usize)>,
}

/// A tensor that several nodes can use, so it is made once.
#[derive(PartialEq, Eq, Hash)]
enum Common {
    Weight(usize),
    Quantised(NodeId),
    CausalMask,
}

struct Lowering<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    position: usize,
    ggml: Context,
    ports: Ports,
    tensors: Vec<Tensor>,
    common: HashMap<Common, Tensor>,
}

/// Lowers a graph for a call that starts at `position`.
pub(crate) fn lower(
    mut graph: Graph,
    layout: &Layout,
    position: usize,
) -> Result<(Context, Ports)> {
    if !std::sync::Arc::ptr_eq(&graph.manifest, &layout.manifest) {
        return Err(Error::Input("the graph was built for another model".into()));
    }
    graph.check_caches_keep_pace()?;
    let order = passes::optimise(&mut graph);
    let mut lowering = Lowering {
        graph: &graph,
        layout,
        position,
        ggml: Context::default(),
        ports: Ports::default(),
        tensors: vec![Tensor::default(); graph.nodes.len()],
        common: HashMap::new(),
    };
    order.into_iter().try_for_each(|id| lowering.add(id))?;
    for (&state, &value) in &graph.writes {
        let [destination, _] = lowering.state(StateId(state));
        lowering.ggml.copy_into(lowering.tensors[value.0], destination);
    }
    for &id in &graph.outputs {
        let port = lowering.port(graph.node(id), lowering.tensors[id.0]);
        lowering.ggml.mark_output(port.tensor);
        lowering.ports.outputs.push(port);
    }
    Ok((lowering.ggml, lowering.ports))
}

/// A shape as ggml sees it: reversed, with any axes past the third merged.
pub(crate) fn extent(shape: &[usize]) -> Extent {
    let mut extent = [1; 4];
    for (axis, size) in shape.iter().rev().enumerate() {
        extent[axis.min(3)] *= size;
    }
    extent
}

impl Lowering<'_> {
    fn add(&mut self, id: NodeId) -> Result<()> {
        let (node, device) = (self.graph.node(id), self.layout.target.device);
        let first_new = self.ggml.tensors().len();
        let tensor = self.op(node);
        self.tensors[id.0] = self.ggml.reshape(tensor, extent(&node.shape));

        let mut new_tensors = (first_new..self.ggml.tensors().len()).map(Tensor);
        new_tensors.try_for_each(|tensor| self.ggml.check_support(tensor, device)).map_err(
            |lacking| {
                let problem =
                    format!("{device:?} cannot compute ggml's {lacking} for {:?}", node.shape);
                Error::Op { op: node.op.name(), problem, origin: node.origin.clone() }
            },
        )
    }

    /// A node's values, densely, in any extent.
    fn op(&mut self, node: &Node) -> Tensor {
        let operand = |index: usize| node.inputs.get(index).map(|id| self.tensors[id.0]);
        let [x, y, z, w] = [0, 1, 2, 3].map(|index| operand(index).unwrap_or_default());
        let graph = self.graph;
        let shape_of = |index: usize| graph.node(node.inputs[index]).shape;
        match node.op {
            Op::Input(shape, element) => {
                let kind = if element == Element::F32 { GGML_TYPE_F32 } else { GGML_TYPE_I32 };
                let tensor = self.ggml.leaf(kind, extent(&shape));
                self.ports.inputs.push(self.port(node, tensor));
                tensor
            }
            Op::Positions { count, capacity } => {
                let tensor = self.ggml.leaf(GGML_TYPE_I32, [count, 1, 1, 1]);
                let advance = Advance { count, capacity };
                self.ports.positions = Some(PositionsPort { tensor, advance, span: None });
                tensor
            }
            Op::Weight(id) => self.weight(id),
            // A copy, so that the value outlasts a write to the state.
            Op::ReadState(id) => {
                let [state, _] = self.state(id);
                self.ggml.dense(state)
            }
            Op::WriteState(_) => unreachable!("a graph lists its writes apart from its nodes"),

            Op::Unary(function) => self.ggml.unary(x, unary_op(function)),
            Op::Binary(function) => {
                let y = self.broadcast(y, shape_of(1), node.shape);
                match function {
                    Binary::Add => self.ggml.add(x, y),
                    Binary::Sub => self.ggml.sub(x, y),
                    Binary::Mul => self.ggml.mul(x, y),
                    Binary::Div => self.ggml.div(x, y),
                }
            }
            Op::Affine { scale, shift } => self.ggml.affine(x, scale, shift),
            Op::SwiGlu => self.ggml.swiglu(x, y),
            Op::Softmax => self.ggml.softmax(x),
            Op::RmsNorm { eps } => self.ggml.rms_norm(x, eps),

            Op::Reshape(_) => x,
            Op::Permute { order } => self.permute(x, shape_of(0), order),
            Op::Narrow { axis, start, len } => {
                self.narrow(x, shape_of(0), axis, start..start + len)
            }

            Op::Project(id) => self.project(id, node.inputs[0]),
            Op::Lookup(id) => self.lookup(id, x),
            Op::MatMulTransposed => self.ggml.mul_mat_f32(y, x),

            Op::Conv2d(window) => self.conv2d(x, y, window),
            Op::MaxPool2d(window) => self.ggml.max_pool(x, window),

            Op::Rope { base, pairing } => self.ggml.rope(x, y, node.shape.width(), base, pairing),
            Op::Attend(cache) => self.attend(cache, [x, y, z], w),
        }
    }

    fn port(&self, node: &Node, tensor: Tensor) -> Port {
        Port { tensor, shape: node.shape, element: node.element }
    }

    fn once(&mut self, key: Common, make: impl FnOnce(&mut Self) -> Tensor) -> Tensor {
        self.common.get(&key).copied().unwrap_or_else(|| {
            let tensor = make(self);
            self.common.insert(key, tensor);
            tensor
        })
    }

    fn weight(&mut self, id: WeightId) -> Tensor {
        let index = self.layout.weights.placement_of[id.0];
        self.once(Common::Weight(index), |this| {
            let weight = this.layout.weights.placement(id);
            let tensor = weight.leaf(&mut this.ggml);
            if weight.form == Form::Repacked {
                this.ggml.assume_repacked(tensor, this.layout.target.device);
            }
            this.ports.weights.push((tensor, index));
            tensor
        })
    }
}

fn unary_op(function: Unary) -> ggml_unary_op {
    match function {
        Unary::Relu => GGML_UNARY_OP_RELU,
        Unary::Silu => GGML_UNARY_OP_SILU,
        Unary::Sigmoid => GGML_UNARY_OP_SIGMOID,
        Unary::Tanh => GGML_UNARY_OP_TANH,
    }
}
