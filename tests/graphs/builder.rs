//! Makes up a model, and operands for its ops.

use ggshape_runtime::*;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use std::{collections::HashMap, panic::Location, sync::Arc};

/// Primes, 1, and either side of each vector width and tile.
const AWKWARD: [usize; 19] = [1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 13, 15, 16, 17, 31, 32, 33, 65, 131];
const WILD: [usize; 7] = [0, 0, 1 << 24, (1 << 31) - 1, 1 << 31, 1 << 40, usize::MAX];
const SPECIAL: [f32; 9] =
    [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1.0, 1e5, -1e30, f32::MAX];

/// How a new operand comes from its input.
#[derive(Debug, Clone, Copy)]
pub enum Layout {
    Dense,
    Permuted,
    Sliced,
}

pub struct Builder {
    pub graph: Graph,
    pub manifest: Arc<Manifest>,
    pub checkpoint: Checkpoint,
    /// Each weight of the manifest.
    pub weights: Vec<Vec<f32>>,
    pub nodes: Vec<NodeId>,
    pub inputs: Vec<NodeId>,
    /// The bits of each input and constant.
    pub given: HashMap<NodeId, Vec<u32>>,
    pub has_bad_index: bool,
    pub refusal: Option<Error>,
    /// With none, layouts are mixed and mistakes are made.
    layout: Option<Layout>,
    random: StdRng,
}

impl Builder {
    pub fn new(seed: u64, layout: Option<Layout>) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let mut size = || AWKWARD[random.random_range(0..AWKWARD.len())];
        let weights = [Role::Values, Role::Projection, Role::Table].map(|role| WeightDecl {
            is_transposed: false,
            tensor: format!("{role:?}"),
            layer: format!("{role:?}").into(),
            shape: [size(), size()].into(),
            role,
        });
        let cache = StateDecl::KvCache { capacity: 300, heads: size() % 3 + 1, head_dim: size() };
        let states = vec![StateDecl::Tensor([size(), size()].into()), cache];
        let manifest = Arc::new(Manifest {
            weights: weights.into(),
            states,
            state_layers: ["state", "cache"].map(Arc::from).into(),
        });

        let fill = |weight: &WeightDecl| {
            (0..weight.shape.elements()).map(|_| random.random_range(-2.0..2.0)).collect()
        };
        let weights: Vec<Vec<f32>> = manifest.weights.iter().map(fill).collect();
        let tensors = manifest
            .weights
            .iter()
            .zip(&weights)
            .map(|(weight, values)| (&*weight.tensor, &*weight.shape, &values[..]));
        let checkpoint = Checkpoint::from_tensors(tensors).unwrap();
        let (nodes, inputs, given, has_bad_index, refusal) = Default::default();
        let graph = Graph::new(manifest.clone());
        Self {
            graph,
            manifest,
            checkpoint,
            weights,
            nodes,
            inputs,
            given,
            has_bad_index,
            refusal,
            layout,
            random,
        }
    }

    pub fn between(&mut self, least: usize, most: usize) -> usize {
        self.random.random_range(least..=most)
    }

    pub fn chance(&mut self, chance: f64) -> bool {
        self.random.random_bool(chance)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() - 1)].clone()
    }

    fn slips(&mut self) -> bool {
        self.layout.is_none() && self.chance(0.02)
    }

    /// This number or, now and then, an absurd one.
    pub fn or_wild(&mut self, number: usize) -> usize {
        if self.slips() { self.pick(&WILD) } else { number }
    }

    pub fn or_special(&mut self, number: f32) -> f32 {
        if self.slips() { self.pick(&SPECIAL) } else { number }
    }

    pub fn size(&mut self) -> usize {
        self.pick(&AWKWARD)
    }

    pub fn shape(&mut self, rank: usize) -> Shape {
        let mut sizes: Vec<usize> = (0..rank).map(|_| self.size()).collect();
        while sizes.iter().product::<usize>() > 2000 {
            let axis = self.between(0, rank - 1);
            sizes[axis] = sizes[axis].div_ceil(3);
        }
        sizes.into_iter().collect()
    }

    pub fn order(&mut self, rank: usize) -> Shape {
        let mut order: Vec<usize> = (0..rank).collect();
        order.shuffle(&mut self.random);
        order.into_iter().collect()
    }

    /// A shape that stretches to this one.
    pub fn within(&mut self, shape: Shape) -> Shape {
        let dropped = if self.chance(0.5) { 0 } else { self.between(0, shape.len()) };
        shape[dropped..].iter().map(|&size| if self.chance(0.3) { 1 } else { size }).collect()
    }

    pub fn push(&mut self, op: Op, inputs: &[NodeId]) -> Option<NodeId> {
        // Runs of nodes are in one module, so that they can be placed on different devices.
        let module = ["", "", "Values", "Values", "cache", "Table"][self.nodes.len() % 6];
        let origin = Origin { module: module.into(), location: Location::caller() };
        let id =
            self.graph.push(op, inputs, origin).map_err(|error| self.refusal = Some(error)).ok()?;
        if !self.nodes.contains(&id) {
            self.nodes.push(id);
        }
        Some(id)
    }

    /// Floats of at least this rank: mostly an earlier result, if there is one.
    pub fn floats(&mut self, least_rank: usize) -> Option<(NodeId, Shape)> {
        self.any(least_rank, Element::F32)
    }

    pub fn any(&mut self, least_rank: usize, element: Element) -> Option<(NodeId, Shape)> {
        let suits = |node: &Node| {
            node.shape.len() >= least_rank
                && node.element == element
                && node.shape.elements() < 5000
        };
        let id = self.earlier(suits).or_else(|| {
            let rank = self.between(least_rank, MAX_RANK);
            let shape = self.shape(rank);
            self.operand(shape, element)
        })?;
        Some((id, self.graph.node(id).shape))
            .filter(|(_, shape)| shape.len() >= least_rank && shape.elements() < 1 << 20)
    }

    pub fn operand(&mut self, shape: impl Into<Shape>, element: Element) -> Option<NodeId> {
        let (shape, is_wrong) = (shape.into(), self.slips());
        if let Some(id) =
            self.earlier(|node| is_wrong || (node.shape, node.element) == (shape, element))
        {
            return Some(id);
        }
        match self.layout.unwrap_or_else(|| {
            self.pick(&[Layout::Dense, Layout::Dense, Layout::Permuted, Layout::Sliced])
        }) {
            Layout::Permuted => {
                let order = self.order(shape.len());
                let stored = (0..shape.len())
                    .map(|axis| shape[order.iter().position(|&from| from == axis).unwrap()]);
                let input = self.input(stored.collect(), element)?;
                self.push(Op::Permute { order }, &[input])
            }
            Layout::Sliced if !shape.is_empty() => {
                let (axis, start) = (self.between(0, shape.len() - 1), self.between(0, 2));
                let input = self.input(shape.with(axis, shape[axis].saturating_add(2)), element)?;
                self.push(Op::Narrow { axis, start, len: shape[axis] }, &[input])
            }
            _ => self.input(shape, element),
        }
    }

    pub fn constant(&mut self, shape: Shape, values: Vec<f32>) -> Option<NodeId> {
        let id = self.push(Op::Constant(Constant::floats(shape, values.clone())), &[])?;
        self.given.insert(id, bytemuck::cast_slice(&values).to_vec());
        Some(id)
    }

    fn earlier(&mut self, suits: impl Fn(&Node) -> bool) -> Option<NodeId> {
        let found: Vec<NodeId> =
            self.nodes.iter().copied().filter(|&id| suits(self.graph.node(id))).collect();
        (self.layout.is_none() && !found.is_empty() && self.chance(0.75)).then(|| self.pick(&found))
    }

    fn input(&mut self, shape: Shape, element: Element) -> Option<NodeId> {
        if shape.elements() > 1 << 18 {
            return None;
        }
        let id = self.push(Op::Input(shape, element), &[])?;
        let (special_share, has_ties) = (self.pick(&[0.0, 0.0, 0.0, 0.01, 0.4]), self.chance(0.2));
        let mut word = |_| match element {
            Element::Index { bound } => self.between(0, bound.max(1) - 1) as u32,
            Element::F32 if self.chance(special_share) => self.pick(&SPECIAL).to_bits(),
            Element::F32 if has_ties => (self.between(0, 4) as f32 - 2.0).to_bits(),
            Element::F32 => self.random.random_range(-6f32..6.0).to_bits(),
        };
        let mut words: Vec<u32> = (0..shape.elements()).map(&mut word).collect();
        if let Element::Index { bound } = element
            && (bound == 0 || self.slips())
        {
            let at = self.between(0, words.len() - 1);
            (words[at], self.has_bad_index) = (self.pick(&[bound as u32, u32::MAX]), true);
        }
        self.inputs.push(id);
        self.given.insert(id, words);
        Some(id)
    }
}
