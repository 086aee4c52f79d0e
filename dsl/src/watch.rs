//! Calls that look at their intermediate values.

use crate::{
    Array, Element, Shape, finite,
    plan::as_text,
    steps::{Maker, Step, Steps},
    trace::Identity,
};
use ggshape_runtime::{Entry, Error, Input, Node, Outputs, Result, Session};
use std::{any::TypeId, collections::HashMap};

/// What a runner is asked to look at, and what it saw in its latest call.
#[derive(Default)]
pub(crate) struct Watch {
    names: Vec<String>,
    checks_finite: bool,
    tapped: Vec<Values>,
    /// A key for each function's graphs that no other names have had.
    keys: HashMap<(usize, TypeId), Identity>,
}

/// A tensor on the host, of any shape and element.
pub(crate) struct Values {
    pub shape: Vec<usize>,
    pub numbers: Vec<f32>,
}

impl Values {
    /// Reads the output that holds this node's result.
    pub fn read(outputs: &Outputs, index: usize, node: &Node) -> Self {
        let mut words = vec![0u32; node.shape.elements()];
        outputs.read(index, &mut words);
        let is_float = node.element == ggshape_runtime::Element::F32;
        let number = |word| if is_float { f32::from_bits(word) } else { word as f32 };
        Self { shape: node.shape.to_vec(), numbers: words.into_iter().map(number).collect() }
    }
}

impl Watch {
    pub fn is_on(&self) -> bool {
        self.checks_finite || !self.names.is_empty()
    }

    pub fn tap(&mut self, names: Vec<String>) {
        *self = Self { names, checks_finite: self.checks_finite, ..Self::default() };
    }

    pub fn check_finite(&mut self, is_on: bool) {
        self.checks_finite = is_on;
        self.keys.clear();
    }

    pub fn tapped<S: Shape, E: Element>(&self, name: &str) -> Result<Array<S, E>> {
        let found = self.names.iter().zip(&self.tapped).find(|(tapped, _)| *tapped == name);
        let (_, Values { shape, numbers }) = found.ok_or_else(|| {
            Error::Input(format!("the latest call did not tap `{}`", as_text(name)))
        })?;
        Array::from_numbers(shape, numbers.iter().map(|&number| number.into()))
            .map_err(|cause| Error::Input(format!("`{}`: {cause}", as_text(name))))
    }

    /// The call's own outputs come first, then the taps, and then a probe of each node.
    pub fn run<'a>(
        &mut self,
        session: &'a mut Session,
        function: Entry,
        steps: &Steps,
        inputs: &[Input],
    ) -> Result<Outputs<'a>> {
        self.tapped.clear();
        let taps = self.names.iter().map(|name| find(steps, name).map(|step| step.node));
        let taps: Vec<_> = taps.collect::<Result<_>>()?;

        let key = self.keys.entry((function.address, function.signature));
        let address = key.or_insert_with(Identity::new).number();
        let entry = Entry { address, signature: TypeId::of::<Self>() };
        if !session.select(entry, inputs) {
            let (mut copies, mut probes) = (HashMap::new(), Vec::new());
            let mut graph = steps.replay(|graph, node, copy| {
                copies.insert(node, copy);
                if self.checks_finite {
                    probes.extend(finite::probe(graph, copy)?);
                }
                Ok(copy)
            })?;
            taps.iter().map(|tap| copies[tap]).chain(probes).for_each(|node| graph.output(node));
            session.compile(entry, graph)?;
        }

        let (outputs, first) = (session.run(inputs)?, steps.outputs.len());
        let read = |(&tap, index)| Values::read(&outputs, index, steps.graph.node(tap));
        self.tapped = taps.iter().zip(first..).map(read).collect();
        if self.checks_finite {
            finite::check(steps, &outputs, first + taps.len())?;
        }
        Ok(outputs)
    }
}

/// The step with this name, or else the only one that has it in the checkpoint or as its label.
fn find<'a>(steps: &'a Steps, name: &str) -> Result<&'a Step> {
    if let Some(step) = steps.list.iter().find(|step| step.name == name) {
        return Ok(step);
    }
    let is_alias = |step: &&Step| match &step.maker {
        Maker::Layer(owner, _) => *owner.in_file == *name,
        Maker::Label(label) => label == name,
        Maker::Input | Maker::Op(_) => false,
    };
    let mut candidates: Vec<&Step> = steps.list.iter().filter(is_alias).collect();
    let problem = match candidates[..] {
        [only] => return Ok(only),
        [] => {
            let common = |step: &Step| {
                let (ours, theirs) = (step.name.bytes(), name.bytes());
                let start = ours.clone().zip(theirs.clone()).take_while(|(a, b)| a == b).count();
                start + ours.rev().zip(theirs.rev()).take_while(|(a, b)| a == b).count()
            };
            candidates = steps.list.iter().collect();
            candidates.sort_by_key(|step| std::cmp::Reverse(common(step)));
            "no tensor of this call has that name. Its plan lists them all; the nearest are"
        }
        _ => "several tensors have that name. Choose one, such as",
    };
    let names = candidates.iter().take(3).map(|step| format!("`{}`", as_text(&step.name)));
    let names = names.collect::<Vec<_>>().join(", ");
    Err(Error::Input(format!("cannot tap `{}`: {problem} {names}", as_text(name))))
}
