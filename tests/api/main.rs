//! Tests through the public API.
#![allow(clippy::type_complexity, reason = "a closure's inputs spell out their shapes")]

mod arrays;
mod attention;
mod cancelling;
mod convolution;
mod custom;
#[path = "../device.rs"]
mod device;
mod embedded;
mod files;
mod language;
mod loading;
mod memory;
mod passes;
mod pytorch;
mod state;
mod support;
mod threads;
mod traps;
mod weight_types;
