use ggshape::Device;
use std::{env, sync::LazyLock};

/// The device `GGSHAPE_TEST_DEVICE`, if that is set. `GGSHAPE_TEST_BACKEND` names a library to load first.
/// `GGSHAPE_TEST_WORKER` names a worker to connect to, whose first device is then the default.
pub fn other() -> Option<Device> {
    static DEVICE: LazyLock<Option<Device>> = LazyLock::new(|| {
        env::var_os("GGSHAPE_TEST_BACKEND").iter().try_for_each(Device::load_backend).unwrap();
        let remote = env::var("GGSHAPE_TEST_WORKER").map(|at| Device::connect(&at).unwrap()[0]);
        env::var("GGSHAPE_TEST_DEVICE").map(|name| Device::named(&name).unwrap()).or(remote).ok()
    });
    *DEVICE
}

/// Whether to leave out the local targets, as a run on another device does: a plain run has them.
pub fn is_alone() -> bool {
    other().is_some()
}
