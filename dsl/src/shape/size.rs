//! Dims at run time: expressions over names, and the sizes that the names are bound to.

use super::Binding;
use ggshape_runtime::{Error, Result};
use std::{any::TypeId, fmt};

/// How a [`Dim`](super::Dim)'s size is worked out.
#[derive(Debug, Clone)]
pub struct Size(pub(super) Term);

#[derive(Debug, Clone)]
pub(super) enum Term {
    Fixed(usize),
    Name(Name),
    Times(Box<[Size; 2]>),
    Plus(Box<[Size; 2]>),
    Quotient(Box<[Size; 2]>),
    Minus(Box<Size>, usize),
    Strided(Box<Size>, usize),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Name {
    pub id: TypeId,
    pub text: &'static str,
    pub definition: fn() -> Option<Size>,
    /// It has no one size, so nothing binds it, and it fits any.
    pub is_dyn: bool,
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Term::Fixed(size) => write!(f, "{size}"),
            Term::Name(name) => f.write_str(name.text),
            Term::Times(sides) => write!(f, "{} * {}", sides[0], sides[1]),
            Term::Plus(sides) => write!(f, "({} + {})", sides[0], sides[1]),
            Term::Quotient(sides) => write!(f, "{} / {}", sides[0], sides[1]),
            Term::Minus(size, by) => write!(f, "({size} - {by})"),
            Term::Strided(size, by) => write!(f, "ceil({size} / {by})"),
        }
    }
}

/// What follows from a size's having a certain value.
pub(crate) enum Solved {
    Fits,
    Misfit,
    /// It does, if this name has this size.
    Gives(Binding),
    /// More than one name in it is unbound.
    Unknown,
}

/// The names that are bound so far. Each model has its own, and each call extends a copy.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sizes(Vec<Binding>);

impl Sizes {
    /// Binds a name. It must not have another size already.
    pub fn bind(&mut self, binding: Binding) -> Result<()> {
        let Binding { name, size } = binding;
        match self.bound(name) {
            _ if size == 0 => Err(Error::Config(format!("`{}` must be at least 1", name.text))),
            Some(known) if known != size => {
                Err(Error::Config(format!("`{}` cannot be both {known} and {size}", name.text)))
            }
            Some(_) => Ok(()),
            None => {
                self.0.push(binding);
                Ok(())
            }
        }
    }

    /// A plan can give the `dyn` dims of its inputs a size, which holds for nothing else.
    pub fn forget_dyn(&mut self) {
        self.0.retain(|binding| !binding.name.is_dyn);
    }

    pub fn bound(&self, name: Name) -> Option<usize> {
        self.0.iter().find(|binding| binding.name.id == name.id).map(|binding| binding.size)
    }

    pub fn eval(&self, size: &Size) -> Result<usize, String> {
        Ok(match &size.0 {
            Term::Fixed(size) => *size,
            Term::Name(name) => match (self.bound(*name), (name.definition)()) {
                (Some(size), _) => size,
                (None, Some(definition)) => self.eval(&definition)?,
                (None, None) if name.is_dyn => {
                    return Err(format!("`{}` is `dyn`, so it has no one size", name.text));
                }
                (None, None) => return Err(format!("nothing gives the size of `{}`", name.text)),
            },
            Term::Times(sides) => self.eval(&sides[0])?.saturating_mul(self.eval(&sides[1])?),
            Term::Plus(sides) => self.eval(&sides[0])?.saturating_add(self.eval(&sides[1])?),
            Term::Quotient(sides) => match (self.eval(&sides[0])?, self.eval(&sides[1])?) {
                (a, b @ 1..) if a.is_multiple_of(b) => a / b,
                (a, b) => {
                    return Err(format!("`{size}` is {a} / {b}, which is not a whole number"));
                }
            },
            Term::Minus(size, by) => self.eval(size)?.saturating_sub(*by),
            Term::Strided(size, by) => self.eval(size)?.div_ceil(*by),
        })
    }

    pub fn eval_all(&self, sizes: &[Size]) -> Result<ggshape_runtime::Shape, String> {
        sizes.iter().map(|size| self.eval(size)).collect()
    }

    pub fn solve(&self, size: &Size, value: usize) -> Solved {
        match (self.eval(size), &size.0) {
            (Ok(known), _) if known == value => Solved::Fits,
            (Ok(_), _) => Solved::Misfit,
            _ if value == 0 => Solved::Misfit,
            (_, Term::Name(name)) if name.is_dyn => Solved::Fits,
            (_, Term::Plus(sides)) => match (self.eval(&sides[0]), self.eval(&sides[1])) {
                (Ok(known), _) => self.solve(&sides[1], value.saturating_sub(known)),
                (_, Ok(known)) => self.solve(&sides[0], value.saturating_sub(known)),
                _ => Solved::Unknown,
            },
            (_, Term::Minus(size, by)) => self.solve(size, value.saturating_add(*by)),
            (_, Term::Name(name)) => Solved::Gives(Binding { name: *name, size: value }),
            (_, Term::Times(sides)) => match (self.eval(&sides[0]), self.eval(&sides[1])) {
                (Ok(known), _) | (_, Ok(known)) if !value.is_multiple_of(known) => Solved::Misfit,
                (Ok(known), _) => self.solve(&sides[1], value / known),
                (_, Ok(known)) => self.solve(&sides[0], value / known),
                _ => Solved::Unknown,
            },
            (_, Term::Quotient(sides)) => match (self.eval(&sides[0]), self.eval(&sides[1])) {
                (Ok(_), Ok(_)) => Solved::Misfit,
                (Ok(known), _) if known.is_multiple_of(value) => {
                    self.solve(&sides[1], known / value)
                }
                (Ok(_), _) => Solved::Misfit,
                (_, Ok(known)) => self.solve(&sides[0], known.saturating_mul(value)),
                _ => Solved::Unknown,
            },
            _ => Solved::Unknown,
        }
    }

    /// Binds every name that these sizes and the declared equations decide, then checks the
    /// declared equations. Where sizes disagree the majority wins, so that one misshapen tensor
    /// does not get the others blamed.
    pub fn settle(&mut self, observed: &[(&Size, usize)]) -> Result<()> {
        loop {
            let declared: Vec<_> = self.declared().collect();
            let declared = declared.iter().map(|(binding, definition)| (definition, binding.size));
            let mut votes: Vec<(Binding, usize)> = Vec::new();
            for (size, value) in observed.iter().copied().chain(declared) {
                let Solved::Gives(new) = self.solve(size, value) else { continue };
                match votes
                    .iter_mut()
                    .find(|(old, _)| (old.name.id, old.size) == (new.name.id, new.size))
                {
                    Some((_, count)) => *count += 1,
                    None => votes.push((new, 1)),
                }
            }
            match votes.iter().rev().max_by_key(|(_, count)| count) {
                Some(&(winner, _)) => self.0.push(winner),
                None => break,
            }
        }
        let mut broken = self.declared().filter(|(binding, definition)| {
            matches!(self.solve(definition, binding.size), Solved::Misfit)
        });
        broken.next().map_or(Ok(()), |(Binding { name, size }, definition)| {
            let (name, values) = (name.text, self.values_in(&definition).join(", "));
            Err(Error::Config(format!(
                "`{name}` is {size}, but it is declared to be `{definition}` ({values})"
            )))
        })
    }

    /// Whether a shape has these sizes, as far as they are bound.
    pub fn admits(&self, sizes: &[Size], shape: &[usize]) -> bool {
        let mut solved = sizes.iter().zip(shape).map(|(size, &value)| self.solve(size, value));
        sizes.len() == shape.len() && solved.all(|solved| !matches!(solved, Solved::Misfit))
    }

    /// A shape in dim names, with the sizes that are known: `[Embed = 576, 10]`.
    pub fn describe(&self, sizes: &[Size]) -> String {
        let axes = sizes.iter().map(|size| match (self.eval(size), self.values_in(size)) {
            _ if matches!(size.0, Term::Fixed(_)) => size.to_string(),
            (Ok(value), _) => format!("{size} = {value}"),
            (Err(_), values) if values.is_empty() => size.to_string(),
            (Err(_), values) => format!("{size} ({})", values.join(", ")),
        });
        format!("[{}]", axes.collect::<Vec<_>>().join(", "))
    }

    fn declared(&self) -> impl Iterator<Item = (Binding, Size)> {
        self.0.iter().filter_map(|&binding| Some((binding, (binding.name.definition)()?)))
    }

    /// `Name = size` for each name in an expression whose size is known.
    fn values_in(&self, size: &Size) -> Vec<String> {
        match &size.0 {
            Term::Fixed(_) => Vec::new(),
            Term::Name(_) => {
                self.eval(size).iter().map(|value| format!("{size} = {value}")).collect()
            }
            Term::Times(sides) | Term::Plus(sides) | Term::Quotient(sides) => {
                sides.iter().flat_map(|side| self.values_in(side)).collect()
            }
            Term::Minus(size, _) | Term::Strided(size, _) => self.values_in(size),
        }
    }
}
