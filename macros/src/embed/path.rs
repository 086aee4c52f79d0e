//! Finds the file that a macro's argument names, as `include_bytes!` would.

use std::{
    env,
    path::{self, Path, PathBuf},
};
use syn::{Error, Expr, ExprLit, Lit, Result, Token, punctuated::Punctuated};

/// The text of a string literal, or of `concat!` and `env!` over those.
pub fn evaluate(expression: &Expr) -> Result<String> {
    let call = match expression {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => return Ok(text.value()),
        Expr::Group(group) => return evaluate(&group.expr),
        Expr::Macro(call) => Some(&call.mac),
        _ => None,
    };
    let Some(call) = call.filter(|call| call.path.is_ident("concat") || call.path.is_ident("env"))
    else {
        return Err(Error::new_spanned(expression, "expected a string, `concat!` or `env!`"));
    };
    let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
    let mut texts = arguments.iter().map(evaluate);
    if call.path.is_ident("concat") {
        return texts.collect();
    }
    let variable = texts.next().transpose()?.unwrap_or_default();
    env::var(&variable).map_err(|error| Error::new_spanned(call, format!("`{variable}`: {error}")))
}

/// An absolute path, where a relative one starts at the folder of the calling source file.
pub fn beside_caller(written: &str) -> Option<PathBuf> {
    if Path::new(written).is_absolute() {
        return Some(written.into());
    }
    let caller = proc_macro::Span::call_site().local_file()?;
    path::absolute(caller.parent()?.join(written)).ok()
}
