//! Decides which node is compared with which recorded tensor.

use super::{Part, recording::Recorded};
use crate::steps::{Maker, Step, Steps};
use ggshape_runtime::{NodeId, Op};
use std::collections::{BTreeSet, HashMap, HashSet};

pub struct Pair<'a> {
    pub node: NodeId,
    pub recorded: &'a Recorded,
    /// The step whose line is reported.
    pub step: usize,
    /// The steps that lead here from what was compared before.
    pub suspects: Vec<usize>,
    /// A clue only tells where the difference in the next pair began.
    pub is_clue: bool,
}

impl Pair<'_> {
    /// Whether the run goes on from the recorded values.
    pub fn is_guide(&self) -> bool {
        !self.is_clue && !self.recorded.module.is_empty()
    }
}

pub struct Pairing<'a> {
    pub pairs: Vec<Pair<'a>>,
    /// The layers that the recording lacks.
    pub unpaired: Vec<String>,
    steps: &'a Steps,
    recording: &'a [Recorded],
    compared: HashSet<usize>,
}

impl<'a> Pairing<'a> {
    pub fn new(steps: &'a Steps, recording: &'a [Recorded]) -> Self {
        let (pairs, unpaired, compared) = Default::default();
        let mut pairing = Self { pairs, unpaired, steps, recording, compared };
        let outputs = outputs_by_step(&steps.list, recording);
        let taken: HashSet<usize> = outputs.iter().flatten().copied().collect();
        for (index, (step, output)) in steps.list.iter().zip(outputs).enumerate() {
            match (output, &step.maker) {
                (Some(at), Maker::Layer(_, Some(operand))) => {
                    pairing.add_clues(index, *operand, at, &taken);
                    pairing.add(step.node, &recording[at], index, false);
                }
                (Some(at), _) => pairing.add(step.node, &recording[at], index, false),
                (None, Maker::Layer(..)) => pairing.unpaired.push(step.name.clone()),
                (None, _) => {}
            }
        }
        for (&node, recorded) in steps.outputs.iter().zip(results(steps, recording)) {
            if let (Some(step), Some(recorded)) = (steps.step_of(node), recorded) {
                pairing.add(node, recorded, step, false);
            }
        }
        pairing
    }

    /// A layer's input, and before that the queries of any attention that leads to it.
    fn add_clues(&mut self, layer: usize, operand: NodeId, output: usize, taken: &HashSet<usize>) {
        let (steps, recording) = (self.steps, self.recording);
        let is_input = |tensor: &Recorded| tensor.is(Part::Input, &recording[output].module);
        let Some(input) = recording[..output].iter().rposition(is_input) else { return };

        let leading = self.leading_to(operand).into_iter().flat_map(|step| &steps.list[step].nodes);
        let attention = (leading.map(|&node| steps.graph.node(node)))
            .rfind(|node| matches!(node.op, Op::Attention(_) | Op::Attend(..)));
        let query = recording[..input].iter().rfind(|tensor| tensor.part == Part::Query);
        if let Some((attention, query)) = attention.zip(query) {
            let node = attention.inputs[0];
            if query.as_shape(&steps.graph.node(node).shape).is_some() {
                self.add(node, query, layer, true);
            }
        }

        // The input may be the output of a module with no weights, which has the better name.
        let is_same = |&at: &usize| {
            recording[at].part == Part::Output
                && recording[at].values.numbers == recording[input].values.numbers
        };
        let source = (0..input).rev().take_while(is_same).last().filter(|at| !taken.contains(at));
        self.add(operand, &recording[source.unwrap_or(input)], layer, true);
    }

    /// `reader` stands in for the line of a node that has been compared already.
    fn add(&mut self, node: NodeId, recorded: &'a Recorded, reader: usize, is_clue: bool) {
        let suspects = self.leading_to(node);
        self.compared.extend(&suspects);
        let is_likely = |&&step: &&usize| !self.steps.is_reshape(&self.steps.list[step]);
        let step = *suspects.iter().rfind(is_likely).or(suspects.last()).unwrap_or(&reader);
        self.pairs.push(Pair { node, recorded, step, suspects, is_clue });
    }

    fn leading_to(&self, node: NodeId) -> Vec<usize> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::new());
        // A later label may share the node.
        open.extend(self.steps.list.iter().position(|step| step.node == node));
        while let Some(index) = open.pop() {
            let step = &self.steps.list[index];
            let is_known = self.compared.contains(&index) || matches!(step.maker, Maker::Input);
            if !is_known && found.insert(index) {
                open.extend(&step.reads);
            }
        }
        found.into_iter().collect()
    }
}

/// For each of the call's outputs, the model's recorded output at its place, or else one of its shape.
pub fn results<'a>(steps: &Steps, recording: &'a [Recorded]) -> Vec<Option<&'a Recorded>> {
    let all = || recording.iter().filter(|tensor| tensor.is(Part::Output, ""));
    let result = |(index, &node)| {
        let fits = |tensor: &&Recorded| tensor.as_shape(&steps.graph.node(node).shape).is_some();
        all().nth(index).filter(fits).or_else(|| all().find(fits)).or_else(|| all().nth(index))
    };
    steps.outputs.iter().enumerate().map(result).collect()
}

/// Where each step's output is in the recording. A module's `n`th call goes with its `n`th.
fn outputs_by_step(steps: &[Step], recording: &[Recorded]) -> Vec<Option<usize>> {
    let mut calls: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, tensor) in recording.iter().enumerate().rev() {
        if tensor.part == Part::Output && !tensor.module.is_empty() {
            calls.entry(&tensor.module).or_default().push(at);
        }
    }
    // A checkpoint is often saved from a model with a head and run without it, or the reverse, so
    // the names on one side have one more part at their start.
    let our_starts = steps.iter().flat_map(names).filter_map(start).map(|ours| (ours, ""));
    let their_starts = calls.keys().filter_map(|name| start(name)).map(|theirs| ("", theirs));
    let starts: BTreeSet<(&str, &str)> = our_starts.chain(their_starts).collect();

    let pair_all = |(ours, theirs): (&str, &str)| -> Vec<Option<usize>> {
        let mut calls = calls.clone();
        let output = |step| {
            let moved = names(step).filter_map(|name| name.strip_prefix(ours));
            let mut tried =
                (names(step).map(String::from)).chain(moved.map(|name| format!("{theirs}{name}")));
            tried.find_map(|name| calls.get_mut(&*name)?.pop())
        };
        steps.iter().map(output).collect()
    };
    // Of equally good ones the last is taken.
    let all = starts.into_iter().chain([("", "")]).map(pair_all);
    all.max_by_key(|outputs| outputs.iter().flatten().count()).unwrap_or_default()
}

/// What PyTorch may call a step.
fn names(step: &Step) -> impl Iterator<Item = &str> {
    let names = match &step.maker {
        Maker::Layer(owner, _) => Some([&*owner.in_file, &*owner.layer]),
        Maker::Label(label) => Some([&*step.name, label]),
        Maker::Input | Maker::Op(_) => None,
    };
    names.into_iter().flatten()
}

/// `model.` for `model.layers.0`.
fn start(name: &str) -> Option<&str> {
    name.find('.').map(|dot| &name[..=dot])
}
