use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Stops a runner's call from another thread.
#[derive(Debug, Clone, Default)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// Makes the call that is running, or else the next one, fail with
    /// [`Error::Cancelled`](crate::Error::Cancelled). That call leaves the state as it was.
    ///
    /// The CPU stops after the op that it is in. Other devices finish their graph first.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn take(&self) -> bool {
        self.is_pending() && self.0.swap(false, Ordering::Relaxed)
    }
}
