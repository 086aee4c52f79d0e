//! The modules that a checkpoint's names imply, with like blocks merged.

use super::layers::{Kind, Recogniser};
use ggshape::{Checkpoint, TensorInfo};
use std::collections::BTreeMap;

const MAX_TENSORS: usize = 100_000;
const MAX_DEPTH: usize = 32;
/// The most blocks that a `Repeat` loads.
const MAX_BLOCKS: usize = 10_000;

/// Nothing, if it differs from block to block.
pub type Size = Option<usize>;

#[derive(Clone, PartialEq)]
pub enum Part {
    /// A layer or a plain weight, with the sizes that its type takes.
    Layer(Kind, Vec<Size>),
    /// A tensor that cannot be a weight.
    Unusable,
    Group(Vec<Field>),
    Repeat {
        block: Box<Part>,
        first: usize,
        end: Size,
    },
}

#[derive(Clone, PartialEq)]
pub struct Field {
    /// Empty if it adds nothing to the path.
    pub name: String,
    pub part: Part,
    pub is_optional: bool,
}

/// The names that share a start.
#[derive(Default)]
pub struct Branch<'a> {
    pub tensor: Option<&'a TensorInfo>,
    pub branches: BTreeMap<&'a str, Branch<'a>>,
}

/// The fields of the model itself.
pub fn read(checkpoint: &Checkpoint) -> Result<Vec<Field>, String> {
    let count = checkpoint.tensors().len();
    if !(1..=MAX_TENSORS).contains(&count) {
        return Err(format!("it has {count} tensors, and must have from 1 to {MAX_TENSORS}"));
    }
    let mut root = Branch::default();
    for (name, tensor) in checkpoint.tensors() {
        let mut parts: Vec<&str> = name.splitn(MAX_DEPTH + 1, '.').collect();
        if parts.len() > MAX_DEPTH {
            return Err(format!("a tensor's name has over {MAX_DEPTH} parts"));
        } else if parts.contains(&"") {
            // No path of fields spells it.
            parts = vec![name];
        }
        let branch = parts.iter().fold(&mut root, |at, part| at.branches.entry(part).or_default());
        branch.tensor = Some(tensor);
    }
    Ok(match part(&root, "", &Recogniser::new(checkpoint)) {
        Part::Group(fields) => fields,
        other => vec![field("", other)],
    })
}

fn field(name: &str, part: Part) -> Field {
    Field { name: name.into(), part, is_optional: false }
}

fn part(branch: &Branch, path: &str, recogniser: &Recogniser) -> Part {
    let own = branch.tensor.map(|tensor| match is_usable(tensor) {
        true => Part::Layer(Kind::Param, tensor.shape.iter().copied().map(Some).collect()),
        false => Part::Unusable,
    });
    if let Some(own) = own.clone().filter(|_| branch.branches.is_empty()) {
        return own;
    } else if let Some((kind, sizes)) = recogniser.layer(branch, path) {
        return Part::Layer(kind, sizes.into_iter().map(Some).collect());
    }
    let (mut named, mut numbered) =
        (Vec::from_iter(own.map(|own| field("", own))), BTreeMap::new());
    for (&name, inner) in &branch.branches {
        let inner = part(inner, &format!("{path}.{name}"), recogniser);
        match name.parse().ok().filter(|&n: &usize| n < MAX_BLOCKS && n.to_string() == name) {
            Some(number) => _ = numbered.insert(number, inner),
            None => named.push(field(name, inner)),
        }
    }
    let mut runs = runs(numbered);
    if named.is_empty() && matches!(runs[..], [(0, _, ref block)] if *block != Part::Unusable) {
        let (first, end, block) = runs.remove(0);
        return Part::Repeat { block: block.into(), first, end: Some(end) };
    }
    named.extend(runs.into_iter().map(|(first, end, block)| match end - first {
        1 => field(&first.to_string(), block),
        _ => field("", Part::Repeat { block: block.into(), first, end: Some(end) }),
    }));
    Part::Group(named)
}

pub fn is_usable(tensor: &TensorInfo) -> bool {
    const MAX_RANK: usize = 6;
    tensor.stored.is_ok() && tensor.shape.len() <= MAX_RANK && !tensor.shape.contains(&0)
}

/// Each run of like blocks: its first number, the one after its last, and their merger.
fn runs(numbered: BTreeMap<usize, Part>) -> Vec<(usize, usize, Part)> {
    let mut runs: Vec<(usize, usize, Part)> = Vec::new();
    for (number, next) in numbered {
        let merged = runs.last().filter(|run| run.1 == number).and_then(|(.., block)| match next {
            Part::Unusable => None,
            // The layers of a `Sequential` are better off with a type each than with `dyn` sizes.
            Part::Layer(..) => (*block == next).then(|| next.clone()),
            _ => merge(block, &next),
        });
        match runs.last_mut().zip(merged) {
            Some((run, merged)) => *run = (run.0, number + 1, merged),
            None => runs.push((number, number + 1, next)),
        }
    }
    runs
}

/// One part that loads both, if they differ only in sizes and in fields that one of them lacks.
fn merge(a: &Part, b: &Part) -> Option<Part> {
    let size = |a: &Size, b: &Size| a.filter(|_| a == b);
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Part::Layer(kind, a), Part::Layer(other, b)) if kind == other && a.len() == b.len() => {
            Some(Part::Layer(kind.clone(), a.iter().zip(b).map(|(a, b)| size(a, b)).collect()))
        }
        (Part::Repeat { block: a, first, end }, Part::Repeat { block: b, end: other, .. }) => {
            Some(Part::Repeat { block: merge(a, b)?.into(), first: *first, end: size(end, other) })
        }
        (Part::Group(a), Part::Group(b)) if a.len() >= b.len() => merge_fields(a, b),
        (Part::Group(a), Part::Group(b)) => merge_fields(b, a),
        _ => None,
    }
}

fn merge_fields(all: &[Field], some: &[Field]) -> Option<Part> {
    let mut some = some.iter().peekable();
    let merged = all.iter().map(|field| match some.next_if(|other| other.name == field.name) {
        // Without a name of its own, nothing in a file tells whether it is there, or where it ends.
        other if field.name.is_empty() => other.filter(|other| *other == field).cloned(),
        None => Some(Field { is_optional: true, ..field.clone() }),
        Some(other) => Some(Field {
            name: field.name.clone(),
            part: merge(&field.part, &other.part)?,
            is_optional: field.is_optional || other.is_optional,
        }),
    });
    let merged = merged.collect::<Option<_>>()?;
    some.peek().is_none().then_some(Part::Group(merged))
}
