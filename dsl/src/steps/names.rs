//! Gives each step a path. A layer has one. `forward` is plain Rust and tells nobody when it
//! enters a module, so an op's is worked out from the layers around it.

use super::{Maker, Step};
use ggshape_runtime::{Graph, Op};
use std::{cmp::Reverse, collections::HashMap};

pub fn assign(steps: &mut [Step], graph: &Graph) {
    let plain = steps.iter().zip(modules(steps)).map(|(step, module)| {
        let within = |name: &str| [&module[..], &[name]].concat().join(".");
        match &step.maker {
            Maker::Input => "input".into(),
            Maker::Layer(owner, _) => owner.layer.to_string(),
            Maker::Label(path) if path.contains('.') => path.clone(),
            Maker::Label(name) | Maker::Op(Some(name)) => within(name),
            Maker::Op(None) => within(&op_name(step, graph)),
        }
    });
    let mut plain: Vec<(usize, String)> = plain.enumerate().collect();

    // Of steps that want one name, a layer gets it before a label, and a label before an op.
    plain.sort_by_key(|&(index, _)| match steps[index].maker {
        Maker::Layer(..) => 0,
        Maker::Label(_) => 1,
        Maker::Input | Maker::Op(_) => 2,
    });
    let mut uses: HashMap<String, usize> = HashMap::new();
    for (index, name) in plain {
        let count = uses.entry(name.clone()).or_default();
        *count += 1;
        steps[index].name = if *count == 1 { name } else { format!("{name}#{count}") };
    }
}

/// For each step that is no layer, the path of the module that it is in.
fn modules(steps: &[Step]) -> Vec<Vec<&str>> {
    let before = nearest_layers(steps.iter());
    let mut after = nearest_layers(steps.iter().rev());
    after.reverse();
    // An op between two layers is in the module that holds both.
    let mut depths: Vec<usize> = before.iter().zip(&after).map(|(a, b)| shared(a, b)).collect();

    // A line that runs again after other layers ends a block, such as the sum of a residual. It is
    // in the module that tells one of its runs from the next.
    let mut latest_run = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        let Some(earlier) = latest_run.insert(step.location, index) else { continue };
        let parting = shared(&before[earlier], &before[index]);
        for run in [earlier, index].into_iter().filter(|_| before[earlier] != before[index]) {
            let is_number = |part: &&&str| part.parse::<usize>().is_ok();
            let numbers = before[run].iter().skip(parting + 1).take_while(is_number).count();
            depths[run] = depths[run].max(parting + 1 + numbers);
        }
    }
    let outside_layer = |(mut path, depth): (Vec<_>, usize)| {
        path.pop();
        path.truncate(depth);
        path
    };
    before.into_iter().zip(depths).map(outside_layer).collect()
}

/// The parts of the latest layer's path at each step.
fn nearest_layers<'a>(steps: impl Iterator<Item = &'a Step>) -> Vec<Vec<&'a str>> {
    let latest = steps.scan(Vec::new(), |latest, step| {
        if let Maker::Layer(owner, _) = &step.maker {
            *latest = owner.layer.split('.').collect();
        }
        Some(latest.clone())
    });
    latest.collect()
}

fn shared(a: &[&str], b: &[&str]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The name of the step's costliest primitive.
fn op_name(step: &Step, graph: &Graph) -> String {
    let weight = |&&id: &&_| {
        let node = graph.node(id);
        Reverse((graph.flops(id), !node.inputs.is_empty(), !matches!(node.op, Op::Reshape(_))))
    };
    match &graph.node(*step.nodes.iter().min_by_key(weight).unwrap_or(&step.node)).op {
        Op::Unary(function) => snake_case(&format!("{function:?}")),
        op => op.name().replace(' ', "_"),
    }
}

/// `leaky_relu` for `LeakyRelu { slope: 0.1 }`.
fn snake_case(variant: &str) -> String {
    let mut name = String::new();
    for letter in variant.chars().take_while(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
