//! Backend libraries: loading them, their memory and their exceptions.

#![cfg(unix)]

mod toy;

use ggshape::{Device, Result, prelude::*};
use std::{fs, path::Path};
use toy::Toy;

#[module]
struct Affine {
    gain: Param![3],
    offset: Param![3],
}

fn load_run_and_drop(device: Device) -> Result<Vec<f32>> {
    let tensors = [("gain", &[3][..], &[2.0, 3.0, 4.0][..]), ("offset", &[3], &[0.5; 3])];
    let options = Options::new().device(device);
    let model: Model<Affine> =
        Blueprint::new(Checkpoint::from_tensors(tensors)?, options)?.load()?;
    let forward = |affine: &Affine, x: Tensor![3]| x * affine.gain.get() + affine.offset.get();
    Ok(model.runner().call(forward, &[1.0, 2.0, 3.0])?.to_vec())
}

fn refusal(path: impl AsRef<Path>) -> String {
    Device::load_backend(path).unwrap_err().to_string()
}

#[test]
fn a_library_frees_all_that_it_allocates() {
    let toy = Toy::new("Tidy");
    let device = toy.load();
    for round in 1..=3 {
        assert_eq!(load_run_and_drop(device).unwrap(), [2.5, 6.5, 12.5]);
        // One for the weights, and one for the call.
        assert!(toy.count("allocated_buffers") >= 2 * round);
        assert_eq!(toy.count("live_blocks"), 0);
    }
}

#[test]
fn loading_a_library_again_or_a_copy_of_it_adds_no_device() {
    let toy = Toy::new("Twice");
    let (device, copy) = (toy.load(), toy.path.with_file_name("libcopy.so"));
    fs::copy(&toy.path, &copy).unwrap();
    [&toy.path, &copy, &copy].into_iter().try_for_each(Device::load_backend).unwrap();
    let mut devices = Device::all().unwrap();
    devices.retain(|device| device.name() == "Twice");
    assert_eq!(devices, [device]);
    assert_eq!(load_run_and_drop(device).unwrap(), [2.5, 6.5, 12.5]);
}

#[test]
fn a_library_from_another_ggml_is_refused() {
    let message = refusal(&Toy::of_version("Old", "0.9.4").path);
    assert!(message.contains("libtoy.so: it is built from ggml 0.9.4, not 0."), "{message}");
    assert!(Device::named("Old").is_err());
}

#[test]
fn a_file_that_is_no_library_is_refused() {
    assert!(refusal("Cargo.toml").contains("cannot load"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_bare_name_is_not_searched_for() {
    // The loader would find this one.
    assert!(refusal("libm.so.6").contains("No such file"));
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let libm = maps.split_whitespace().find(|word| word.contains("/libm.so")).unwrap();
    assert!(refusal(libm).contains("it is no ggml backend"));
}

#[test]
fn an_exception_at_the_start_or_in_allocating_is_an_error_that_passes() {
    let toy = Toy::new("Shaky");
    toy.throw_in(c"load");
    assert!(refusal(&toy.path).contains("it does not start"));
    toy.throw_in(c"allocate");
    let device = toy.load();
    assert!(matches!(load_run_and_drop(device), Err(ggshape::Error::OutOfMemory { .. })));
    toy.throw_in(c"");
    assert_eq!(load_run_and_drop(device).unwrap(), [2.5, 6.5, 12.5]);
}

#[test]
fn any_other_exception_is_an_error_from_then_on() {
    for step in [c"open", c"clear", c"write", c"start", c"compute", c"read"] {
        let name = step.to_str().unwrap();
        let toy = Toy::new(&format!("Thrower-{name}"));
        let device = toy.load();
        for failing in [step, c""] {
            toy.throw_in(failing);
            let message = load_run_and_drop(device).unwrap_err().to_string();
            assert!(message.contains(&format!("{device:?} has failed: {name}")), "{message}");
            assert_eq!(toy.count("live_blocks"), 0);
        }
    }
}
