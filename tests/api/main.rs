//! Tests through the public API. With `GGSHAPE_TEST_BACKEND` set to a backend library and
//! `GGSHAPE_TEST_DEVICE` to one of its devices, they run there too.

mod arrays;
mod attention;
mod custom;
#[path = "../device.rs"]
mod device;
mod files;
mod language;
mod loading;
mod memory;
mod pytorch;
mod state;
mod support;
mod threads;
mod traps;
mod weight_types;
