//! `ggshape worker`, and the flags that use one.

use crate::{harness::Worker, support::*};
use std::net::TcpListener;

#[test]
fn a_worker_says_why_it_cannot_start() {
    let worker = Worker::start();
    let busy = format!("cannot listen on {}: Address already in use", worker.address);
    assert_fails(&mut ggshape(&format!("worker --listen {}", worker.address)), &busy);
    assert_fails(&mut ggshape("worker --listen [::1]:0"), "needs an IPv4 address");
    assert_fails(&mut ggshape("worker --listen 127.0.0.1:0 --device tpu"), "no device `tpu`");
    assert_fails(&mut ggshape("worker --listen 127.0.0.1:0 --threads 0"), "at least 1");
}

#[test]
fn a_worker_listens_on_loopback_by_default() {
    assert!(stdout(&mut ggshape("worker --help")).contains("[default: 127.0.0.1:50052]"));
}

#[test]
fn a_command_gives_up_on_a_silent_worker() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let cause = format!("the worker at {address}: it did not answer within 1.0s");
    assert_fails(complete("TINY").args(["--rpc", &address, "--rpc-timeout", "1"]), &cause);
}
