//! Impls for tuples of dims.

const DIMS: [&str; 6] = ["D0", "D1", "D2", "D3", "D4", "D5"];

/// The impls for the shape `(D0, D1, ..)` of one rank.
pub struct Rank {
    dims: &'static [&'static str],
    impls: Vec<String>,
}

pub fn each_rank(write: fn(&mut Rank)) -> Vec<String> {
    let mut all = Vec::new();
    for rank in 0..=DIMS.len() {
        let mut rank = Rank { dims: &DIMS[..rank], impls: Vec::new() };
        write(&mut rank);
        all.extend(rank.impls);
    }
    all
}

fn tuple(dims: &[&str]) -> String {
    format!("({})", dims.iter().map(|dim| format!("{dim},")).collect::<String>())
}

impl Rank {
    /// The pattern once for each axis, with `#` as its number.
    fn each(&self, pattern: &str) -> String {
        (0..self.dims.len()).map(|at| pattern.replace('#', &at.to_string())).collect()
    }

    /// The shape with `len` axes from `at` replaced.
    fn spliced(&self, at: usize, len: usize, new: &[&str]) -> String {
        tuple(&[&self.dims[..at], new, &self.dims[at + len..]].concat())
    }

    fn add(&mut self, what: &str, body: &str) {
        self.add_for("", what, &tuple(self.dims), body);
    }

    fn add_for(&mut self, more_generics: &str, what: &str, target: &str, body: &str) {
        let generics = self.each("D#: Dim, ");
        self.impls
            .push(format!("impl<{generics} {more_generics}> {what} for {target} {{ {body} }}"));
    }
}

pub fn axes(rank: &mut Rank) {
    let (dims, len) = (rank.dims, rank.dims.len());
    let (fixed, sizes) = (rank.each("D#::FIXED, "), rank.each("D#::size(), "));
    rank.add(
        "Shape",
        &format!(
            "type Sizes = [usize; {len}]; const FIXED: &[Option<usize>] = &[{fixed}];
        fn sizes() -> Vec<Size> {{ vec![{sizes}] }}"
        ),
    );
    for (at, dim) in dims.iter().enumerate() {
        let (without, with) = (rank.spliced(at, 1, &[]), rank.spliced(at, 1, &["New"]));
        let axis = format!(
            "const AT: usize = {at}; type Place = At<{at}>; type Dim = {dim};
            type Without = {without}; type Replace<New: Dim> = {with};"
        );
        rank.add(&format!("HasAxis<{dim}, At<{at}>>"), &axis);
        rank.add(&format!("HasAxis<At<{at}>, ()>"), &axis);
        if let Some(next) = dims.get(at + 1) {
            let merged = rank.spliced(at, 2, &["New"]);
            let body = format!("const AT: usize = {at}; type Merged<New: Dim> = {merged};");
            rank.add(&format!("Adjacent<{dim}, {next}, At<{at}>>"), &body);
        } else {
            rank.add("HasAxis<Last, Last>", &axis);
            rank.add(&format!("EndsWith<{dim}>"), &format!("type Lead = {without};"));
        }
        if at > 0 {
            rank.add(&format!("Trails<{}>", tuple(&dims[at..])), "");
        }
        for other in 0..len {
            let mut swapped = dims.to_vec();
            swapped.swap(at, other);
            rank.add(
                &format!("Swap<At<{at}>, At<{other}>>"),
                &format!("type Out = {};", tuple(&swapped)),
            );
        }
    }
    if len < DIMS.len() {
        rank.add("Lead", &format!("type Then<New: Dim> = {};", rank.spliced(len, 0, &["New"])));
        for (at, place) in
            (0..=len).map(|at| (at, format!("At<{at}>"))).chain([(len, "Last".into())])
        {
            let body = format!(
                "const AT: usize = {at}; type Out<New: Dim> = {};",
                rank.spliced(at, 0, &["New"])
            );
            rank.add(&format!("Insert<{place}>"), &body);
        }
        for at in 0..len {
            let split = rank.spliced(at, 1, &["Outer", "Inner"]);
            rank.add(
                &format!("Split<At<{at}>>"),
                &format!("type Out<Outer: Dim, Inner: Dim> = {split};"),
            );
        }
    }
    if len >= 2 {
        let product = dims[2..]
            .iter()
            .fold("D1".into(), |left: String, right| format!("Times<{left}, {right}>"));
        rank.add("Flatten", &format!("type Out = (D0, {product});"));
        rank.add(
            "Matrices",
            &format!(
                "type Transposed = {};",
                rank.spliced(len - 2, 2, &[dims[len - 1], dims[len - 2]])
            ),
        );
    }
}

/// Impls that relate a shape to another.
pub fn relations(rank: &mut Rank) {
    let (dims, len, shape) = (rank.dims, rank.dims.len(), tuple(rank.dims));
    let list = |pattern| format!("({})", rank.each(pattern));
    let [others, kinds, places, axes] = ["T#,", "K#,", "P#,", "A#,"].map(list);

    for kept in 0..1usize << len {
        let places: Vec<usize> = (0..len).filter(|at| kept >> at & 1 == 1).collect();
        let part = tuple(&places.iter().map(|&at| dims[at]).collect::<Vec<_>>());
        rank.add(
            &format!("Contains<{part}, At<{kept}>>"),
            &format!("const PLACES: &[usize] = &{places:?};"),
        );
    }
    for (per_axis, what) in [("Stretches", "StretchesTo"), ("Is", "Fits")] {
        let bounds = rank.each(&format!("D#: {per_axis}<T#, K#>, "));
        rank.add_for(
            &rank.each("T#, K#, "),
            &format!("{what}<{others}, {kinds}>"),
            &format!("{shape} where {bounds}"),
            "",
        );
    }
    let pairs = (0..len).flat_map(|a| (0..a).map(move |b| format!("P{a}: Differs<P{b}>, ")));
    let bounds =
        rank.each("Self: HasAxis<A#, K#, Place = P#, Dim = T#>, ") + &pairs.collect::<String>();
    let order = rank.each("<Self as HasAxis<A#, K#>>::AT, ");
    rank.add_for(
        &rank.each("A#, K#, P#, T#: Dim, "),
        &format!("Permute<{axes}, ({kinds}, {places}, {others})>"),
        &format!("{shape} where {bounds}"),
        &format!("const ORDER: &[usize] = &[{order}]; type Out = {others};"),
    );
    for other in (0..DIMS.len()).filter(|&other| other != len && len < DIMS.len()) {
        rank.impls.push(format!("impl Differs<At<{other}>> for At<{len}> {{}}"));
    }
    for at in 0..len {
        let [other, joined] =
            ["Other", &format!("Plus<D{at}, Other>")].map(|dim| rank.spliced(at, 1, &[dim]));
        let body = format!("type Joined = {joined};");
        rank.add_for("Other: Dim", &format!("Beside<{shape}, At<{at}>>"), &other, &body);
    }
    if len >= 2 {
        let (matrix, out) =
            ([dims[len - 1], "N"], format!("type Out = {};", rank.spliced(len - 1, 1, &["N"])));
        rank.add_for(
            "N: Dim",
            &format!("Multiplies<{shape}>"),
            &rank.spliced(len - 2, 2, &matrix),
            &out,
        );
        if len > 2 {
            rank.add_for("N: Dim", &format!("Multiplies<{shape}>"), &tuple(&matrix), &out);
        }
    }
}
