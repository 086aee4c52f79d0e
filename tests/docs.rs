//! Compiles and runs the code in the README and the manual.

#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/architecture.md")]
#[doc = include_str!("../docs/backends.md")]
#[doc = include_str!("../docs/devices.md")]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/performance.md")]
#[doc = include_str!("../docs/language-models.md")]
#[doc = include_str!("../docs/running.md")]
#[doc = include_str!("../docs/text.md")]
#[doc = include_str!("../docs/ops.md")]
#[doc = include_str!("../docs/porting.md")]
#[doc = include_str!("../docs/shapes.md")]
#[doc = include_str!("../docs/vision.md")]
#[doc = include_str!("../docs/workers.md")]
#[cfg(doctest)]
pub struct Manual;
