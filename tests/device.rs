use ggshape::Device;
use std::{env, sync::LazyLock};

/// The device `GGSHAPE_TEST_DEVICE` of the backend library `GGSHAPE_TEST_BACKEND`, if they are set.
pub fn other() -> Option<Device> {
    static DEVICE: LazyLock<Option<Device>> = LazyLock::new(|| {
        Device::load_backend(env::var_os("GGSHAPE_TEST_BACKEND")?).unwrap();
        Some(Device::named(&env::var("GGSHAPE_TEST_DEVICE").unwrap()).unwrap())
    });
    *DEVICE
}
