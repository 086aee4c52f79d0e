//! Generated code says `::ggshape`, and a user's manifest may give that dependency another name.

use proc_macro::{Group, Ident, TokenStream, TokenTree};
use proc_macro_crate::{FoundCrate, crate_name};
use std::mem;

const USUAL: &str = "ggshape";

/// The code, with the crate's name as the caller knows it.
pub fn localise(code: proc_macro2::TokenStream) -> TokenStream {
    match crate_name(USUAL) {
        Ok(FoundCrate::Name(name)) if name != USUAL => rename(code.into(), &name),
        _ => code.into(),
    }
}

fn rename(code: TokenStream, name: &str) -> TokenStream {
    let mut last_was_colon = false;
    let renamed = code.into_iter().map(|token| {
        let is_colon = matches!(&token, TokenTree::Punct(mark) if *mark == ':');
        let follows_colon = mem::replace(&mut last_was_colon, is_colon);
        match token {
            TokenTree::Ident(word) if follows_colon && word.to_string() == USUAL => {
                Ident::new(name, word.span()).into()
            }
            TokenTree::Group(group) => {
                let mut renamed = Group::new(group.delimiter(), rename(group.stream(), name));
                renamed.set_span(group.span());
                renamed.into()
            }
            other => other,
        }
    });
    renamed.collect()
}
