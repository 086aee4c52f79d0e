//! `dims!`

use crate::types::DimSyntax;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Ident, Result, Token, Type,
    parse::{Parse, ParseStream},
    punctuated::Punctuated,
};

pub struct Dims(Punctuated<Declaration, Token![,]>);

struct Declaration {
    attributes: Vec<Attribute>,
    is_dyn: bool,
    name: Ident,
    value: Option<DimSyntax>,
    divisor: Option<DimSyntax>,
}

impl Parse for Dims {
    fn parse(input: ParseStream) -> Result<Self> {
        Punctuated::parse_terminated(input).map(Self)
    }
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let (is_dyn, name) = (input.parse::<Option<Token![dyn]>>()?.is_some(), input.parse()?);
        if is_dyn && input.peek(Token![=]) {
            return Err(input.error("a `dyn` dim has no one size, so it equals nothing"));
        }
        let value = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        let has_divisor = value.is_some() && input.parse::<Option<Token![/]>>()?.is_some();
        let divisor = has_divisor.then(|| input.parse()).transpose()?;
        if input.peek(Token![*])
            || divisor.as_ref().is_some_and(|dim: &DimSyntax| dim.factors.len() > 1)
        {
            return Err(syn::Error::new_spanned(
                name,
                "divide by one name or number; name a product first",
            ));
        }
        Ok(Self { attributes, is_dyn, name, value, divisor })
    }
}

impl Dims {
    pub fn expand(self) -> TokenStream {
        self.0.iter().map(Declaration::expand).collect()
    }
}

impl Declaration {
    fn expand(&self) -> TokenStream {
        let Self { attributes, name, .. } = self;
        // Errors point at this declaration, and should show the name and not the whole macro.
        let declaration = quote_spanned!(name.span()=> pub struct #name;);
        let impls = if self.is_dyn { self.dyn_impls() } else { self.named_impls() };
        quote! {
            #(#attributes)*
            #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
            #[allow(missing_docs)]
            #declaration
            #impls
        }
    }

    fn named_impls(&self) -> TokenStream {
        let (name, text) = (&self.name, self.name.to_string());
        let (definition, facts) = self.definition().unzip();
        let definition = definition.map(|dim| {
            quote! {
                const FIXED: ::core::option::Option<usize> = <#dim as ::ggshape::Dim>::FIXED;
                fn definition() -> ::core::option::Option<::ggshape::Size> {
                    ::core::option::Option::Some(<#dim as ::ggshape::Dim>::size())
                }
            }
        });
        quote! {
            #[diagnostic::do_not_recommend]
            impl ::ggshape::Named for #name {
                const NAME: &'static str = #text;
                #definition
            }
            #facts
        }
    }

    fn dyn_impls(&self) -> TokenStream {
        let (name, text) = (&self.name, self.name.to_string());
        quote! {
            impl #name {
                /// The size that this dim has in the inputs, for a plan.
                pub fn is(self, size: usize) -> ::ggshape::Binding {
                    ::ggshape::Binding::of_dyn::<Self>(#text, size)
                }
            }

            #[diagnostic::do_not_recommend]
            impl ::ggshape::Dim for #name {
                const FIXED: ::core::option::Option<usize> = ::core::option::Option::None;
                fn size() -> ::ggshape::Size {
                    Self.is(1).unbound()
                }
            }

            #[diagnostic::do_not_recommend]
            impl ::ggshape::Extent for #name {
                type Pred = Self; type Half = Self; type Third = Self; type Fifth = Self; type Seventh = Self;
                type Succ = Self; type Twice = Self; type Thrice = Self; type Fivefold = Self; type Sevenfold = Self;
            }
        }
    }

    /// The dim that this one equals, and what follows from that.
    fn definition(&self) -> Option<(TokenStream, TokenStream)> {
        let (name, dim @ DimSyntax { ty: value, .. }) = (&self.name, self.value.as_ref()?);
        let Some(divisor) = &self.divisor else {
            let factors = dim
                .sides()
                .map(|(outer, inner)| quote!(impl ::ggshape::Factors<#outer, #inner> for #name {}));
            return Some((value.to_token_stream(), factors.unwrap_or_default()));
        };
        let message = format!("`{name}` is not a whole number: the division leaves a remainder");
        let divisor: &Type = &divisor.ty;
        let check = quote_spanned! {name.span()=>
            const _: () = ::core::assert!(::ggshape::Quotient::<#value, #divisor>::IS_WHOLE, #message);
        };
        let facts = quote!(#check impl ::ggshape::Factors<#divisor, #name> for #value {});
        Some((quote!(::ggshape::Quotient<#value, #divisor>), facts))
    }
}
