use super::{Model, Models, Step, flowing, layers};
use crate::types::ShapeSyntax;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use std::collections::HashSet;
use syn::{
    Attribute, Error, Expr, Generics, Ident, Pat, Result, Token, Type, TypePath,
    parse::{Parse, ParseStream, Parser},
    parse_quote,
    spanned::Spanned,
    token::{Brace, Bracket, Paren},
};

impl Parse for Models {
    fn parse(input: ParseStream) -> Result<Self> {
        let models = std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse()));
        models.collect::<Result<_>>().map(Self)
    }
}

impl Parse for Model {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let (visibility, name, generics) = (input.parse()?, input.parse()?, input.parse()?);
        in_heading(input.parse::<Token![:]>())?;
        let is_generic = input.parse::<Option<Token![for]>>()?.is_some();
        let call_generics = if is_generic { input.parse()? } else { Generics::default() };
        let inputs = match input.peek(Paren) {
            true => several(input, named_shape)?,
            false => vec![(flowing(Span::call_site()), shape(input)?.0)],
        };
        in_heading(input.parse::<Token![->]>())?;
        let outputs = if input.peek(Paren) { several(input, shape)? } else { vec![shape(input)?] };

        let body;
        syn::braced!(body in input);
        let steps =
            steps.parse2(body.parse()?).and_then(|steps| check_names(&steps).map(|()| steps));
        Ok(Self { attributes, visibility, name, generics, call_generics, inputs, outputs, steps })
    }
}

fn in_heading<T>(outcome: Result<T>) -> Result<T> {
    let message = "a model starts like `Name: [Batch, 784] -> [Batch, 10]`, or names several inputs: `(x: [..], mask: [..])`";
    outcome.map_err(|error| Error::new(error.span(), message))
}

fn several<T>(input: ParseStream, item: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let list;
    syn::parenthesized!(list in input);
    let mut items = vec![item(&list)?];
    while list.parse::<Option<Token![,]>>()?.is_some() && !list.is_empty() {
        items.push(item(&list)?);
    }
    Ok(items)
}

fn named_shape(input: ParseStream) -> Result<(Ident, ShapeSyntax)> {
    let name = in_heading(input.parse())?;
    in_heading(input.parse::<Token![:]>())?;
    Ok((name, shape(input)?.0))
}

fn shape(input: ParseStream) -> Result<(ShapeSyntax, Span)> {
    if !input.peek(Bracket) {
        return in_heading(Err(input.error("")));
    }
    let dims;
    let brackets = syn::bracketed!(dims in input);
    Ok((dims.parse()?, brackets.span.join()))
}

fn steps(input: ParseStream) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    while !input.is_empty() {
        steps.push(input.parse()?);
        if !input.is_empty() && input.parse::<Token![,]>().is_err() {
            return Err(input.error("expected a `,` between steps"));
        }
    }
    Ok(steps)
}

fn block(input: ParseStream) -> Result<Vec<Step>> {
    let inner;
    syn::braced!(inner in input);
    steps(&inner)
}

impl Parse for Step {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        if input.peek(Ident) && input.peek2(Token![:]) {
            let (name, _, ty): (Ident, Token![:], TypePath) =
                (input.parse()?, input.parse()?, input.parse()?);
            let field = Box::new(parse_quote!(#(#attributes)* pub #name: #ty));
            return Ok(Self::Layer { field, arguments: arguments(input)? });
        } else if let Some(attribute) = attributes.first() {
            return Err(Error::new_spanned(attribute, "only a layer takes attributes"));
        } else if input.parse::<Option<Token![let]>>()?.is_some() {
            let pattern = Box::new(input.call(Pat::parse_single)?);
            let steps = match input.parse::<Option<Token![=]>>()? {
                Some(_) if input.peek(Brace) => block(input)?,
                Some(_) => return Err(input.error("a branch is in braces: `let name = { steps }`")),
                None => Vec::new(),
            };
            return Ok(Self::Let { pattern, steps });
        } else if input.peek(Token![+])
            || input.peek(Token![-])
            || input.peek(Token![*])
            || input.peek(Token![/])
        {
            return Ok(Self::Operator(input.parse()?, input.parse()?));
        }

        let name: Ident = input.parse()?;
        if input.peek(Token![<]) || name.to_string().starts_with(char::is_uppercase) {
            let message = format!(
                "a layer needs a name for its weights, as in `layer: {name}<..>`; ops are in lower case"
            );
            Err(Error::new(name.span(), message))
        } else if name == "from" {
            input.parse().map(Self::From)
        } else if !input.peek(Brace) {
            Ok(Self::Op { method: name, arguments: arguments(input)? })
        } else if name == "residual" {
            Ok(Self::Residual { keyword: name, steps: block(input)? })
        } else {
            Err(Error::new(name.span(), "a block is `residual { .. }` or `let name = { .. }`"))
        }
    }
}

fn arguments(input: ParseStream) -> Result<Vec<TokenStream>> {
    if !input.peek(Paren) {
        return Ok(Vec::new());
    }
    let list;
    syn::parenthesized!(list in input);
    Ok(list.parse_terminated(argument, Token![,])?.into_iter().collect())
}

/// An expression, or a type such as `Win<2, 2>` that stands for its only value.
fn argument(input: ParseStream) -> Result<TokenStream> {
    if input.peek(Ident) && input.peek2(Token![<]) {
        let ty: Type = input.parse()?;
        return Ok(quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default()));
    }
    input.parse().map(Expr::into_token_stream)
}

fn check_names(steps: &[Step]) -> Result<()> {
    let mut seen = HashSet::new();
    match layers(steps).into_iter().flat_map(|field| &field.ident).find(|&name| !seen.insert(name))
    {
        Some(name) => {
            Err(Error::new(name.span(), format!("there is already a layer named `{name}`")))
        }
        None => Ok(()),
    }
}
