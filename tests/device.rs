use ggshape::Device;
use std::{env, sync::LazyLock};

/// The device `GGSHAPE_TEST_DEVICE`, if that is set. `GGSHAPE_TEST_BACKEND` names a library to load first.
pub fn other() -> Option<Device> {
    static DEVICE: LazyLock<Option<Device>> = LazyLock::new(|| {
        env::var_os("GGSHAPE_TEST_BACKEND").iter().try_for_each(Device::load_backend).unwrap();
        Some(Device::named(&env::var("GGSHAPE_TEST_DEVICE").ok()?).unwrap())
    });
    *DEVICE
}
