//! Writes the trait impls that stable Rust needs one of for each rank, axis, literal or window.

mod shapes;
mod sides;

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build");
    let out_dir = env::var_os("OUT_DIR").expect("Cargo sets it");
    let files = [
        ("axes.rs", shapes::each_rank(shapes::axes)),
        ("relations.rs", shapes::each_rank(shapes::relations)),
        ("extents.rs", sides::extents()),
        ("steps.rs", sides::steps()),
        ("literals.rs", sides::literals()),
    ];
    for (name, impls) in files {
        // Otherwise an error would list these impls instead of showing its trait's message.
        let impls = impls.iter().map(|text| format!("#[diagnostic::do_not_recommend]\n{text}\n"));
        fs::write(Path::new(&out_dir).join(name), impls.collect::<String>())?;
    }
    Ok(())
}
