//! The procedural macros of `ggshape`, which re-exports and documents them.
#![forbid(unsafe_code)]
#![allow(missing_docs)]

mod attributes;
mod dims;
mod model;
mod module;
mod patterns;
mod types;

use proc_macro::TokenStream;
use quote::quote;
use syn::parse_macro_input;
use types::ShapeSyntax;

#[proc_macro]
pub fn dims(input: TokenStream) -> TokenStream {
    parse_macro_input!(input as dims::Dims).expand().into()
}

#[proc_macro]
pub fn model(input: TokenStream) -> TokenStream {
    parse_macro_input!(input as model::Models).expand().into()
}

#[proc_macro]
pub fn rearrange(input: TokenStream) -> TokenStream {
    let formula = parse_macro_input!(input as patterns::Formula);
    formula.rearrange().unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro]
pub fn einsum(input: TokenStream) -> TokenStream {
    let formula = parse_macro_input!(input as patterns::Formula);
    formula.einsum().unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro_attribute]
pub fn module(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    module::expand(parse_macro_input!(item)).into()
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn Tensor(input: TokenStream) -> TokenStream {
    let shape = parse_macro_input!(input as ShapeSyntax);
    quote!(::ggshape::Tensor<#shape>).into()
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn Array(input: TokenStream) -> TokenStream {
    let shape = parse_macro_input!(input as ShapeSyntax);
    quote!(::ggshape::Array<#shape>).into()
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn Param(input: TokenStream) -> TokenStream {
    let shape = parse_macro_input!(input as ShapeSyntax);
    quote!(::ggshape::Param<#shape>).into()
}

#[proc_macro]
#[allow(non_snake_case)]
pub fn State(input: TokenStream) -> TokenStream {
    let shape = parse_macro_input!(input as ShapeSyntax);
    quote!(::ggshape::State<#shape>).into()
}
