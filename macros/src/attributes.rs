//! `#[config(..)]` and `#[weight(..)]`. Each becomes calls on a `ggshape::Scope`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Attribute, Error, Field, Ident, Lit, LitStr, Result, Token, Type,
    ext::IdentExt,
    parse::{Parse, ParseStream},
    punctuated::Punctuated,
    spanned::Spanned,
};

/// What the attributes of a struct or a field say.
#[derive(Default)]
pub struct Directions {
    pub name: Option<Vec<LitStr>>,
    pub gguf: Option<Vec<LitStr>>,
    /// The field to take weights from, and the config key that can forbid it.
    pub tied: Option<(Ident, Option<LitStr>)>,
    pub ignored: Vec<LitStr>,
    pub is_transposed: bool,
    pub is_conditional: bool,
    /// Method calls to chain onto the scope.
    pub calls: TokenStream,
}

impl Directions {
    /// Takes these attributes out of the list. Mistakes in them go to `errors`.
    pub fn take(attributes: &mut Vec<Attribute>, errors: &mut TokenStream) -> Self {
        let mut directions = Self::default();
        attributes.retain(|attribute| {
            let outcome = match attribute.path().get_ident() {
                Some(name) if name == "config" => directions.read_config(attribute),
                Some(name) if name == "weight" => directions.read_weight(attribute),
                _ => return true,
            };
            errors.extend(outcome.err().map(Error::into_compile_error));
            false
        });
        directions
    }

    /// The names that a field may have in safetensors, and in GGUF, as two slices.
    pub fn names(&self, field: &Field) -> [TokenStream; 2] {
        let (own, list) = (field_name(field), |names: &Vec<LitStr>| quote!(&[#(#names),*]));
        let names = self.name.as_ref().map_or_else(|| quote!(&[#own]), list);
        [names.clone(), self.gguf.as_ref().map_or(names, list)]
    }

    fn read_config(&mut self, attribute: &Attribute) -> Result<()> {
        let entries =
            attribute.parse_args_with(Punctuated::<ConfigEntry, Token![,]>::parse_terminated)?;
        self.calls.extend(entries.into_iter().map(|entry| entry.0));
        Ok(())
    }

    fn read_weight(&mut self, attribute: &Attribute) -> Result<()> {
        attribute.parse_nested_meta(|meta| {
            match meta.path.to_token_stream().to_string().as_str() {
                "name" => self.name = Some(alternatives(meta.value()?)?),
                "gguf" => self.gguf = Some(alternatives(meta.value()?)?),
                "ignore" => {
                    let names = alternatives(meta.value()?)?;
                    self.calls.extend(quote!(#(.ignore(#names))*));
                    self.ignored.extend(names);
                }
                "tied" => {
                    let field = meta.value()?.parse()?;
                    let key = meta.input.parse::<Option<Token![if]>>()?.map(|_| meta.input.parse());
                    self.tied = Some((field, key.transpose()?));
                }
                "transposed" => {
                    self.calls.extend(quote!(.transposed()));
                    self.is_transposed = true;
                }
                "when" => {
                    let inside;
                    syn::parenthesized!(inside in meta.input);
                    let condition = condition(&inside)?;
                    self.calls.extend(quote!(.when(#condition)));
                    self.is_conditional = true;
                }
                _ => {
                    let known = "`name`, `gguf`, `tied`, `ignore`, `transposed` or `when`";
                    return Err(meta.error(format!("expected {known}")));
                }
            }
            Ok(())
        })
    }
}

pub fn field_name(field: &Field) -> String {
    field.ident.as_ref().map(|name| name.unraw().to_string()).unwrap_or_default()
}

/// `"one" | "other"`
fn alternatives(input: ParseStream) -> Result<Vec<LitStr>> {
    Ok(Punctuated::<LitStr, Token![|]>::parse_separated_nonempty(input)?.into_iter().collect())
}

/// `"key" | "other" == value | other`, as two arguments.
fn condition(input: ParseStream) -> Result<TokenStream> {
    let keys = alternatives(input)?;
    input.parse::<Token![==]>()?;
    if input.fork().parse::<Ident>().is_ok_and(|word| word == "null") {
        input.parse::<Ident>()?;
        return Ok(quote!(&[#(#keys),*], &[().into()]));
    }
    let values = Punctuated::<Lit, Token![|]>::parse_separated_nonempty(input)?.into_iter();
    Ok(quote!(&[#(#keys),*], &[#(::core::convert::From::from(#values)),*]))
}

/// `Target = "key" | "other" | default`, `Target = "key" else "default"`, or a [`condition`].
struct ConfigEntry(TokenStream);

impl Parse for ConfigEntry {
    fn parse(input: ParseStream) -> Result<Self> {
        if input.peek(LitStr) {
            let condition = condition(input)?;
            return Ok(Self(quote!(.require(#condition))));
        }
        let target: Type = input.parse()?;
        input.parse::<Token![=]>()?;
        let (mut keys, mut default) = (Vec::new(), None);
        let mut sources =
            Punctuated::<Lit, Token![|]>::parse_separated_nonempty(input)?.into_iter().peekable();
        while let Some(source) = sources.next() {
            match source {
                Lit::Str(key) => keys.push(key),
                _ if sources.peek().is_some() => {
                    return Err(Error::new(source.span(), "the default comes last"));
                }
                _ => default = Some(source),
            }
        }
        if default.is_none() && input.parse::<Option<Token![else]>>()?.is_some() {
            default = Some(input.parse()?);
        }
        let default = match default {
            Some(value) => {
                quote!(::core::option::Option::Some(::core::convert::From::from(#value)))
            }
            None => quote!(::core::option::Option::None),
        };
        Ok(Self(quote_spanned!(target.span()=> .configure::<#target, _>(&[#(#keys),*], #default))))
    }
}
