//! `model!`. It expands to a `#[module]` struct and a `forward` in plain Rust.

mod expand;
mod parse;

use crate::types::ShapeSyntax;
use proc_macro2::{Span, TokenStream};
use syn::{Attribute, Error, Field, Generics, Ident, Visibility};

pub struct Models(Vec<Model>);

struct Model {
    attributes: Vec<Attribute>,
    visibility: Visibility,
    name: Ident,
    generics: Generics,
    input: ShapeSyntax,
    output: ShapeSyntax,
    /// The brackets around the output's shape.
    output_span: Span,
    /// A mistake among the steps still leaves a model that other code can name.
    steps: Result<Vec<Step>, Error>,
}

enum Step {
    /// `name: Type`
    Layer(Box<Field>),
    /// `method` or `method(arguments)`
    Op { method: Ident, arguments: Vec<TokenStream> },
    /// `residual { steps }`
    Residual { keyword: Ident, steps: Vec<Step> },
}

impl Models {
    pub fn expand(self) -> TokenStream {
        self.0.into_iter().map(Model::expand).collect()
    }
}
