//! Turns dims as users write them (`784`, `Heads * HeadDim`) into types.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Error, Expr, ExprLit, GenericArgument, Lit, LitInt, PathSegment, Result, Token, Type, TypePath,
    parse::{Parse, ParseStream},
    parse_quote_spanned,
    spanned::Spanned,
    token::Paren,
    visit_mut::{self, VisitMut},
};

pub const MAX_RANK: usize = 6;

/// A dim: a literal, a type, or a sum or product of those.
pub struct DimSyntax {
    pub ty: Type,
    /// What it is a product of, from the left. Anything else is its own only factor.
    pub factors: Vec<Type>,
    pub literal: Option<LitInt>,
}

impl DimSyntax {
    fn whole(ty: Type) -> Self {
        Self { factors: vec![ty.clone()], ty, literal: None }
    }

    fn factor(input: ParseStream) -> Result<Self> {
        if input.peek(Paren) {
            let inner;
            syn::parenthesized!(inner in input);
            inner.parse().map(|dim: Self| Self::whole(dim.ty))
        } else if input.peek(LitInt) {
            let size = input.parse()?;
            Ok(Self { literal: Some(LitInt::clone(&size)), ..Self::whole(fixed(&size)?) })
        } else if let Ok(path) = input.parse::<TypePath>() {
            let mut ty = path.into();
            rewrite_dims(&mut ty);
            Ok(Self::whole(ty))
        } else {
            Err(input.error("expected a dim: a name, a whole number, or a sum or product of those"))
        }
    }

    fn product(input: ParseStream) -> Result<Self> {
        let mut dim = Self::factor(input)?;
        while let Some(star) = input.parse::<Option<Token![*]>>()? {
            let (left, right) = (dim.ty, Self::factor(input)?.ty);
            (dim.ty, dim.literal) =
                (parse_quote_spanned!(star.span=> ::ggshape::Times<#left, #right>), None);
            dim.factors.push(right);
        }
        Ok(dim)
    }

    /// The two sides of a product.
    pub fn sides(&self) -> Option<(Type, &Type)> {
        let (inner, outer) = self.factors.split_last()?;
        let times = |left, right| syn::parse_quote!(::ggshape::Times<#left, #right>);
        Some((outer.iter().cloned().reduce(times)?, inner))
    }
}

impl Parse for DimSyntax {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut dim = Self::product(input)?;
        while let Some(plus) = input.parse::<Option<Token![+]>>()? {
            let (left, right) = (dim.ty, Self::product(input)?.ty);
            dim = Self::whole(parse_quote_spanned!(plus.span=> ::ggshape::Plus<#left, #right>));
        }
        Ok(dim)
    }
}

fn fixed(size: &LitInt) -> Result<Type> {
    match size.base10_parse::<usize>() {
        Ok(1..) => Ok(parse_quote_spanned!(size.span()=> ::ggshape::Fixed<#size>)),
        _ => Err(Error::new(
            size.span(),
            "a size is at least 1; for one that varies, use a name from `dims!`",
        )),
    }
}

/// `Batch, 3, H, W`, then perhaps `; Element`. It expands to the generic arguments of a `Tensor`.
pub struct ShapeSyntax {
    pub dims: Vec<DimSyntax>,
    element: Option<Type>,
}

impl Parse for ShapeSyntax {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut dims = Vec::new();
        while !input.is_empty() && !input.peek(Token![;]) {
            if dims.len() == MAX_RANK {
                return Err(input.error("a tensor has at most six axes"));
            }
            dims.push(input.parse()?);
            if !input.is_empty() && !input.peek(Token![;]) {
                input.parse::<Token![,]>().map_err(|error| {
                    Error::new(
                        error.span(),
                        "expected `,`, `*` or `+`; name any other size in `dims!`",
                    )
                })?;
            }
        }
        let mut element = input.parse::<Option<Token![;]>>()?.map(|_| input.parse()).transpose()?;
        element.iter_mut().for_each(rewrite_dims);
        Ok(Self { dims, element })
    }
}

impl ToTokens for ShapeSyntax {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (dims, element) = (self.dims.iter().map(|dim| &dim.ty), self.element.iter());
        tokens.extend(quote!((#(#dims,)*) #(, #element)*));
    }
}

/// Rewrites the dims among a type's generic arguments: `Linear<784, { Heads * HeadDim }>`.
/// A lone literal in braces is left as a const argument, as are the numbers of `Win`.
pub fn rewrite_dims(ty: &mut Type) {
    Rewriter.visit_type_mut(ty);
}

const WITH_CONSTS: [&str; 10] =
    ["Win", "BigWin", "Pad", "By", "Fixed", "At", "Minus", "More", "Strided", "Scaled"];

struct Rewriter;

impl VisitMut for Rewriter {
    fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
        if !WITH_CONSTS.iter().any(|name| segment.ident == name) {
            visit_mut::visit_path_segment_mut(self, segment);
        }
    }

    fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
        let dim = match &*argument {
            GenericArgument::Const(Expr::Lit(ExprLit { lit: Lit::Int(size), .. })) => fixed(size),
            GenericArgument::Const(Expr::Block(block)) => match block.block.stmts.as_slice() {
                [syn::Stmt::Expr(product @ Expr::Binary(_), None)] => {
                    let not_a_product = |_| {
                        Error::new(
                            product.span(),
                            "dims can only be added and multiplied here; name any other size in `dims!`",
                        )
                    };
                    syn::parse2(product.to_token_stream())
                        .map(|dim: DimSyntax| dim.ty)
                        .map_err(not_a_product)
                }
                // With the braces, the compiler would advise removing them, which makes it a dim.
                [syn::Stmt::Expr(literal @ Expr::Lit(_), None)] => {
                    *argument = GenericArgument::Const(literal.clone());
                    return;
                }
                _ => return,
            },
            _ => return visit_mut::visit_generic_argument_mut(self, argument),
        };
        // With the error in the dim's place, the compiler says nothing more about this type.
        let in_place = |error: Error| Type::Verbatim(error.into_compile_error());
        *argument = GenericArgument::Type(dim.unwrap_or_else(in_place));
    }
}
