//! The procedural macros of `ggshape`, which re-exports and documents them.
#![forbid(unsafe_code)]
#![allow(missing_docs)]

mod attributes;
mod crate_name;
mod dims;
mod embed;
mod model;
mod module;
mod outline;
mod patterns;
mod types;

use crate_name::localise;
use proc_macro::TokenStream;
use quote::quote;
use syn::parse_macro_input;
use types::ShapeSyntax;

#[proc_macro]
pub fn dims(input: TokenStream) -> TokenStream {
    localise(parse_macro_input!(input as dims::Dims).expand())
}

#[proc_macro]
pub fn model(input: TokenStream) -> TokenStream {
    localise(parse_macro_input!(input as model::Models).expand())
}

#[proc_macro]
pub fn rearrange(input: TokenStream) -> TokenStream {
    let formula = parse_macro_input!(input as patterns::Formula);
    localise(formula.rearrange().unwrap_or_else(syn::Error::into_compile_error))
}

#[proc_macro]
pub fn einsum(input: TokenStream) -> TokenStream {
    let formula = parse_macro_input!(input as patterns::Formula);
    localise(formula.einsum().unwrap_or_else(syn::Error::into_compile_error))
}

#[proc_macro]
pub fn include_weights(input: TokenStream) -> TokenStream {
    let inclusion = parse_macro_input!(input as embed::Inclusion);
    localise(inclusion.expand().unwrap_or_else(syn::Error::into_compile_error))
}

#[proc_macro_attribute]
pub fn module(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    localise(module::expand(parse_macro_input!(item)))
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn Tensor(input: TokenStream) -> TokenStream {
    let shape = parse_macro_input!(input as ShapeSyntax);
    localise(quote!(::ggshape::Tensor<#shape>))
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn Array(input: TokenStream) -> TokenStream {
    let shape = parse_macro_input!(input as ShapeSyntax);
    localise(quote!(::ggshape::Array<#shape>))
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn Param(input: TokenStream) -> TokenStream {
    let shape = parse_macro_input!(input as ShapeSyntax);
    localise(quote!(::ggshape::Param<#shape>))
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn State(input: TokenStream) -> TokenStream {
    let shape = parse_macro_input!(input as ShapeSyntax);
    localise(quote!(::ggshape::State<#shape>))
}
