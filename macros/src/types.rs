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

const MAX_RANK: usize = 6;

/// A dim: a literal, a type, or a product of those.
pub struct DimSyntax {
    pub ty: Type,
    /// The two sides of a product.
    pub factors: Option<Box<[Type; 2]>>,
    pub literal: Option<LitInt>,
}

impl DimSyntax {
    fn factor(input: ParseStream) -> Result<Self> {
        let (mut ty, mut literal) = (None, None);
        if input.peek(Paren) {
            let inner;
            syn::parenthesized!(inner in input);
            return inner.parse();
        } else if input.peek(LitInt) {
            let size = literal.insert(input.parse::<LitInt>()?);
            ty = Some(fixed(size)?);
        } else if let Ok(path) = input.parse::<TypePath>() {
            rewrite_dims(ty.insert(path.into()));
        }
        let expected =
            || input.error("expected a dim: a name, a whole number, or a product of those");
        Ok(Self { ty: ty.ok_or_else(expected)?, factors: None, literal })
    }
}

impl Parse for DimSyntax {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut dim = Self::factor(input)?;
        while let Some(star) = input.parse::<Option<Token![*]>>()? {
            let (left, right) = (dim.ty, Self::factor(input)?.ty);
            let ty = parse_quote_spanned!(star.span=> ::ggshape::Times<#left, #right>);
            dim = Self { ty, factors: Some(Box::new([left, right])), literal: None };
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
                input.parse::<Token![,]>()?;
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

struct Rewriter;

impl VisitMut for Rewriter {
    fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
        if !["Win", "Fixed", "At", "Minus", "Strided"].iter().any(|name| segment.ident == name) {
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
                            "dims can only be multiplied here; name any other size in `dims!`",
                        )
                    };
                    syn::parse2(product.to_token_stream())
                        .map(|dim: DimSyntax| dim.ty)
                        .map_err(not_a_product)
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
