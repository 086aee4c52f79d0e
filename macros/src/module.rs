//! `#[module]`

use crate::{
    attributes::{Directions, field_name},
    outline,
    types::rewrite_dims,
};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Error, Field, Fields, Ident, ItemStruct, spanned::Spanned};

/// The struct and its `Module` impl. Both are emitted despite mistakes, so that code which uses
/// them adds no errors of its own.
pub fn expand(mut item: ItemStruct) -> TokenStream {
    let mut errors = TokenStream::new();
    let own = Directions::take(&mut item.attrs, &mut errors);
    if own.name.is_some() || own.gguf.is_some() || own.tied.is_some() {
        let message = "`name`, `gguf` and `tied` go on a field, not on the struct";
        errors.extend(Error::new_spanned(&item.ident, message).into_compile_error());
    }
    if matches!(item.fields, Fields::Unnamed(_)) {
        let message = "a module's fields need names: they are the names of its weights";
        errors.extend(Error::new_spanned(&item.fields, message).into_compile_error());
    }
    let directions: Vec<Directions> = (item.fields.iter_mut())
        .map(|field| {
            rewrite_dims(&mut field.ty);
            Directions::take(&mut field.attrs, &mut errors)
        })
        .collect();

    let scope = Ident::new("_scope", Span::mixed_site());
    let fields: Vec<(&Field, &Directions)> = item.fields.iter().zip(&directions).collect();
    let loads = fields.iter().zip(item.fields.members()).map(|(&(field, directions), member)| {
        let (own_scope, calls) = (child(&scope, field, directions), &directions.calls);
        let tie = directions.tied.as_ref().map(|(other, key)| {
            let Some((field, directions)) =
                fields.iter().find(|(field, _)| field.ident.as_ref() == Some(other))
            else {
                let error =
                    Error::new_spanned(other, format!("there is no field `{other}` to tie to"));
                errors.extend(error.into_compile_error());
                return TokenStream::new();
            };
            let (other, key) = (child(&scope, field, directions), key.iter());
            quote!(.tied(&#other, &[#(#key),*]))
        });
        let ty = &field.ty;
        quote_spanned!(ty.span()=> #member: #own_scope #tie #calls.load::<#ty>())
    });
    let loads: Vec<TokenStream> = loads.collect();

    let outline = outline::expand(&own, &fields);
    let (name, calls) = (&item.ident, own.calls);
    let (impl_generics, type_generics, where_clause) = item.generics.split_for_impl();
    quote! {
        #errors
        #item

        impl #impl_generics #name #type_generics #where_clause {
            #outline
        }

        #[diagnostic::do_not_recommend]
        impl #impl_generics ::ggshape::Module for #name #type_generics #where_clause {
            const OUTLINE: ::ggshape::__private::Outline = Self::__outline::<()>();

            fn load(#scope: ::ggshape::Scope<'_>) -> Self {
                let #scope = #scope #calls;
                Self { #(#loads),* }
            }
        }
    }
}

fn child(scope: &Ident, field: &Field, directions: &Directions) -> TokenStream {
    let (name, [names, gguf]) = (field_name(field), directions.names(field));
    quote!(#scope.renamed(#name, #names, #gguf))
}
