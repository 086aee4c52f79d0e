//! A module's weights as a constant, which `include_weights!` has the compiler compare with a file.

use crate::attributes::Directions;
use proc_macro2::TokenStream;
use quote::quote;
use syn::Field;

/// A function for the struct's own impl, whose result is the module's `OUTLINE`.
///
/// The compiler evaluates at once any constant that has no generic parameter. `__Lazy` puts that off
/// until a file is embedded, which saves time, and lets a module hold a `Repeat` of itself.
pub fn expand(own: &Directions, fields: &[(&Field, &Directions)]) -> TokenStream {
    let outlines = fields.iter().map(|(field, directions)| {
        let Directions { ignored, is_transposed, is_conditional, tied, .. } = directions;
        let (ty, [names, gguf]) = (&field.ty, directions.names(field));
        let tied = tied.as_ref().and_then(|(other, _)| {
            fields.iter().position(|(field, _)| field.ident.as_ref() == Some(other))
        });
        let tied = match tied {
            Some(index) => quote!(::core::option::Option::Some(#index)),
            None => quote!(::core::option::Option::None),
        };
        quote! {
            ::ggshape::__private::Field {
                outline: ::ggshape::__private::OutlineOf::<#ty, __Lazy>::OUTLINE,
                names: #names,
                gguf: #gguf,
                tied: #tied,
                ignored: &[#(#ignored),*],
                is_transposed: #is_transposed,
                is_conditional: #is_conditional,
            }
        }
    });
    let Directions { ignored, is_transposed, .. } = own;
    quote! {
        const fn __outline<__Lazy>() -> ::ggshape::__private::Outline {
            use ::ggshape::__private::NoModule as _;
            ::ggshape::__private::Outline::Struct {
                fields: const { &[#(#outlines),*] },
                ignored: &[#(#ignored),*],
                is_transposed: #is_transposed,
            }
        }
    }
}
