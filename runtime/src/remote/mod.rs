//! Devices of other machines, over ggml's RPC protocol.
//!
//! The server is ggml's. The client is a ggml backend of our own, because ggml's aborts the process
//! when a worker fails, and waits for ever when one hangs.

mod buffer;
mod connection;
mod device;
mod graph;
mod greeting;
mod link;
mod server;
mod wire;

pub use server::Server;

use crate::{Device, Error, Result};
use connection::{Connection, Failure};
use device::Remote;
use std::{
    cell::Cell,
    net::{SocketAddr, ToSocketAddrs},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

/// A worker's devices. The lock is held while it is being connected to.
type Worker = Arc<Mutex<Vec<Device>>>;

thread_local! {
    /// Why this thread's allocation, graph or read failed. ggml's calls cannot say, and the device cannot either:
    /// it may have a new connection by now.
    static UNREPORTED: Cell<Option<Failure>> = const { Cell::new(None) };
}

/// Keeps the first failure for [`Device::check`].
fn report(failure: Failure) {
    let _ = UNREPORTED.try_with(|slot| slot.set(slot.take().or(Some(failure))));
}

fn take_report() -> Option<Failure> {
    UNREPORTED.try_with(Cell::take).ok().flatten()
}

impl Device {
    /// How long a worker may stay silent, unless [`Self::connect_with_timeout`] says otherwise.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

    /// Adds the devices of the worker at `host:port` to [`Self::all`], and returns them.
    ///
    /// Another call gives the same devices, and connects again if the worker was lost. The models
    /// that were on a lost worker keep failing, and have to be loaded again.
    pub fn connect(address: &str) -> Result<Vec<Self>> {
        Self::connect_with_timeout(address, Self::DEFAULT_TIMEOUT)
    }

    /// As [`Self::connect`]. The worker counts as lost once it is silent for `timeout`, on top of the
    /// time that a slow machine would need for the work that it has.
    pub fn connect_with_timeout(address: &str, timeout: Duration) -> Result<Vec<Self>> {
        if timeout.is_zero() {
            return Err(Error::Config("a worker's timeout must be above zero".into()));
        }
        let resolved = address.to_socket_addrs();
        let resolved = Vec::from_iter(resolved.map_err(|e| connection::unreachable(address, &e))?);
        let worker = worker_at(&resolved);
        let mut devices = worker.lock().unwrap_or_else(PoisonError::into_inner);
        let remotes: Vec<&Remote> = devices.iter().filter_map(|device| device.remote()).collect();
        take_report();
        if remotes.first().is_some_and(|remote| remote.connection().renew(timeout).is_ok()) {
            return Ok(devices.clone());
        }

        let connection = Arc::new(Connection::open(address, &resolved, timeout)?);
        if remotes.iter().map(|remote| &remote.traits).eq(&connection.devices) {
            remotes.iter().for_each(|remote| remote.reconnect(&connection));
        } else {
            // What was measured for any earlier devices does not hold for these, so those stay lost.
            let register = |index| Remote::register(&connection, index);
            *devices = (0..connection.devices.len()).map(register).collect::<Result<_>>()?;
        }
        Ok(devices.clone())
    }

    /// Fails if the device has been lost: its backend has thrown an exception, or its worker is gone.
    /// It first waits for a worker to finish.
    pub fn check(self) -> Result<()> {
        self.check_so_far()?;
        Ok(self.remote().map_or(Ok(()), |remote| remote.connection().settle())?)
    }

    /// As [`Self::check`], without the round trip: it knows only of failures that have shown.
    pub(crate) fn check_so_far(self) -> Result<()> {
        let Some(remote) = self.remote() else { return self.check_exceptions() };
        Ok(take_report().map_or_else(|| remote.connection().status(), Err)?)
    }

    /// Whether it computes with ggml's CPU kernels, here or on a worker.
    pub(crate) fn has_cpu_kernels(self) -> bool {
        self.is_cpu() || self.remote().is_some_and(|remote| remote.traits.are_a_cpus())
    }

    pub(crate) fn is_remote(self) -> bool {
        self.remote().is_some()
    }

    fn remote(self) -> Option<&'static Remote> {
        // SAFETY: a device lives as long as the process.
        unsafe { Remote::of(self.raw()) }
    }
}

/// A worker takes one client at a time, so two names for it must share a connection.
fn worker_at(resolved: &[SocketAddr]) -> Worker {
    static WORKERS: Mutex<Vec<(Vec<SocketAddr>, Worker)>> = Mutex::new(Vec::new());
    let mut workers = WORKERS.lock().unwrap_or_else(PoisonError::into_inner);
    let known = workers.iter().find(|(known, _)| known.iter().any(|one| resolved.contains(one)));
    known.map(|(_, worker)| worker.clone()).unwrap_or_else(|| {
        let worker = Worker::default();
        workers.push((resolved.to_vec(), worker.clone()));
        worker
    })
}
