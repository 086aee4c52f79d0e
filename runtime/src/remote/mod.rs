//! Devices of other machines, over ggml's RPC protocol.

use crate::{Device, Result};

impl Device {
    pub(crate) fn is_remote(self) -> bool {
        false
    }

    /// Fails if the device has been lost.
    pub fn check(self) -> Result<()> {
        Ok(())
    }
}
