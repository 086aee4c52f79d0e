//! Devices of other machines, over ggml's RPC protocol.

use crate::{Device, Result};

impl Device {
    pub(crate) fn is_remote(self) -> bool {
        false
    }

    /// The devices of a worker.
    pub fn connect(address: &str) -> Result<Vec<Self>> {
        Err(crate::Error::Device(format!("cannot reach {address}")))
    }

    /// Fails if the device has been lost.
    pub fn check(self) -> Result<()> {
        Ok(())
    }
}
