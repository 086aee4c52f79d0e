use super::{Model, Models, Step};
use crate::types::ShapeSyntax;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use std::collections::HashSet;
use syn::{
    Attribute, Error, Expr, Field, Ident, Result, Token, Type,
    parse::{Parse, ParseStream, Parser},
    parse_quote,
    punctuated::Punctuated,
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
        expect(input.peek(Token![:]), input)?;
        input.parse::<Token![:]>()?;
        let (input_shape, _) = shape(input)?;
        expect(input.peek(Token![->]), input)?;
        input.parse::<Token![->]>()?;
        let (output, output_span) = shape(input)?;

        let body;
        syn::braced!(body in input);
        let steps = steps.parse2(body.parse()?).and_then(|steps| {
            check_names(&steps, &mut HashSet::new())?;
            Ok(steps)
        });
        Ok(Self {
            attributes,
            visibility,
            name,
            generics,
            input: input_shape,
            output,
            output_span,
            steps,
        })
    }
}

fn expect(is_there: bool, input: ParseStream) -> Result<()> {
    let message = "a model starts like `Name: [Batch, 784] -> [Batch, 10]`";
    if is_there { Ok(()) } else { Err(input.error(message)) }
}

fn shape(input: ParseStream) -> Result<(ShapeSyntax, Span)> {
    expect(input.peek(Bracket), input)?;
    let dims;
    let brackets = syn::bracketed!(dims in input);
    Ok((dims.parse()?, brackets.span.join()))
}

fn steps(input: ParseStream) -> Result<Vec<Step>> {
    Ok(Punctuated::<Step, Token![,]>::parse_terminated(input)?.into_iter().collect())
}

impl Parse for Step {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let name: Ident = input.parse()?;
        if input.parse::<Option<Token![:]>>()?.is_some() {
            let ty: Type = input.parse()?;
            let field: Field = parse_quote!(#(#attributes)* pub #name: #ty);
            return Ok(Self::Layer(Box::new(field)));
        }
        if let Some(attribute) = attributes.first() {
            return Err(Error::new_spanned(attribute, "only a layer takes attributes"));
        }
        if input.peek(Token![<]) || name.to_string().starts_with(char::is_uppercase) {
            let message = format!(
                "a layer needs a name for its weights, as in `layer: {name}<..>`; ops are in lower case"
            );
            return Err(Error::new(name.span(), message));
        }

        let inner;
        if input.peek(Brace) {
            if name != "residual" {
                return Err(Error::new(name.span(), "the only block is `residual { .. }`"));
            }
            syn::braced!(inner in input);
            return Ok(Self::Residual { keyword: name, steps: steps(&inner)? });
        }
        let mut arguments = Vec::new();
        if input.peek(Paren) {
            syn::parenthesized!(inner in input);
            arguments.extend(inner.parse_terminated(argument, Token![,])?);
        }
        Ok(Self::Op { method: name, arguments })
    }
}

/// An expression, or a type such as `Win<2, 2>` that stands for its only value.
fn argument(input: ParseStream) -> Result<TokenStream> {
    if input.peek(Ident) && input.peek2(Token![<]) {
        let ty: Type = input.parse()?;
        return Ok(quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default()));
    }
    input.parse().map(Expr::into_token_stream)
}

fn check_names<'a>(steps: &'a [Step], seen: &mut HashSet<&'a Ident>) -> Result<()> {
    steps.iter().try_for_each(|step| match step {
        Step::Layer(field) => match field.ident.as_ref().filter(|&name| !seen.insert(name)) {
            Some(name) => {
                Err(Error::new(name.span(), format!("there is already a layer named `{name}`")))
            }
            None => Ok(()),
        },
        Step::Residual { steps, .. } => check_names(steps, seen),
        Step::Op { .. } => Ok(()),
    })
}
