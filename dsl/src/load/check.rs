//! Collects what a model's modules declare, binds their dims, and checks them against the header.

use crate::{
    Binding, Module, Options, Scope, Size, model::Definition, shape::Sizes, trace::Identity,
};
use ggshape_runtime::{
    Checkpoint, Error, Format, Manifest, Result, Role, StateDecl, WeightDecl, WeightProblem,
};
use std::{cell::RefCell, collections::HashSet, sync::Arc};

pub(crate) enum StateKind {
    Tensor,
    KvCache,
}

pub(super) struct DeclaredWeight {
    pub name: String,
    pub layer: Arc<str>,
    /// In the file's order.
    pub sizes: Vec<Size>,
    pub role: Role,
    pub is_transposed: bool,
}

impl DeclaredWeight {
    /// Its shape in the file. GGUF leaves out leading axes of 1.
    pub fn found(&self, checkpoint: &Checkpoint) -> Option<Vec<usize>> {
        let shape = &checkpoint.tensors().get(&self.name)?.shape;
        let rank = if checkpoint.format() == Format::Gguf { self.sizes.len() } else { 0 };
        Some([&vec![1; rank.saturating_sub(shape.len())], &shape[..]].concat())
    }
}

pub(crate) struct Declarations {
    pub(super) model: Identity,
    pub(super) sizes: Sizes,
    pub(super) weights: Vec<DeclaredWeight>,
    /// Each with its layer.
    pub(super) states: Vec<(StateKind, Vec<Size>, Arc<str>)>,
    pub(super) ignored: HashSet<String>,
    pub(super) failure: Option<Error>,
    options: Options,
}

impl Declarations {
    pub fn define<M: Module>(checkpoint: &Checkpoint, options: &Options) -> Result<Definition<M>> {
        let mut sizes = Sizes::default();
        options.dims.iter().try_for_each(|&binding| sizes.bind(binding))?;
        let (weights, states, ignored, failure) = Default::default();
        let (model, options) = (Identity::new(), options.clone());
        let declarations =
            RefCell::new(Self { model, sizes, weights, states, ignored, failure, options });
        let module = Scope::root(checkpoint, &declarations).load();

        let mut declarations = declarations.into_inner();
        declarations.failure.take().map_or(Ok(()), Err)?;
        declarations.bind_sizes(checkpoint)?;
        let problems = declarations.problems(checkpoint);
        if !problems.is_empty() {
            return Err(Error::Weights { file: checkpoint.name().into(), problems });
        }
        let manifest = declarations.manifest(checkpoint).map_err(|problem| {
            let advice =
                "take it from the config with `#[config(..)]`, or set it with `Options::dim`";
            Error::Config(format!("{}: {problem}; {advice}", checkpoint.name()))
        })?;
        Ok(Definition {
            module,
            manifest: Arc::new(manifest),
            sizes: declarations.sizes,
            id: model,
        })
    }

    /// A place for a module to declare what it needs, with no effect on the model.
    pub(super) fn trial(&self) -> Self {
        let (weights, states, ignored, failure) = Default::default();
        let (model, sizes, options) = (self.model, self.sizes.clone(), self.options.clone());
        Self { model, sizes, weights, states, ignored, failure, options }
    }

    /// Binds a dim to the config's size, unless the options overrule or limit that.
    pub(super) fn configure(&mut self, mut binding: Binding) -> Result<()> {
        let is_same = |other: &&Binding| other.name.id == binding.name.id;
        if self.options.dims.iter().any(|other| is_same(&other)) {
            return Ok(());
        }
        let limits = self.options.limits.iter().filter(is_same);
        binding.size = limits.fold(binding.size, |size, limit| size.min(limit.size));
        self.sizes.bind(binding)
    }

    fn bind_sizes(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let axes = self.weights.iter().filter_map(|weight| {
            let found = weight.found(checkpoint)?;
            (found.len() == weight.sizes.len()).then(|| weight.sizes.iter().zip(found))
        });
        self.sizes.settle(&axes.flatten().collect::<Vec<_>>())
    }

    fn problems(&self, checkpoint: &Checkpoint) -> Vec<WeightProblem> {
        let mut problems = Vec::new();
        for weight @ DeclaredWeight { name, sizes, .. } in &self.weights {
            let (expected, name) = (|| self.sizes.describe(sizes), name.clone());
            let problem = match weight.found(checkpoint) {
                None => WeightProblem::Missing { name, expected: expected() },
                Some(found) if !self.sizes.admits(sizes, &found) => {
                    WeightProblem::Misshapen { name, expected: expected(), found }
                }
                Some(_) => match checkpoint.tensors()[&name].stored.clone() {
                    Err(found) => WeightProblem::WrongType { name, found },
                    Ok(_) => continue,
                },
            };
            problems.push(problem);
        }
        // Tied weights find the same problem twice.
        let mut seen = HashSet::new();
        problems.retain(|problem| seen.insert(problem.to_string()));

        let used: HashSet<&String> = self.weights.iter().map(|weight| &weight.name).collect();
        let is_ignored = |name: &str| {
            let mut prefixes = name.match_indices('.').map(|(dot, _)| &name[..dot]).chain([name]);
            prefixes.any(|prefix| self.ignored.contains(prefix))
        };
        let unused = checkpoint
            .tensors()
            .iter()
            .filter(|(name, _)| !used.contains(name) && !is_ignored(name));
        problems.extend(unused.map(|(name, info)| WeightProblem::Unexpected {
            name: name.clone(),
            found: info.shape.clone(),
        }));
        problems
    }

    fn manifest(&self, checkpoint: &Checkpoint) -> Result<Manifest, String> {
        let weights = self.weights.iter().map(|weight| {
            let DeclaredWeight { role, is_transposed, .. } = *weight;
            let mut shape = weight.found(checkpoint).unwrap_or_default();
            if is_transposed {
                shape.reverse();
            }
            let shape = shape.into_iter().collect();
            WeightDecl {
                tensor: weight.name.clone(),
                layer: weight.layer.clone(),
                shape,
                role,
                is_transposed,
            }
        });
        let states = self.states.iter().map(|(kind, sizes, _)| {
            let shape = self.sizes.eval_all(sizes)?;
            Ok(match kind {
                StateKind::Tensor => StateDecl::Tensor(shape),
                StateKind::KvCache => {
                    StateDecl::KvCache { capacity: shape[0], heads: shape[1], head_dim: shape[2] }
                }
            })
        });
        Ok(Manifest {
            weights: weights.collect(),
            states: states.collect::<Result<_, String>>()?,
            state_layers: self.states.iter().map(|(.., layer)| layer.clone()).collect(),
        })
    }
}
