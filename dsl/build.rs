//! Writes the trait impls that stable Rust needs one of for each rank, axis, literal or window.

use std::{env, fs, io, path::Path};

const MAX_RANK: usize = 6;
/// The largest literal that a window slides over. Checking the table takes quadratic time.
const MAX_LITERAL: usize = 1024;
const MAX_WINDOW: usize = 32;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out_dir = env::var_os("OUT_DIR").expect("Cargo sets it");
    let files = [
        ("shapes.rs", (0..=MAX_RANK).flat_map(shape_impls).collect()),
        ("windows.rs", window_impls()),
        ("literals.rs", (1..=MAX_LITERAL).map(literal_impl).collect()),
    ];
    for (name, impls) in files {
        // Otherwise an error would list these impls instead of showing its trait's message.
        let impls = impls.iter().map(|text| format!("#[diagnostic::do_not_recommend]\n{text}\n"));
        fs::write(Path::new(&out_dir).join(name), impls.collect::<String>())?;
    }
    Ok(())
}

fn tuple(dims: &[&str]) -> String {
    format!("({})", dims.iter().map(|dim| format!("{dim},")).collect::<String>())
}

fn shape_impls(rank: usize) -> Vec<String> {
    let dims = &["D0", "D1", "D2", "D3", "D4", "D5"][..rank];
    let each = |pattern: &str| dims.iter().map(|dim| pattern.replace('#', dim)).collect::<String>();
    let (generics, shape) = (each("#: Dim, "), tuple(dims));
    let implement =
        |what: String, body: String| format!("impl<{generics}> {what} for {shape} {{ {body} }}");
    let spliced = |at: usize, len: usize, new: &[&str]| {
        tuple(&[&dims[..at], new, &dims[at + len..]].concat())
    };
    let axis = |at: usize| {
        let (dim, without, with) = (dims[at], spliced(at, 1, &[]), spliced(at, 1, &["New"]));
        format!(
            "const AT: usize = {at}; type Place = At<{at}>; type Dim = {dim}; type Without = {without}; type Replace<New: Dim> = {with};"
        )
    };

    let (fixed, sizes) = (each("#::FIXED, "), each("#::size(), "));
    let mut impls = vec![implement(
        "Shape".into(),
        format!(
            "type Sizes = [usize; {rank}]; const FIXED: &[Option<usize>] = &[{fixed}]; fn sizes() -> Vec<Size> {{ vec![{sizes}] }}"
        ),
    )];
    if rank < MAX_RANK {
        impls.push(implement(
            "Lead".into(),
            format!("type Then<New: Dim> = {};", spliced(rank, 0, &["New"])),
        ));
    }
    if let Some((last, lead)) = dims.split_last() {
        impls.push(implement(format!("EndsWith<{last}>"), format!("type Lead = {};", tuple(lead))));
        impls.push(implement("HasAxis<Last, Last>".into(), axis(rank - 1)));
    }
    for (at, dim) in dims.iter().enumerate() {
        impls.push(implement(format!("HasAxis<{dim}, At<{at}>>"), axis(at)));
        impls.push(implement(format!("HasAxis<At<{at}>, ()>"), axis(at)));
        if rank < MAX_RANK {
            let split = spliced(at, 1, &["Outer", "Inner"]);
            impls.push(implement(
                format!("Split<At<{at}>>"),
                format!("type Out<Outer: Dim, Inner: Dim> = {split};"),
            ));
        }
        if let Some(next) = dims.get(at + 1) {
            let merged = spliced(at, 2, &["New"]);
            impls.push(implement(
                format!("Adjacent<{dim}, {next}, At<{at}>>"),
                format!("const AT: usize = {at}; type Merged<New: Dim> = {merged};"),
            ));
        }
        if at > 0 {
            impls.push(implement(format!("Trails<{}>", tuple(&dims[at..])), String::new()));
        }
        for other in 0..rank {
            let mut swapped = dims.to_vec();
            swapped.swap(at, other);
            impls.push(implement(
                format!("Swap<At<{at}>, At<{other}>>"),
                format!("type Out = {};", tuple(&swapped)),
            ));
        }
    }
    if rank >= 2 {
        let product = dims[2..]
            .iter()
            .fold("D1".into(), |left: String, right| format!("Times<{left}, {right}>"));
        impls.push(implement("Flatten".into(), format!("type Out = (D0, {product});")));
        let (right, out) =
            (spliced(rank - 2, 2, &[dims[rank - 1], "N"]), spliced(rank - 1, 1, &["N"]));
        impls.push(format!(
            "impl<{generics} N: Dim> MatMul<{right}> for {shape} {{ type Out = {out}; }}"
        ));
    }
    impls
}

/// A window gives `ceil((side - overhang) / stride)`, where the overhang is `size - 1 - 2 * padding`.
/// Each is built from the same few steps, so windows that agree give the same type.
fn window_impls() -> Vec<String> {
    const DIVISORS: [(usize, &str); 4] = [(2, "Half"), (3, "Third"), (5, "Fifth"), (7, "Seventh")];
    let then = |side: String, step: &str| format!("<{side} as Extent>::{step}");
    let mut impls = Vec::new();
    for n in 0..=MAX_LITERAL {
        let parts = DIVISORS.map(|(by, step)| format!("type {step} = Fixed<{}>;", n.div_ceil(by)));
        impls.push(format!(
            "impl Extent for Fixed<{n}> {{ type Pred = Fixed<{}>; {} }}",
            n.saturating_sub(1),
            parts.concat()
        ));
    }
    for n in 1..=2 * MAX_WINDOW {
        let pred = if n < 2 * MAX_WINDOW {
            format!("Minus<D, {}>", n + 1)
        } else {
            "Minus<Self, 1>".into()
        };
        impls.push(format!(
            "impl<D: Dim> Extent for Minus<D, {n}> {{ type Pred = {pred}; symbolic_divisions!(); }}"
        ));
    }
    for n in 1..=MAX_WINDOW {
        for padding in 0..=(n - 1) / 2 {
            let out = (0..n - 1 - 2 * padding).fold("Side".into(), |side, _| then(side, "Pred"));
            impls.push(format!(
                "impl Step for Overhang<{n}, {padding}> {{ type Out<Side: Extent> = {out}; }}"
            ));
        }
        let (mut out, mut rest) = ("Side".to_string(), n);
        while let Some((by, step)) = DIVISORS.iter().find(|(by, _)| rest.is_multiple_of(*by)) {
            (out, rest) = (then(out, step), rest / by);
        }
        if rest == 1 {
            impls.push(format!("impl Step for Stride<{n}> {{ type Out<Side: Extent> = {out}; }}"));
        }
    }
    impls
}

fn literal_impl(n: usize) -> String {
    format!("impl Numeral for typenum::U{n} {{ type Dim = Fixed<{n}>; }}")
}
