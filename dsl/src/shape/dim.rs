use super::size::{Name, Size, Term};
use std::{any::TypeId, marker::PhantomData};

/// The size of an axis, as a type. Its only value, `D::default()`, names the axis in a method call.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dim",
    label = "expected a dim",
    note = "declare a name with `dims!`, or bound a generic parameter by `Dim`"
)]
pub trait Dim: Copy + Default + Send + Sync + 'static {
    /// The size, if it is a constant.
    const FIXED: Option<usize>;

    /// How the size is worked out at run time.
    fn size() -> Size;
}

/// A dim with a name, as [`dims!`](crate::dims) declares them.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a name from `dims!`")]
pub trait Named: Copy + Default + Send + Sync + 'static {
    /// The name in messages.
    const NAME: &'static str;
    /// The size, if it is a constant.
    const FIXED: Option<usize> = None;

    /// What it is declared to equal.
    fn definition() -> Option<Size> {
        Self::FIXED.map(|size| Size(Term::Fixed(size)))
    }

    /// This dim with a size: `Batch.is(32)`.
    fn is(self, size: usize) -> Binding {
        Binding { name: name::<Self>(), size }
    }
}

/// A named dim and its size, from [`Named::is`].
#[derive(Debug, Clone, Copy)]
pub struct Binding {
    pub(crate) name: Name,
    pub(crate) size: usize,
}

fn name<D: Named>() -> Name {
    Name { id: TypeId::of::<D>(), text: D::NAME, definition: D::definition, is_dyn: false }
}

impl Binding {
    /// What `dims!` makes of a `dyn` dim.
    #[doc(hidden)]
    pub fn of_dyn<D: 'static>(text: &'static str, size: usize) -> Self {
        Self { name: Name { id: TypeId::of::<D>(), text, definition: || None, is_dyn: true }, size }
    }

    #[doc(hidden)]
    pub fn unbound(self) -> Size {
        Size(Term::Name(self.name))
    }
}

#[diagnostic::do_not_recommend]
impl<D: Named> Dim for D {
    const FIXED: Option<usize> = <D as Named>::FIXED;
    fn size() -> Size {
        Size(Term::Name(name::<D>()))
    }
}

/// A literal size. The macros write it as `784`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fixed<const N: usize>;

#[diagnostic::do_not_recommend]
impl<const N: usize> Dim for Fixed<N> {
    const FIXED: Option<usize> = Some(N);
    fn size() -> Size {
        Size(Term::Fixed(N))
    }
}

/// An axis of `Outer` runs of `Inner`. The macros write it as `Outer * Inner`.
///
/// The order is part of the type, so a reshape without its transpose does not compile.
#[derive(Debug, Clone, Copy, Default)]
pub struct Times<Outer, Inner>(PhantomData<(Outer, Inner)>);

#[diagnostic::do_not_recommend]
impl<Outer: Dim, Inner: Dim> Dim for Times<Outer, Inner> {
    const FIXED: Option<usize> = match (Outer::FIXED, Inner::FIXED) {
        (Some(outer), Some(inner)) => outer.checked_mul(inner),
        _ => None,
    };
    fn size() -> Size {
        Size(Term::Times(Box::new([Outer::size(), Inner::size()])))
    }
}

/// An axis of `A` steps and then `B` steps. The macros write it as `A + B`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Plus<A, B>(PhantomData<(A, B)>);

#[diagnostic::do_not_recommend]
impl<A: Dim, B: Dim> Dim for Plus<A, B> {
    const FIXED: Option<usize> = match (A::FIXED, B::FIXED) {
        (Some(a), Some(b)) => a.checked_add(b),
        _ => None,
    };
    fn size() -> Size {
        Size(Term::Plus(Box::new([A::size(), B::size()])))
    }
}

/// `A / B` in [`dims!`](crate::dims). It must leave no remainder.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quotient<A, B>(PhantomData<(A, B)>);

impl<A: Dim, B: Dim> Quotient<A, B> {
    /// False if both are constants and there is a remainder.
    pub const IS_WHOLE: bool =
        !matches!((A::FIXED, B::FIXED), (Some(a), Some(b)) if !a.is_multiple_of(b));
}

#[diagnostic::do_not_recommend]
impl<A: Dim, B: Dim> Dim for Quotient<A, B> {
    const FIXED: Option<usize> = match (A::FIXED, B::FIXED) {
        (Some(a), Some(b)) => a.checked_div(b),
        _ => None,
    };
    fn size() -> Size {
        match B::FIXED {
            Some(1) => A::size(),
            _ => Size(Term::Quotient(Box::new([A::size(), B::size()]))),
        }
    }
}

/// This dim is `Outer * Inner`: by its form, by an equation in [`dims!`](crate::dims), or by
/// arithmetic on literals.
pub trait Factors<Outer, Inner> {}

#[diagnostic::do_not_recommend]
impl<Outer, Inner> Factors<Outer, Inner> for Times<Outer, Inner> {}

/// [`Factors`], as a bound on a method's last argument, so that its error can name all three.
#[diagnostic::on_unimplemented(
    message = "`{Whole}` is not known to be `{Outer}` times `{Self}`",
    label = "in that order",
    note = "declare such an equation in `dims!`, as in `Embed = Heads * HeadDim`"
)]
pub trait Completes<Whole, Outer> {}

#[diagnostic::do_not_recommend]
impl<Inner, Whole: Factors<Outer, Inner>, Outer> Completes<Whole, Outer> for Inner {}
