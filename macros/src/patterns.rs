//! `rearrange!` and `einsum!`. Both number the axes that their patterns name, by their spelling.

use crate::types::{DimSyntax, MAX_RANK, ShapeSyntax};
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Error, Result, Token, Type,
    parse::{Parse, ParseStream},
};

/// `a[..], b[..] -> [..]`
pub struct Formula {
    terms: Vec<Term>,
    result: ShapeSyntax,
}

struct Term {
    tensor: TokenStream,
    pattern: ShapeSyntax,
    span: Span,
}

const USAGE: &str = "expected a tensor and its pattern, and then the result's: `x[Rows, Columns] -> [Columns, Rows]`";

impl Parse for Formula {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut terms = vec![input.parse()?];
        while input.parse::<Option<Token![,]>>()?.is_some() {
            terms.push(input.parse()?);
        }
        input.parse::<Token![->]>().map_err(|error| Error::new(error.span(), USAGE))?;
        let result;
        syn::bracketed!(result in input);
        input.parse::<Option<Token![,]>>()?;
        Ok(Self { terms, result: result.parse()? })
    }
}

impl Parse for Term {
    fn parse(input: ParseStream) -> Result<Self> {
        let (start, mut tokens) = (input.span(), Vec::new());
        while !(input.is_empty() || input.peek(Token![,]) || input.peek(Token![->])) {
            tokens.push(input.parse::<TokenTree>()?);
        }
        match tokens.pop() {
            Some(TokenTree::Group(group))
                if group.delimiter() == Delimiter::Bracket && !tokens.is_empty() =>
            {
                let (tensor, pattern) =
                    (tokens.into_iter().collect(), syn::parse2(group.stream())?);
                Ok(Self { tensor, pattern, span: group.span() })
            }
            _ => Err(Error::new(start, USAGE)),
        }
    }
}

impl Term {
    /// With `splits`, an axis that is written as a product may be a dim that is declared to be one.
    fn checked(&self, splits: bool) -> TokenStream {
        let Self { tensor, pattern, span } = self;
        let kinds = pattern.dims.iter().map(|dim| match splits && dim.factors.len() > 1 {
            true => quote!(::ggshape::Product),
            false => quote!(::ggshape::Whole),
        });
        quote_spanned! {*span=>
            ::ggshape::__private::Pattern::<#pattern, (#(#kinds,)*)>(::core::marker::PhantomData).check(#tensor)
        }
    }
}

fn spelling(dim: &Type) -> String {
    let text = dim.to_token_stream().to_string().replace(' ', "");
    let literal = text.strip_prefix("::ggshape::Fixed<").and_then(|rest| rest.strip_suffix('>'));
    literal.unwrap_or(&text).into()
}

fn factors(shape: &ShapeSyntax) -> (Vec<&Type>, Vec<usize>) {
    let counts = shape.dims.iter().map(|dim| dim.factors.len()).collect();
    (shape.dims.iter().flat_map(|dim| &dim.factors).collect(), counts)
}

impl Formula {
    pub fn rearrange(&self) -> Result<TokenStream> {
        let (term, result) = match &self.terms[..] {
            [term] => (term, &self.result),
            terms => return Err(Error::new(terms[1].span, "`rearrange!` takes one tensor")),
        };
        let ((inputs, splits), (outputs, merges)) = (factors(&term.pattern), factors(result));
        if inputs.len() > MAX_RANK {
            return Err(Error::new(
                term.span,
                "a pattern has at most six factors; rearrange in two steps",
            ));
        }
        // A factor that appears twice, such as a `2`, keeps its order.
        let mut order = Vec::new();
        for output in outputs {
            let name = spelling(output);
            let at =
                (0..inputs.len()).find(|at| !order.contains(at) && spelling(inputs[*at]) == name);
            let message = format!("the input has no `{name}` left to put here");
            order.push(at.ok_or_else(|| Error::new_spanned(output, message))?);
        }
        if let Some(dropped) = (0..inputs.len()).find(|at| !order.contains(at)).map(|at| inputs[at])
        {
            return Err(Error::new_spanned(
                dropped,
                format!("`{}` is missing from the result", spelling(dropped)),
            ));
        }
        let checked = term.checked(true);
        Ok(
            quote!(#checked.rearrange::<(#(#inputs,)*), #result>(&[#(#splits),*], &[#(#order),*], &[#(#merges),*])),
        )
    }

    pub fn einsum(&self) -> Result<TokenStream> {
        let names: Vec<String> = self
            .terms
            .iter()
            .flat_map(|term| &term.pattern.dims)
            .map(|dim| spelling(&dim.ty))
            .collect();
        let labels = |shape: &ShapeSyntax| {
            shape.dims.iter().try_fold(Vec::new(), |mut labels, DimSyntax { ty, .. }| {
                let name = spelling(ty);
                match names.iter().position(|known| *known == name) {
                    Some(label) if !labels.contains(&label) => labels.push(label),
                    Some(_) => {
                        return Err(Error::new_spanned(
                            ty,
                            format!("`{name}` appears twice; `rename` one of these axes first"),
                        ));
                    }
                    None => {
                        return Err(Error::new_spanned(
                            ty,
                            format!("no input has an axis `{name}`"),
                        ));
                    }
                }
                Ok(labels)
            })
        };
        let terms = self.terms.iter().map(|term| {
            let (checked, labels) = (term.checked(false), labels(&term.pattern)?);
            Ok(quote!((#checked, &[#(#labels),*])))
        });
        let (terms, result) = (terms.collect::<Result<Vec<_>>>()?, &self.result);
        let kept = labels(result)?;
        Ok(quote!(::ggshape::__private::Term::einsum::<#result>(&[#(#terms),*], &[#(#kept),*])))
    }
}
