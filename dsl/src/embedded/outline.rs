//! What a module's type says of its weights, as a constant. `Module::load` cannot run in the compiler.

use crate::Module;
use std::marker::PhantomData;

/// The weights under one name.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Outline {
    Empty,
    /// Any tensor here may be the module's.
    Unknown,
    Weight {
        sizes: &'static [Option<usize>],
        is_projection: bool,
    },
    Optional(&'static Outline),
    Either(&'static Outline, &'static Outline),
    Repeat {
        block: &'static Outline,
        first: usize,
        count: Option<usize>,
    },
    Struct {
        fields: &'static [Field],
        ignored: &'static [&'static str],
        is_transposed: bool,
    },
}

/// A field, and what its `#[weight(..)]` says.
#[allow(missing_docs)]
pub struct Field {
    pub outline: Outline,
    pub names: &'static [&'static str],
    pub gguf: &'static [&'static str],
    /// The index of the field that it is tied to.
    pub tied: Option<usize>,
    pub ignored: &'static [&'static str],
    pub is_transposed: bool,
    /// Whether the config decides if it is there.
    pub is_conditional: bool,
}

/// `OutlineOf::<T>::OUTLINE` compiles for any type, so a field that is no module gets one error
/// and not two.
pub struct OutlineOf<T, Lazy = ()>(PhantomData<(T, Lazy)>);

impl<M: Module, Lazy> OutlineOf<M, Lazy> {
    /// The module's own.
    pub const OUTLINE: Outline = M::OUTLINE;
}

/// What [`OutlineOf`] falls back to.
pub trait NoModule {
    /// Nothing is known of it.
    const OUTLINE: Outline = Outline::Unknown;
}

impl<T, Lazy> NoModule for OutlineOf<T, Lazy> {}
