//! Every token of a step's code carries that step's span, so the compiler underlines the step.

use super::{Model, Step, flowing, layers};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Expr, ExprLit, Field, GenericArgument, Ident, Lit, LitInt, PathArguments, PathSegment, Type,
    parse_quote, spanned::Spanned,
};

impl Model {
    pub(super) fn expand(self) -> TokenStream {
        let Self { attributes, visibility, name, generics, call_generics, inputs, outputs, steps } =
            &self;
        let (fields, body) = match steps {
            Ok(steps) => (layers(steps), self.body(steps)),
            Err(error) => (Vec::new(), error.to_compile_error()),
        };
        // A dim may appear in the shapes alone, and Rust wants each parameter in a field.
        let parameters = generics.type_params().map(|parameter| &parameter.ident);
        let phantom = generics
            .lt_token
            .map(|_| quote!(_dims: ::core::marker::PhantomData<fn() -> (#(#parameters,)*)>));
        let module = crate::module::expand(parse_quote! {
            #(#attributes)*
            #visibility struct #name #generics { #(#[allow(missing_docs)] #fields,)* #phantom }
        });

        let names: Vec<_> = inputs.iter().map(|(name, _)| name).collect();
        let types: Vec<_> =
            inputs.iter().map(|(_, shape)| quote!(::ggshape::Tensor<#shape>)).collect();
        let output =
            one_or_tuple(outputs.iter().map(|(shape, _)| quote!(::ggshape::Tensor<#shape>)));
        let (impl_generics, type_generics, _) = generics.split_for_impl();
        let main_function = call_generics.params.is_empty().then(|| {
            let (input, pattern) = (
                one_or_tuple(types.iter().cloned()),
                one_or_tuple(names.iter().map(|name| quote!(#name))),
            );
            quote! {
                impl #impl_generics ::ggshape::Forward for #name #type_generics {
                    type Input = #input;
                    type Output = #output;
                    fn forward(&self, #pattern: Self::Input) -> Self::Output {
                        Self::forward(self, #(#names),*)
                    }
                }
            }
        });
        quote! {
            #module
            #main_function

            impl #impl_generics #name #type_generics {
                /// Applies the model's steps in order.
                pub fn forward #call_generics (&self, #(#names: #types),*) -> #output {
                    #body
                }
            }
        }
    }

    fn body(&self, steps: &[Step]) -> TokenStream {
        let (first, (last, span)) = (&self.inputs[0].0, &self.outputs[0]);
        let statements = statements(steps, last.dims.last().and_then(|dim| dim.literal.as_ref()));
        let parts: Vec<_> = self
            .outputs
            .iter()
            .enumerate()
            .map(|(at, (_, span))| format_ident!("_output{at}", span = *span))
            .collect();
        let checked = parts
            .iter()
            .map(|part| quote_spanned!(part.span()=> ::ggshape::Tensor::declared_as(#part)));
        let (x, parts, checked) = (
            flowing(*span),
            one_or_tuple(parts.iter().map(|part| quote!(#part))),
            one_or_tuple(checked),
        );
        quote_spanned!(*span=> let #x = #first; #statements let #parts = #x; #checked)
    }
}

fn one_or_tuple(items: impl ExactSizeIterator<Item = TokenStream>) -> TokenStream {
    if items.len() == 1 { items.collect() } else { quote!((#(#items),*)) }
}

/// `end_width` is the size of the last axis after these steps, where that is a literal.
fn statements(steps: &[Step], end_width: Option<&LitInt>) -> TokenStream {
    let expand_step = |(index, step): (usize, &Step)| match step {
        Step::Layer { field, arguments } => layer(field, arguments),
        Step::Op { method, arguments } => {
            let (span, label, x) = (method.span(), method.to_string(), flowing(method.span()));
            let next_width =
                layers(&steps[index..]).first().map_or(end_width, |next| input_width(&next.ty));
            let fold = next_width.filter(|_| method == "flatten").map(|width| fold(width, span));
            quote_spanned! {span=>
                let #x = ::ggshape::__private::Labelled::labelled(#x.#method(#(#arguments),*), #label);
                #fold
            }
        }
        Step::Operator(operator, value) => {
            let x = flowing(operator.span());
            quote_spanned!(operator.span()=> let #x = { let operand = #value; #x #operator operand };)
        }
        Step::Residual { keyword, steps } => {
            let (x, branch) = (flowing(keyword.span()), statements(steps, None));
            quote_spanned!(keyword.span()=> let #x = #x.residual({ #branch #x }).label("residual");)
        }
        Step::Let { pattern, steps } => {
            let (x, branch) = (flowing(pattern.span()), statements(steps, None));
            quote_spanned!(pattern.span()=> let #pattern = { #branch #x };)
        }
        Step::From(value) => {
            let x = flowing(value.span());
            quote_spanned!(value.span()=> let #x = #value;)
        }
    };
    steps.iter().enumerate().map(expand_step).collect()
}

fn layer(field: &Field, arguments: &[TokenStream]) -> TokenStream {
    let span = field.ident.as_ref().map_or_else(Span::call_site, Ident::span);
    let (name, x, this) =
        (&field.ident, flowing(span), Ident::new("self", Span::call_site().located_at(span)));
    match last_segment(&field.ty) {
        Some(segment) if segment.ident == "Repeat" || segment.ident == "Option" => {
            quote_spanned! {span=>
                let #x = #this.#name.iter().fold(#x, |#x, _layer| {
                    ::ggshape::Tensor::declared_as(_layer.forward(#x #(, #arguments)*))
                });
            }
        }
        Some(segment) if segment.ident == "Either" => quote_spanned! {span=>
            let #x = match &#this.#name {
                ::ggshape::Either::First(_layer) => _layer.forward(#x #(, #arguments)*),
                ::ggshape::Either::Second(_layer) => _layer.forward(#x #(, #arguments)*),
            };
        },
        _ => quote_spanned!(span=> let #x = #this.#name.forward(#x #(, #arguments)*);),
    }
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    let Type::Path(path) = ty else { return None };
    path.path.segments.last()
}

/// A layer's first generic argument is its input width.
fn input_width(ty: &Type) -> Option<&LitInt> {
    let PathArguments::AngleBracketed(generics) = &last_segment(ty)?.arguments else { return None };
    match generics.args.first()? {
        GenericArgument::Const(Expr::Lit(ExprLit { lit: Lit::Int(width), .. })) => Some(width),
        _ => None,
    }
}

/// Retypes a flattened axis as `width`, if its factors multiply to that. Stable Rust cannot turn an
/// arbitrary const into a typenum number, but a macro can spell it out.
fn fold(width: &LitInt, step: Span) -> TokenStream {
    let size: u64 = width.base10_parse().unwrap_or_default();
    let bits = (0..u64::BITS - size.leading_zeros()).rev().map(|bit| size >> bit & 1 == 1);
    let number = bits.fold(quote!(typenum::UTerm), |high, is_set| match is_set {
        true => quote!(typenum::UInt<#high, typenum::B1>),
        false => quote!(typenum::UInt<#high, typenum::B0>),
    });
    let (x, at_width) = (flowing(step), flowing(width.span()));
    quote_spanned! {width.span()=>
        let #x = {
            use ::ggshape::__private::typenum;
            struct LayerInput;
            impl ::ggshape::Literal for LayerInput {
                type Number = #number;
            }
            ::ggshape::__private::fold::<#width, LayerInput, _, _>(#at_width)
        };
    }
}
