use super::{Declarations, StateKind, check::DeclaredWeight};
use crate::{Module, Size, shape::Solved, trace::Owner};
use ggshape_runtime::{Checkpoint, Error, Format, Role, StateId, WeightId};
use std::{any::Any, cell::RefCell, ops::Bound, rc::Rc, sync::Arc};

/// Far above any real stack of layers, and low enough that a wrong config fails quickly.
pub(crate) const MAX_REPEATS: usize = 10_000;

/// A module's place in a checkpoint. [`#[module]`](crate::module) generates the calls on it.
///
/// ```
/// use ggshape::{Fixed, Module, Scope, layers::Linear};
///
/// struct Probe {
///     fc: Linear<Fixed<4>, Fixed<2>>,
/// }
///
/// impl Module for Probe {
///     fn load(scope: Scope<'_>) -> Self {
///         Self { fc: scope.child("fc").load() }
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Scope<'a> {
    pub(super) checkpoint: &'a Checkpoint,
    pub(super) declarations: &'a RefCell<Declarations>,
    /// The path of fields that leads here.
    pub(super) fields: String,
    /// The name in the checkpoint, then the names of what it is tied to.
    pub(super) names: Vec<String>,
    /// The settings in force. A later one hides an earlier one of its type.
    pub(super) settings: Vec<Rc<dyn Any>>,
    /// Whether the config wants an optional module here. If it has no say, the tensors decide.
    pub(super) is_wanted: Option<bool>,
    pub(super) is_transposed: bool,
}

fn join(path: &str, part: &str) -> String {
    let separator = if path.is_empty() || part.is_empty() { "" } else { "." };
    format!("{path}{separator}{part}")
}

impl<'a> Scope<'a> {
    pub(super) fn root(
        checkpoint: &'a Checkpoint,
        declarations: &'a RefCell<Declarations>,
    ) -> Self {
        Self {
            checkpoint,
            declarations,
            fields: String::new(),
            names: vec![String::new()],
            settings: Vec::new(),
            is_wanted: None,
            is_transposed: false,
        }
    }

    /// Loads a module from here.
    pub fn load<M: Module>(self) -> M {
        M::load(self)
    }

    /// The place of a field that has its own name in the checkpoint.
    pub fn child(&self, field: &str) -> Self {
        self.renamed(field, &[field], &[field])
    }

    /// The place of a field that has one of `names` in safetensors, and one of `gguf` in GGUF. It is
    /// the first under which the checkpoint has anything, or else the first.
    pub fn renamed(&self, field: &str, names: &[&str], gguf: &[&str]) -> Self {
        let parts = if self.checkpoint.format() == Format::Gguf { gguf } else { names };
        let place = |part: &&str| {
            let names = self.names.iter().map(|name| join(name, part)).collect();
            Self { fields: join(&self.fields, field), names, is_wanted: None, ..self.clone() }
        };
        let present = parts.iter().map(place).find(|place| parts.len() == 1 || place.is_present());
        present.unwrap_or_else(|| place(parts.first().unwrap_or(&field)))
    }

    /// Takes weights that the checkpoint lacks here from `other`, unless the config sets one of the
    /// keys to false.
    pub fn tied(mut self, other: &Self, keys: &[&str]) -> Self {
        if !keys.iter().any(|key| self.look_up(key).is_some_and(|(_, value)| value == false)) {
            self.names.extend_from_slice(&other.names);
        }
        self
    }

    /// Lets the checkpoint have tensors of this name, or under it, that nothing uses.
    pub fn ignore(self, name: &str) -> Self {
        self.declarations.borrow_mut().ignored.insert(join(&self.names[0], name));
        self
    }

    /// Says that safetensors hold each [`Projection`](crate::Projection) from here down as
    /// `[In, Out]`. It is transposed as it loads. GGUF always has `[Out, In]`.
    pub fn transposed(self) -> Self {
        Self { is_transposed: self.checkpoint.format() == Format::Safetensors, ..self }
    }

    pub(crate) fn owner(&self) -> Owner {
        let in_file = self.names[0].rsplit_once('.').map_or("", |(layer, _)| layer).into();
        Owner { model: self.declarations.borrow().model, layer: self.layer(), in_file }
    }

    fn layer(&self) -> Arc<str> {
        self.fields.rsplit_once('.').map_or(&*self.fields, |(layer, _)| layer).into()
    }

    pub(crate) fn declare_weight(&self, mut sizes: Vec<Size>, role: Role) -> WeightId {
        let name = self.names.iter().find(|name| self.checkpoint.tensors().contains_key(*name));
        let name = name.unwrap_or(&self.names[0]).clone();
        let is_transposed = self.is_transposed && role == Role::Projection;
        if is_transposed {
            sizes.reverse();
        }
        let weights = &mut self.declarations.borrow_mut().weights;
        weights.push(DeclaredWeight { name, layer: self.layer(), sizes, role, is_transposed });
        WeightId(weights.len() - 1)
    }

    pub(crate) fn declare_state(&self, kind: StateKind, sizes: Vec<Size>) -> StateId {
        let states = &mut self.declarations.borrow_mut().states;
        states.push((kind, sizes, self.layer()));
        StateId(states.len() - 1)
    }

    pub(super) fn is_present(&self) -> bool {
        let is_tensor = |name| self.checkpoint.tensors().contains_key(name);
        self.names.iter().any(is_tensor) || self.names_below().next().is_some()
    }

    /// How many numbered children there are: `size` if that is known, or else as many as the
    /// checkpoint has.
    pub(super) fn count(&self, size: &Size) -> usize {
        let known = self.declarations.borrow().sizes.eval(size);
        let count = known.unwrap_or_else(|_| {
            let indices =
                self.names_below().filter_map(|rest| rest.split('.').next()?.parse().ok());
            let count = indices.max().unwrap_or(0usize).saturating_add(1);
            let sizes = &mut self.declarations.borrow_mut().sizes;
            if let Solved::Gives(binding) = sizes.solve(size, count) {
                sizes.bind(binding).expect("`solve` gives only unbound names");
            }
            count
        });
        if count > MAX_REPEATS {
            self.fail(format!(
                "`{}` would have {count} blocks; the limit is {MAX_REPEATS}",
                self.fields
            ));
        }
        // After a failure the model is thrown away, so there is no need to build the rest.
        if self.declarations.borrow().failure.is_some() { 0 } else { count }
    }

    /// Keeps the first failure, to be returned once the model has been walked.
    pub(super) fn fail(&self, problem: String) {
        let error = Error::Config(format!("{}: {problem}", self.checkpoint.name()));
        self.declarations.borrow_mut().failure.get_or_insert(error);
    }

    /// What follows this scope's name in each tensor name that starts with it.
    fn names_below(&self) -> impl Iterator<Item = &'a str> {
        let tensors = self.checkpoint.tensors();
        self.names.iter().flat_map(move |name| {
            let prefix = if name.is_empty() { String::new() } else { format!("{name}.") };
            let from_prefix =
                tensors.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
            from_prefix.map_while(move |(name, _)| name.strip_prefix(&prefix))
        })
    }
}
