//! `include_weights!`

mod header;
mod path;

use crate::types::rewrite_dims;
use header::Header;
use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};
use std::{collections::BTreeMap, path::Path};
use syn::{
    Error, Expr, Result, Token, Type,
    parse::{Parse, ParseStream},
    spanned::Spanned,
};

/// As `ggshape`'s `Aligned` has it.
const ALIGNMENT: u64 = 64;

pub struct Inclusion {
    model: Type,
    path: Expr,
}

impl Parse for Inclusion {
    fn parse(input: ParseStream) -> Result<Self> {
        let usage = "expected a model and a file: `include_weights!(Net, \"net.safetensors\")`";
        let read = || {
            let (mut model, _, path) =
                (input.parse()?, input.parse::<Token![,]>()?, input.parse()?);
            input.parse::<Option<Token![,]>>()?;
            rewrite_dims(&mut model);
            Ok(Self { model, path })
        };
        read().map_err(|error: Error| Error::new(error.span(), usage))
    }
}

impl Inclusion {
    pub fn expand(&self) -> Result<TokenStream> {
        let Self { model, path } = self;
        let written = path::evaluate(path)?;
        let Some(file) = path::beside_caller(&written) else {
            // An editor may not say where the caller is. It needs only the type.
            return Ok(
                quote!(::ggshape::Embedded::<#model>::new(#path, include_bytes!(#path), None)),
            );
        };
        let fail = |problem| Error::new_spanned(path, format!("cannot embed {written}: {problem}"));
        let header = Header::read(&file).map_err(fail)?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let check = self.check(&name, &header);

        let config = file.with_file_name("config.json");
        let config = match !header.is_gguf && config.exists() {
            true => {
                let config = literal(&config);
                quote!(::core::option::Option::Some(::core::include_str!(#config)))
            }
            false => quote!(::core::option::Option::None),
        };
        // Not every writer pads its header, and it is the tensors that have to be aligned.
        let lead = (header.data_start.wrapping_neg() % ALIGNMENT) as usize;
        let (file, len) = (literal(&file), header.file_len as usize);
        Ok(quote! {{
            // The compiler watches the variables that `env!` reads, and the files that it includes.
            const _: &str = #path;
            #check
            static FILE: ::ggshape::__private::Aligned<#lead, #len> =
                ::ggshape::__private::Aligned([0; #lead], *::core::include_bytes!(#file));
            ::ggshape::Embedded::<#model>::new(#name, &FILE.1, #config)
        }})
    }

    /// A free constant, because `cargo check` evaluates those.
    fn check(&self, name: &str, header: &Header) -> TokenStream {
        let mut tree = Tree::default();
        for (name, shape) in &header.tensors {
            let node =
                name.split('.').fold(&mut tree, |at, part| at.below.entry(part).or_default());
            node.shape = Some(shape);
        }
        let mut entries = Vec::new();
        tree.flatten(&mut Vec::new(), &mut entries);
        let (model, is_gguf, count) = (&self.model, header.is_gguf, entries.len());
        let refuse = quote_spanned!(self.path.span()=> ::core::panic!("{}", report.as_str()));
        let report = syn::Ident::new("report", self.path.span());
        quote! {
            #[allow(long_running_const_eval)]
            const _: () = {
                use ::ggshape::__private::NoModule as _;
                let outline = ::ggshape::__private::OutlineOf::<#model>::OUTLINE;
                let entries = &[#(#entries),*];
                let header = ::ggshape::__private::Header { name: #name, is_gguf: #is_gguf, entries };
                let misfit = ::ggshape::__private::misfit(&outline, &header, &mut [false; #count]);
                if let ::core::option::Option::Some(#report) = misfit {
                    #refuse
                }
            };
        }
    }
}

fn literal(path: &Path) -> Literal {
    Literal::string(&path.to_string_lossy())
}

/// Tensors' names, branching at each dot.
#[derive(Default)]
struct Tree<'a> {
    shape: Option<&'a [u64]>,
    below: BTreeMap<&'a str, Tree<'a>>,
}

impl<'a> Tree<'a> {
    /// Appends an `Entry` for this node, and then those of its descendants.
    fn flatten(&self, parts: &mut Vec<&'a str>, entries: &mut Vec<TokenStream>) {
        let index = entries.len();
        entries.push(TokenStream::new());
        for (part, child) in &self.below {
            parts.push(part);
            child.flatten(parts, entries);
            parts.pop();
        }
        let (name, end) = (parts.join("."), entries.len());
        let part = Literal::byte_string(parts.last().unwrap_or(&"").as_bytes());
        let shape = match self.shape {
            Some(shape) => {
                let sizes = shape.iter().copied().map(Literal::u64_unsuffixed);
                quote!(::core::option::Option::Some(&[#(#sizes),*]))
            }
            None => quote!(::core::option::Option::None),
        };
        entries[index] = quote!(::ggshape::__private::Entry { name: #name, part: #part, end: #end, shape: #shape });
    }
}
