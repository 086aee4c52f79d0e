//! Impls for the arithmetic on an image's sides.

/// The largest literal that a window slides over. Checking the table takes quadratic time.
const MAX_LITERAL: usize = 1024;
const MAX_SHIFT: usize = 64;
const MAX_STRIDE: usize = 32;
/// Added to a shift, so that unsigned numbers can stand for it.
const NO_SHIFT: usize = 512;
const FACTORS: [(usize, &str, &str); 4] = [
    (2, "Half", "Twice"),
    (3, "Third", "Thrice"),
    (5, "Fifth", "Fivefold"),
    (7, "Seventh", "Sevenfold"),
];

pub fn extents() -> Vec<String> {
    let literal_or =
        |n: usize, name: String| if n <= MAX_LITERAL { format!("Fixed<{n}>") } else { name };
    let mut impls = Vec::new();
    for n in 0..=MAX_LITERAL {
        let scalings = FACTORS.map(|(by, part, multiple)| {
            let name = if by == 2 { "Twice<Self>".into() } else { format!("Scaled<Self, {by}>") };
            format!(
                "type {part} = Fixed<{}>; type {multiple} = {};",
                n.div_ceil(by),
                literal_or(n * by, name)
            )
        });
        let (pred, succ) = (n.saturating_sub(1), literal_or(n + 1, "More<Self, 1>".into()));
        impls.push(format!(
            "impl Extent for Fixed<{n}> {{ type Pred = Fixed<{pred}>; type Succ = {succ}; {} }}",
            scalings.concat()
        ));
    }
    for n in 1..=MAX_SHIFT {
        let further = |kind| {
            if n < MAX_SHIFT { format!("{kind}<D, {}>", n + 1) } else { format!("{kind}<Self, 1>") }
        };
        let (less, more) = (further("Minus"), further("More"));
        let back = if n == 1 { "D".into() } else { format!("More<D, {}>", n - 1) };
        impls.push(format!("impl<D: Dim> Extent for Minus<D, {n}> {{ type Pred = {less}; type Succ = More<Self, 1>; symbolic_scalings!(Half<Self>); }}"));
        impls.push(format!("impl<D: Extent> Extent for More<D, {n}> {{ type Pred = {back}; type Succ = {more}; symbolic_scalings!(Half<Self>); }}"));
    }
    impls
}

/// Each shift and stride is built from the same few steps, so windows that agree give the same type.
pub fn steps() -> Vec<String> {
    let step = |name: String, steps: &[&str]| {
        let out = steps
            .iter()
            .fold("Side".into(), |side: String, step| format!("<{side} as Extent>::{step}"));
        format!("impl Step for {name} {{ type Out<Side: Extent> = {out}; }}")
    };
    let shifts = (NO_SHIFT - MAX_SHIFT..=NO_SHIFT + MAX_SHIFT).map(|n| {
        step(
            format!("typenum::U{n}"),
            &vec![if n < NO_SHIFT { "Pred" } else { "Succ" }; n.abs_diff(NO_SHIFT)],
        )
    });
    let mut impls: Vec<String> = shifts.collect();
    for n in 1..=MAX_STRIDE {
        let (mut down, mut up, mut rest) = (Vec::new(), Vec::new(), n);
        while let Some(&(by, part, multiple)) =
            FACTORS.iter().find(|(by, ..)| rest.is_multiple_of(*by))
        {
            down.push(part);
            up.insert(0, multiple);
            rest /= by;
        }
        if rest == 1 {
            impls.extend([step(format!("Stride<{n}>"), &down), step(format!("By<{n}>"), &up)]);
        }
    }
    impls
}

pub fn literals() -> Vec<String> {
    (1..=MAX_LITERAL)
        .map(|n| format!("impl Numeral for typenum::U{n} {{ type Dim = Fixed<{n}>; }}"))
        .collect()
}
