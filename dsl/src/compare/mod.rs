//! Compares a model with activations that were recorded from PyTorch.

mod pairing;
mod recording;
mod report;

pub use report::{Check, Comparison, Part};

use crate::{Forward, Inputs, Model, Outputs, Size, steps::Steps, watch::Values};
use ggshape_runtime::{
    Data, Element, Entry, Error, Graph, Input, MAX_RANK, NodeId, Op, Result, Session,
};
use pairing::{Pair, Pairing};
use recording::Recorded;
use std::{any::TypeId, collections::HashMap, path::Path};

impl<M: Forward> Model<M> {
    /// Runs the model on the inputs in a file from `scripts/record_activations.py`, and compares
    /// each layer with the module of its name.
    ///
    /// After each layer the run goes on from the recorded values, so an error shows where it is
    /// made, and nowhere else. A second, ordinary run gives the error from end to end.
    #[track_caller]
    pub fn compare(&self, recording: impl AsRef<Path>) -> Result<Comparison> {
        self.compare_call(M::forward, recording)
    }
}

impl<M> Model<M> {
    /// [`Self::compare`] for any function of the model.
    #[track_caller]
    pub fn compare_call<I: Inputs, O: Outputs>(
        &self,
        function: fn(&M, I) -> O,
        recording: impl AsRef<Path>,
    ) -> Result<Comparison> {
        let path = recording.as_ref();
        let in_file = |problem| Error::File { file: path.display().to_string(), problem };
        let recording = recording::read(path)?;
        let fed = RecordedInput::all(&recording, I::describe()).map_err(in_file)?;
        let inputs: Vec<Input> = fed.iter().map(RecordedInput::as_input).collect();
        let steps = self.definition.steps(function, self.definition.bind_inputs::<I>(&inputs)?)?;

        let Pairing { pairs, unpaired, .. } = Pairing::new(&steps, &recording);
        if pairs.is_empty() {
            return Err(in_file("it has no output of the model or of any of its layers".into()));
        }
        let computed = self.run_guided(&steps, &pairs, inputs.clone())?;
        let checks = pairs.iter().zip(&computed).map(|(pair, ours)| Check::new(pair, ours, &steps));
        let mut checks: Vec<Check> = checks.collect();

        let results = self.run_once(steps.graph.clone(), &inputs, &steps, 0, &steps.outputs)?;
        for (ours, recorded) in results.iter().zip(pairing::results(&steps, &recording)) {
            checks.extend(recorded.map(|recorded| Check::end_to_end(ours, recorded)));
        }
        Ok(Comparison::new(checks, unpaired))
    }

    /// Computes each pair's node, and gives its readers the recorded values in its place.
    fn run_guided<'a>(
        &self,
        steps: &Steps,
        pairs: &[Pair<'a>],
        mut inputs: Vec<Input<'a>>,
    ) -> Result<Vec<Values>> {
        let guides = pairs.iter().rev().filter(|pair| pair.is_guide());
        let guides: HashMap<NodeId, &Recorded> = guides.map(|p| (p.node, p.recorded)).collect();
        let (mut computed, mut passed_on) = (HashMap::new(), HashMap::new());
        let mut graph = steps.replay(|graph, id, mut copy| {
            computed.insert(id, copy);
            let node = steps.graph.node(id);
            let guide = guides.get(&id).and_then(|recorded| recorded.as_shape(&node.shape));
            if let Some(values) = guide.filter(|_| node.element == Element::F32) {
                inputs.push(Input { shape: node.shape, data: Data::F32(values) });
                copy = graph.push(Op::Input(node.shape, Element::F32), &[], node.origin.clone())?;
            }
            passed_on.insert(id, copy);
            Ok(copy)
        })?;
        for pair in pairs {
            graph.output(if pair.is_guide() {
                computed[&pair.node]
            } else {
                passed_on[&pair.node]
            });
        }
        let nodes: Vec<NodeId> = pairs.iter().map(|pair| pair.node).collect();
        self.run_once(graph, &inputs, steps, steps.outputs.len(), &nodes)
    }

    /// Runs a graph with fresh state. Its outputs from `first` on stand for these nodes of `steps`.
    fn run_once(
        &self,
        graph: Graph,
        inputs: &[Input],
        steps: &Steps,
        first: usize,
        nodes: &[NodeId],
    ) -> Result<Vec<Values>> {
        let mut session = Session::new(self.weights.clone());
        session.compile(Entry { address: 0, signature: TypeId::of::<Comparison>() }, graph)?;
        let outputs = session.run(inputs)?;
        let read = |(&node, index)| Values::read(&outputs, index, steps.graph.node(node));
        Ok(nodes.iter().zip(first..).map(read).collect())
    }
}

struct RecordedInput<'a> {
    shape: ggshape_runtime::Shape,
    floats: &'a [f32],
    indices: Option<Vec<u32>>,
}

impl<'a> RecordedInput<'a> {
    /// The model's first recorded inputs, without any batch axis of 1 that ours lack.
    fn all(
        recording: &'a [Recorded],
        expected: Vec<(Vec<Size>, Option<Size>)>,
    ) -> Result<Vec<Self>, String> {
        let mut recorded = recording.iter().filter(|tensor| tensor.is(Part::Input, ""));
        let count = expected.len();
        let input = |(index, (axes, bound)): (usize, (Vec<Size>, Option<Size>))| {
            let lacking = || format!("the model takes {count} inputs, and this has {index}");
            let Values { shape, numbers } = &recorded.next().ok_or_else(lacking)?.values;
            let surplus = shape.iter().take(shape.len().saturating_sub(axes.len()));
            let shape = &shape[surplus.take_while(|&&size| size == 1).count()..];
            let is_index = |number: &f32| *number == *number as u32 as f32;
            if shape.len() > MAX_RANK {
                return Err(format!("input {index} has over {MAX_RANK} axes"));
            } else if bound.is_some() && !numbers.iter().all(is_index) {
                return Err(format!("input {index} must hold indices"));
            }
            let indices = bound.map(|_| numbers.iter().map(|&number| number as u32).collect());
            Ok(Self { shape: shape.iter().copied().collect(), floats: numbers, indices })
        };
        expected.into_iter().enumerate().map(input).collect()
    }

    fn as_input(&self) -> Input<'_> {
        let data = self.indices.as_deref().map_or(Data::F32(self.floats), Data::Index);
        Input { shape: self.shape, data }
    }
}
