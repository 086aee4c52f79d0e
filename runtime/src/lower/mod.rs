//! Turns a graph into ggml tensors. Only this module knows ggml's reversed axes, its limit of
//! four, and its stride rules.
//!
//! Every node becomes a dense tensor. Many ggml kernels ignore strides without a word, so a strided
//! view never outlives the op that made it.

mod attention;
mod chain;
mod elementwise;
mod gpu_faults;
mod image;
mod layout;
mod matrix;
mod native;
mod placing;
mod reduce;
mod stages;
mod state;

pub(crate) use stages::Cost;
pub(crate) use state::StateLayout;

use crate::{
    Constant, Element, Fallback, Graph, Node, NodeId, Op, Result, Shape, StateId, WeightId,
    WeightType,
    blueprint::Layout,
    ggml::{Context, Extent, Tensor},
    graph::{Advance, MAX_OPERANDS},
    kernels::{StridedCopy, UserOp},
    passes::Optimised,
    profile::Stage,
    shelves::Slot,
    sites::Site,
    weights::Form,
};
use ggshape_sys::*;
use std::collections::HashMap;
use tinyvec::ArrayVec;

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

/// What a program has to know of its tensors: above all, whose memory or contents come from outside.
#[derive(Default)]
pub(crate) struct Ports {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub positions: Option<PositionsPort>,
    pub constants: Vec<(Tensor, Constant)>,
    /// Each with the index of its placement.
    pub weights: Vec<(Tensor, usize)>,
    pub state: Vec<(Tensor, Slot)>,
    /// Each with the index of its recipe.
    pub folded: Vec<(Tensor, usize)>,
    /// Only for a profiler.
    pub stages: Vec<Stage>,
    /// Where the writes to state begin.
    pub commit: usize,
    pub threads: usize,
    pub fallbacks: Vec<Fallback>,
}

/// A tensor that several nodes can use, so it is made once at each site.
#[derive(PartialEq, Eq, Hash)]
enum Common {
    Copy(Tensor),
    Constant(Constant),
    Quantised(NodeId, WeightType),
    /// For these positions and frequencies.
    Rotation(NodeId, NodeId),
    /// For this window, and this many heads if they have slopes.
    CacheMask(Option<usize>, Option<usize>),
}

struct Lowering<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    position: usize,
    ggml: Context,
    ports: Ports,
    tensors: Vec<Tensor>,
    node_sites: Vec<Site>,
    /// The nodes that fall back to the CPU, each with the ggml op that its device lacks.
    lacking: HashMap<NodeId, String>,
    common: HashMap<(Site, Common), Tensor>,
    /// For each placement.
    weights: Vec<Option<Tensor>>,
    readers: &'a [usize],
    open_chains: Vec<Option<Box<chain::OpenChain>>>,
}

/// Lowers a graph for a call that starts at `position`.
pub(crate) fn lower(
    optimised: &Optimised,
    layout: &Layout,
    position: usize,
) -> Result<(Context, Ports)> {
    let Optimised { graph, order, readers, .. } = optimised;
    // A device says what it lacks only of tensors that exist, so those nodes take a second try.
    let mut lacking = HashMap::new();
    loop {
        let known = lacking.len();
        let mut lowering = Lowering {
            graph,
            layout,
            position,
            ggml: Context::default(),
            ports: Ports::default(),
            tensors: vec![Tensor::default(); graph.nodes.len()],
            node_sites: vec![Site::HOST; graph.nodes.len()],
            lacking,
            common: HashMap::new(),
            weights: vec![None; layout.weights.placements.len()],
            readers,
            open_chains: graph.nodes.iter().map(|_| None).collect(),
        };
        order.iter().try_for_each(|&id| lowering.add(id))?;
        if lowering.lacking.len() == known {
            lowering.ports.threads = lowering.threads_for(order);
            return Ok(lowering.finish());
        }
        lacking = lowering.lacking;
    }
}

fn ggml_type_of(is_float: bool) -> ggml_type {
    if is_float { GGML_TYPE_F32 } else { GGML_TYPE_I32 }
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
        let node = self.graph.node(id);
        self.go_to(id)?;
        if self.chain(id) {
            return Ok(());
        }
        node.inputs.iter().for_each(|&input| self.close_chain(input));
        let first_new = self.ggml.tensors().len();
        let tensor = self.copy_in_rust(node).unwrap_or_else(|| self.op(node));
        self.tensors[id.0] = self.ggml.reshape(tensor, extent(&node.shape));
        self.end_stage(id);
        self.check_support(id, first_new)
    }

    /// Brings the outputs to the CPU, and writes the state.
    fn finish(mut self) -> (Context, Ports) {
        let graph = self.graph;
        let writes = graph.writes.iter().map(|(&state, value)| {
            let site = self.layout.state.site(StateId(state));
            (StateId(state), site, self.at(site, |this| this.here(this.tensors[value.0])))
        });
        let writes: Vec<_> = writes.collect();
        self.ggml.site = Site::HOST;
        for &id in &graph.outputs {
            let tensor = self.here(self.tensors[id.0]);
            self.ggml.mark_output(tensor);
            self.ports.outputs.push(self.port(graph.node(id), tensor));
        }
        self.ports.commit = self.ggml.tensors().len();
        for (state, site, value) in writes {
            let [destination, _] = self.state(state);
            self.at(site, |this| this.ggml.copy_into(value, destination));
        }
        (self.ggml, self.ports)
    }

    fn copy_in_rust(&mut self, node: &Node) -> Option<Tensor> {
        let &x = node.inputs.first().filter(|_| self.level().is_some())?;
        let kernel = StridedCopy::new(&node.op, self.graph.node(x).shape, node.shape)?;
        let kind = ggml_type_of(node.element == Element::F32);
        Some(self.ggml.custom(kernel, &[self.tensors[x.0]], kind, extent(&node.shape)))
    }

    fn operands(&self, node: &Node) -> ArrayVec<[Tensor; MAX_OPERANDS]> {
        node.inputs.iter().map(|id| self.tensors[id.0]).collect()
    }

    /// A node's values, densely, in any extent.
    fn op(&mut self, node: &Node) -> Tensor {
        let operands = self.operands(node);
        let [x, y, z, w] =
            [0, 1, 2, 3].map(|index| operands.get(index).copied().unwrap_or_default());
        let graph = self.graph;
        let shape_of = |index: usize| graph.node(node.inputs[index]).shape;
        match node.op {
            Op::Input(shape, element) => {
                let tensor = self.leaf(shape, element == Element::F32);
                self.ports.inputs.push(self.port(node, tensor));
                tensor
            }
            Op::Constant(ref constant) => self.constant(constant.clone()),
            Op::Positions { count, capacity } => {
                let (tensor, advance) = (self.leaf(node.shape, false), Advance { count, capacity });
                self.ports.positions = Some(PositionsPort { tensor, advance, span: None });
                tensor
            }
            Op::Weight(id) => self.weight(id),
            // A copy, so that the value outlasts a write to the state.
            Op::ReadState(id) => {
                let [state, _] = self.state(id);
                let state = self.here(state);
                self.ggml.dense(state)
            }
            Op::WriteState(_) => unreachable!("a graph lists its writes apart from its nodes"),

            Op::Unary(function) => self.unary(function, x),
            Op::Binary(function) => self.binary(function, x, y, [0, 1].map(shape_of)),
            Op::Compare(relation) => self.compare(relation, x, y, [0, 1].map(shape_of)),
            Op::Select => self.select(x, y, z, node.shape.elements()),
            Op::ToFloat => self.ggml.cast(x, GGML_TYPE_F32),
            Op::ToIndex { bound } => self.bounded_index(x, bound),

            Op::Sum { axis } => self.sum(x, shape_of(0), axis),
            Op::Argmax { axis } => self.argmax(x, shape_of(0), axis),
            Op::TopK { k } => self.top_k(x, shape_of(0), k),
            Op::Softmax => self.ggml.softmax(x, 1.0),
            Op::Norm { eps, centred } => self.norm(x, node.shape, eps, centred),

            Op::Reshape(_) => x,
            Op::Permute { order } => self.permute(x, shape_of(0), order),
            Op::Narrow { axis, start, len } => {
                self.narrow(x, shape_of(0), axis, start..start + len)
            }
            Op::Broadcast(shape) => self.expand(x, shape_of(0), shape),
            Op::Concat { axis } => self.concat([(x, shape_of(0)), (y, shape_of(1))], axis),
            Op::IndexSelect { axis } => self.index_select(x, shape_of(0), axis, y),
            Op::Gather { axis } => self.gather(x, shape_of(0), axis, y, node.shape[axis]),

            Op::Project(id) => self.project(id, x),
            Op::Lookup(id) => self.lookup(id, x),
            Op::MatMulTransposed => self.ggml.mul_mat_f32(y, x),

            Op::Conv { windows, groups } => self.conv(x, y, windows, groups),
            Op::Pool(kind, windows) => self.pool(x, kind, windows),

            Op::Rope { pairing, scale } => self.rope(node, pairing, scale),
            Op::Attention(scoring) => self.attention(node, scoring),
            Op::Attend(cache, scoring) => self.attend(cache, scoring, [x, y, z], w),

            Op::Native(op) => self.native(node, op),
            Op::Custom(ref op) => {
                let kernel =
                    UserOp::new(op, node.inputs.iter().map(|&id| graph.node(id)), &node.origin);
                self.ggml.custom(kernel, &operands, GGML_TYPE_F32, extent(&node.shape))
            }
        }
    }

    fn leaf(&mut self, shape: Shape, is_float: bool) -> Tensor {
        self.ggml.leaf(ggml_type_of(is_float), extent(&shape))
    }

    fn constant(&mut self, constant: Constant) -> Tensor {
        self.once(Common::Constant(constant.clone()), |this| {
            let tensor = this.leaf(constant.shape, !constant.is_index);
            this.ports.constants.push((tensor, constant));
            tensor
        })
    }

    fn port(&self, node: &Node, tensor: Tensor) -> Port {
        Port { tensor, shape: node.shape, element: node.element }
    }

    fn once(&mut self, key: Common, make: impl FnOnce(&mut Self) -> Tensor) -> Tensor {
        let key = (self.ggml.site, key);
        self.common.get(&key).copied().unwrap_or_else(|| {
            let tensor = make(self);
            self.common.insert(key, tensor);
            tensor
        })
    }

    fn weight(&mut self, id: WeightId) -> Tensor {
        let index = self.layout.weights.placement_of[id.0];
        let tensor = self.weights[index].unwrap_or_else(|| {
            let weight = self.layout.weights.placement(id);
            let tensor = self.at(weight.memory, |this| weight.leaf(&mut this.ggml));
            if weight.form == Form::Repacked {
                self.ggml.assume_repacked(tensor, self.layout.sites.device(Site::HOST));
            }
            self.ports.weights.push((tensor, index));
            *self.weights[index].insert(tensor)
        });
        self.here(tensor)
    }
}
