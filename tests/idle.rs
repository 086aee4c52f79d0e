//! A process of its own, so that no other test uses the CPU that it measures.
#![cfg(target_os = "linux")]

use ggshape::prelude::*;
use ggshape_models::Llama;
use std::{fs, thread, time::Duration};

/// The user and system time of all threads, in hundredths of a second.
fn cpu_ticks() -> u64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

#[test]
fn idle_runners_use_no_cpu() {
    let model = Model::<Llama>::load("fixtures/tiny-llama").unwrap();
    let mut runners = [(); 4].map(|()| model.runner());
    for runner in &mut runners {
        runner.run(&[5, 6, 7]).unwrap();
    }
    let before = cpu_ticks();
    thread::sleep(Duration::from_secs(1));
    // Workers wait a few milliseconds for more work. One that never slept would take 100 ticks.
    let used = cpu_ticks() - before;
    assert!(used <= 3, "{used} ticks");
}
