use crate::{Module, Scope, embedded::Outline};

/// Whichever of two modules better fits the checkpoint's names and shapes, or the first if they
/// fit alike. As a step of [`model!`](crate::model), it calls that one's `forward`.
#[allow(missing_docs)]
pub enum Either<A, B> {
    First(A),
    Second(B),
}

#[diagnostic::do_not_recommend]
impl<A: Module, B: Module> Module for Either<A, B> {
    const OUTLINE: Outline = Outline::Either(&A::OUTLINE, &B::OUTLINE);

    fn load(scope: Scope<'_>) -> Self {
        match fit::<A>(&scope) >= fit::<B>(&scope) {
            true => Self::First(scope.load()),
            false => Self::Second(scope.load()),
        }
    }
}

/// The module's weights that the checkpoint has, less those that it lacks. Counting both ways means
/// that a damaged file is still blamed for what it lacks of the right module.
fn fit<M: Module>(scope: &Scope) -> isize {
    let trial = scope.declarations.borrow().trial().into();
    Scope { declarations: &trial, ..scope.clone() }.load::<M>();
    let trial = trial.into_inner();
    let fits = trial.weights.iter().map(|weight| {
        let found = weight.found(scope.checkpoint);
        found.is_some_and(|found| trial.sizes.admits(&weight.sizes, &found))
    });
    fits.map(|fits| if fits { 1 } else { -1 }).sum()
}
