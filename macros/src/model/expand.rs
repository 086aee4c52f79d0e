//! Every token of a step's code carries that step's span, so the compiler underlines the step.

use super::{Model, Step};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Expr, ExprLit, Field, GenericArgument, Ident, Lit, LitInt, PathArguments, PathSegment, Type,
    parse_quote,
};

impl Model {
    pub(super) fn expand(self) -> TokenStream {
        let Self { attributes, visibility, name, generics, input, output, output_span, steps } =
            self;
        let this = Ident::new("self", Span::call_site());
        let (fields, body) = match &steps {
            Ok(steps) => {
                let output_width = output.dims.last().and_then(|dim| dim.literal.as_ref());
                let statements = statements(&this, steps, output_width);
                let x = value(output_span);
                (
                    layers(steps),
                    quote_spanned!(output_span=> #statements ::ggshape::Tensor::declared_as(#x)),
                )
            }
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

        let x = value(Span::call_site());
        let (impl_generics, type_generics, _) = generics.split_for_impl();
        quote! {
            #module

            impl #impl_generics #name #type_generics {
                /// Applies the model's steps in order.
                pub fn forward(&#this, #x: ::ggshape::Tensor<#input>) -> ::ggshape::Tensor<#output> {
                    #body
                }
            }

            impl #impl_generics ::ggshape::Forward for #name #type_generics {
                type Input = ::ggshape::Tensor<#input>;
                type Output = ::ggshape::Tensor<#output>;
                fn forward(&self, input: Self::Input) -> Self::Output {
                    Self::forward(self, input)
                }
            }
        }
    }
}

/// The variable that holds the tensor so far.
fn value(span: Span) -> Ident {
    Ident::new("_flowing", span)
}

fn layers(steps: &[Step]) -> Vec<&Field> {
    let of_step = |step| match step {
        &Step::Layer(ref field) => vec![&**field],
        Step::Residual { steps, .. } => layers(steps),
        Step::Op { .. } => Vec::new(),
    };
    steps.iter().flat_map(of_step).collect()
}

/// `end_width` is the size of the last axis after these steps, where that is a literal.
fn statements(this: &Ident, steps: &[Step], end_width: Option<&LitInt>) -> TokenStream {
    let expand_step = |(index, step): (usize, &Step)| match step {
        Step::Layer(field) => layer(this, field),
        Step::Op { method, arguments } => {
            let (span, label) = (method.span(), method.to_string());
            let x = value(span);
            let next_width =
                layers(&steps[index..]).first().map_or(end_width, |next| input_width(&next.ty));
            let fold = next_width.filter(|_| method == "flatten").map(|width| fold(width, span));
            quote_spanned!(span=> let #x = #x.#method(#(#arguments),*).label(#label); #fold)
        }
        Step::Residual { keyword, steps } => {
            let (x, branch) = (value(keyword.span()), statements(this, steps, None));
            quote_spanned!(keyword.span()=> let #x = #x.residual({ #branch #x }).label("residual");)
        }
    };
    steps.iter().enumerate().map(expand_step).collect()
}

fn layer(this: &Ident, field: &Field) -> TokenStream {
    let span = field.ident.as_ref().map_or_else(Span::call_site, Ident::span);
    let (name, x, this) =
        (&field.ident, value(span), Ident::new("self", this.span().located_at(span)));
    match last_segment(&field.ty) {
        Some(segment) if segment.ident == "Repeat" => quote_spanned! {span=>
            let #x = #this.#name.iter().fold(#x, |#x, layer| ::ggshape::Tensor::declared_as(layer.forward(#x)));
        },
        _ => quote_spanned!(span=> let #x = #this.#name.forward(#x);),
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
    let (x, at_width) = (value(step), value(width.span()));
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
