//! The compiler's counterpart of a `Scope`.

use super::{Field, Header, text::Text};

/// A module's name, and the header's entries for it and for what it is tied to.
pub struct Place<'a> {
    pub parent: Option<&'a Place<'a>>,
    pub part: &'a str,
    pub own: Option<usize>,
    pub tie: Option<usize>,
    pub is_transposed: bool,
}

impl<'a> Place<'a> {
    pub const fn child(&'a self, part: &'a str, header: &Header) -> Self {
        let path = part.as_bytes();
        let (own, tie) = (header.find(self.own, path), header.find(self.tie, path));
        Self { parent: Some(self), part, own, tie, is_transposed: self.is_transposed }
    }

    /// At the first of the field's names that the file has, or else at the first.
    pub const fn of_field(&'a self, field: &Field, header: &Header) -> Self {
        let names = if header.is_gguf { field.gguf } else { field.names };
        let mut untried = names;
        while let [name, rest @ ..] = untried {
            let place = self.child(name, header);
            if place.is_present() {
                return place;
            }
            untried = rest;
        }
        self.child(names[0], header)
    }

    pub const fn is_present(&self) -> bool {
        self.own.is_some() || self.tie.is_some()
    }

    /// Returns whether the name is more than nothing.
    pub const fn write_name<const N: usize>(&self, report: &mut Text<N>) -> bool {
        let Some(parent) = self.parent else { return false };
        let (has_start, has_end) = (parent.write_name(report), !self.part.is_empty());
        report.push(if has_start && has_end { "." } else { "" }).push(self.part);
        has_start || has_end
    }
}
