//! Models on workers that the tests start on loopback.

mod command;
mod failures;
mod harness;
mod running;
mod splitting;
#[path = "../support/mod.rs"]
mod support;
