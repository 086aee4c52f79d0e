//! The process's thread pools. They outlive calls, and runners take turns at the cores: ggml's
//! threads spin at every barrier, so two graphs on the same cores would both crawl.

use ggshape_sys::*;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// How long an idle worker spins before it sleeps, in ggml's units of a few milliseconds.
const POLL: u32 = 1;

#[derive(Clone, Copy)]
struct Pool {
    raw: *mut ggml_threadpool,
    threads: usize,
}

// SAFETY: any thread may drive a pool, and a `Lease` lets one at a time do so.
unsafe impl Send for Pool {}

struct Pools {
    idle: Vec<Pool>,
    busy_threads: usize,
    /// Callers are served in the order that they came.
    tickets_given: u64,
    tickets_served: u64,
}

static POOLS: Mutex<Pools> =
    Mutex::new(Pools { idle: Vec::new(), busy_threads: 0, tickets_given: 0, tickets_served: 0 });
static TURN: Condvar = Condvar::new();

fn pools() -> MutexGuard<'static, Pools> {
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pools {
    fn wake_waiters(&self) {
        if self.tickets_served != self.tickets_given {
            TURN.notify_all();
        }
    }
}

/// The sole use of a pool.
pub(super) struct Lease(Pool);

impl Lease {
    /// Waits until `threads` of the `cores` are free.
    pub fn take(threads: usize, cores: usize) -> Self {
        let mut pools = pools();
        let ticket = pools.tickets_given;
        pools.tickets_given += 1;
        let must_wait = |pools: &mut Pools| {
            pools.tickets_served != ticket || pools.busy_threads + threads > cores.max(threads)
        };
        let mut pools = TURN.wait_while(pools, must_wait).unwrap_or_else(PoisonError::into_inner);
        pools.tickets_served += 1;
        pools.busy_threads += threads;
        pools.wake_waiters();

        let idle = pools.idle.iter().rposition(|pool| pool.threads == threads);
        Self(idle.map(|index| pools.idle.remove(index)).unwrap_or_else(|| {
            // SAFETY: the count is within ggml's limit, and the parameters are copied.
            let raw = unsafe {
                let mut params = ggml_threadpool_params_default(threads as i32);
                params.poll = POLL;
                ggml_threadpool_new(&mut params)
            };
            Pool { raw, threads }
        }))
    }

    pub fn raw(&self) -> *mut ggml_threadpool {
        self.0.raw
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pools = pools();
        pools.idle.push(self.0);
        pools.busy_threads -= self.0.threads;
        pools.wake_waiters();
    }
}
