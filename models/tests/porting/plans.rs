use crate::{assert_refused, filled, fixture, tagger::*};
use ggshape::{Plan, prelude::*};
use ggshape_models::Workload;
use std::fs;

fn plan(options: Options) -> Plan {
    let blueprint = Blueprint::<Net>::new(fixture("porting"), options).unwrap();
    blueprint.plan(&[Batch.is(2), Seq.is(6)]).unwrap()
}

#[test]
fn a_row_has_dim_names_parameters_bytes_and_flops() {
    let plan = plan(Options::new().weights(WeightType::Q8_0));
    let row = |name: &str| plan.rows.iter().find(|row| row.name == name).unwrap();
    let qkv = row("blocks.1.attn.qkv");
    assert_eq!(qkv.dims, ["Batch", "Seq", "3 * Embed"]);
    assert_eq!((&qkv.shape[..], &qkv.reads[..]), (&[2, 6, 96][..], &["blocks.1.norm1".into()][..]));
    assert_eq!((qkv.parameters, qkv.bytes), (96 * 32 + 96, 96 * 34 + 96 * 4));
    assert_eq!(qkv.flops, 12 * 96 * (2 * 32 + 1));
    assert_eq!(row("blocks.3.attn.attention").flops, 2 * 4 * (6 * 6) * (4 * 8));
    assert_eq!(row("blocks.3.add#2").reads, ["blocks.3.add", "blocks.3.down"]);
}

#[test]
fn tied_weights_count_once() {
    let checkpoint = fixture("tiny-llama");
    let sizes = checkpoint.tensors().values().map(|tensor| tensor.shape.iter().product::<usize>());
    let plan = Workload::default().plan(checkpoint.clone(), Options::new()).unwrap();
    assert_eq!(plan.total.parameters, sizes.sum::<usize>());
    assert_eq!(plan.rows.last().unwrap().parameters, 300 * 64);
}

#[test]
fn like_blocks_are_shown_once() {
    let plan = plan(Options::new());
    let (table, dot) = (plan.to_string(), plan.to_dot());
    let run = table.lines().find(|line| line.starts_with("blocks.0 to 3")).unwrap();
    assert!(run.contains("4 blocks") && run.contains(" 34176 "), "{table}");
    assert!(
        table.contains("[Batch=2, Seq=6, 3 * Embed=96]") && !table.contains("blocks.1"),
        "{table}"
    );
    assert_eq!(format!("{plan:#}").matches("attn.qkv").count(), 4);
    assert_eq!((dot.matches("qkv").count(), dot.matches("subgraph").count()), (1, 2), "{dot}");

    let id = |label: &str| {
        let line = dot.lines().find(|line| line.contains(&format!("label=\"{label} ")));
        line.unwrap().split_whitespace().next().unwrap()
    };
    for (from, to) in
        [("input", "embed"), ("embed", "add"), ("attention", "out"), ("add#2", "head")]
    {
        assert!(dot.contains(&format!("{} -> {}\n", id(from), id(to))), "{from} -> {to}: {dot}");
    }
    assert!(!dot.contains(&format!("{} -> {}\n", id("add#2"), id("norm1"))), "{dot}");
}

/// The header of a Llama of 30 layers, with no weights behind it.
fn deep_llama() -> Checkpoint {
    let tiny = fixture("tiny-llama");
    let (mut header, mut end) = (serde_json::Map::new(), 0);
    for (name, tensor) in tiny.tensors().iter().filter(|(name, _)| !name.contains(".1.")) {
        for layer in 0..if name.contains(".0.") { 30 } else { 1 } {
            let offsets = [end, end + tensor.bytes()];
            let entry = serde_json::json!({"dtype": "BF16", "shape": tensor.shape, "data_offsets": offsets});
            header.insert(name.replace(".0.", &format!(".{layer}.")), entry);
            end = offsets[1];
        }
    }
    let header = serde_json::to_vec(&header).unwrap();
    let config = fs::read_to_string(tiny.folder().unwrap().join("config.json")).unwrap();
    let config = config.replace("\"num_hidden_layers\": 2", "\"num_hidden_layers\": 30");
    let bytes = [&(header.len() as u64).to_le_bytes()[..], &header].concat();
    Checkpoint::from_bytes(bytes).unwrap().with_config(&config).unwrap()
}

#[test]
#[ignore = "needs Graphviz"]
fn a_llama_of_30_layers_fits_one_screen() {
    let svg = Workload::default().plan(deep_llama(), Options::new()).unwrap().to_svg().unwrap();
    let pixels = |side: &str| {
        let points = svg.split(&format!("{side}=\"")).nth(1).unwrap().split("pt").next().unwrap();
        points.parse::<f32>().unwrap() * 96.0 / 72.0
    };
    assert!(pixels("width") < 1400.0 && pixels("height") < 900.0, "{svg}");
    assert!(svg.contains("layers.0 to 29"), "{svg}");
}

#[test]
fn a_plan_reads_no_weight() {
    let checkpoint = deep_llama();
    assert_refused(checkpoint.check_length(), &["cut short"]);
    let plan = Workload::default().plan(checkpoint, Options::new()).unwrap();
    assert!(
        plan.to_string().contains("30 blocks") && plan.to_string().lines().count() < 32,
        "{plan}"
    );
}

fn plan_with_markup() -> Plan {
    let marked =
        |_: &(), x: Tensor![1]| x.relu().label("\"] a -> b [\\N <b>&lt;\n\x1b\u{202e}\u{ffff}\\");
    Blueprint::<()>::new(filled(&[], 0.0), Options::new()).unwrap().plan_call(marked, &[]).unwrap()
}

#[test]
fn a_name_stays_text_in_the_table_and_in_dot() {
    let (plan, escaped) = (plan_with_markup(), r#"\n\u{1b}\u{202e}\u{ffff}\"#);
    assert!(plan.to_string().contains(escaped), "{plan}");
    let label =
        format!(r#"label="\"] a -> b [\\N <b>&amp;lt;{}   [1]","#, escaped.replace('\\', r"\\"));
    assert!(plan.to_dot().contains(&label), "{}", plan.to_dot());
}

#[test]
#[ignore = "needs Graphviz"]
fn a_name_stays_text_in_svg() {
    let svg = plan_with_markup().to_svg().unwrap();
    assert_eq!(svg.matches("class=\"node\"").count(), 2, "{svg}");
    assert!(svg.contains(r"b [\N &lt;b&gt;&amp;lt;\n\u{1b}"), "{svg}");
}
