//! `model!`. It expands to a `#[module]` struct and a `forward` in plain Rust.

mod expand;
mod parse;

use crate::types::ShapeSyntax;
use proc_macro2::{Span, TokenStream};
use syn::{Attribute, BinOp, Error, Expr, Field, Generics, Ident, Pat, Visibility};

pub struct Models(Vec<Model>);

struct Model {
    attributes: Vec<Attribute>,
    visibility: Visibility,
    name: Ident,
    generics: Generics,
    /// `for<..>`: dims that `forward` is generic over, where the struct is not.
    call_generics: Generics,
    /// The first is the one that flows into the steps.
    inputs: Vec<(Ident, ShapeSyntax)>,
    /// Each with the brackets around it.
    outputs: Vec<(ShapeSyntax, Span)>,
    /// A mistake among the steps still leaves a model that other code can name.
    steps: Result<Vec<Step>, Error>,
}

enum Step {
    /// `name: Type` or `name: Type(arguments)`
    Layer { field: Box<Field>, arguments: Vec<TokenStream> },
    /// `method` or `method(arguments)`
    Op { method: Ident, arguments: Vec<TokenStream> },
    /// `+ value`, and likewise for the other operators
    Operator(BinOp, Box<Expr>),
    /// `residual { steps }`
    Residual { keyword: Ident, steps: Vec<Step> },
    /// `let pattern` or `let pattern = { steps }`
    Let { pattern: Box<Pat>, steps: Vec<Step> },
    /// `from value`
    From(Box<Expr>),
}

impl Models {
    pub fn expand(self) -> TokenStream {
        self.0.into_iter().map(Model::expand).collect()
    }
}

/// The variable that holds the tensor so far.
fn flowing(span: Span) -> Ident {
    Ident::new("_flowing", span)
}

fn layers(steps: &[Step]) -> Vec<&Field> {
    let fields = steps.iter().flat_map(|step| match step {
        Step::Layer { field, .. } => vec![&**field],
        Step::Residual { steps, .. } | Step::Let { steps, .. } => layers(steps),
        _ => Vec::new(),
    });
    fields.collect()
}
