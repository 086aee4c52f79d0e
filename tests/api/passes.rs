//! What each pass saves, as the profiler sees it, and that none changes a result.

use crate::support::*;
use ggshape::{Pass, Profile, Profiler, prelude::*};
use ggshape_models::Llama;

dims!(Batch);

#[module]
struct Mixed {
    first: Conv2d<3, 32, Win<3, 1, 1>>,
    batch_norm: BatchNorm<32>,
    group_norm: GroupNorm<4, 32>,
    second: Conv2d<32, 32, Win<3, 1, 1>>,
    last: Conv2d<64, 8, Win<1>>,
}

impl Forward for Mixed {
    type Input = Tensor![Batch, 3, 12, 12];
    type Output = Tensor![Batch, 8, 12, 12];

    fn forward(&self, x: Self::Input) -> Self::Output {
        let x = self.batch_norm.forward(self.first.forward(x)).relu();
        let y = self.group_norm.forward(x).silu().upsample(By::<2>, Resize::Nearest);
        let y = self.second.forward(y).max_pool(Win::<2, 2>) + x;
        let both = y.concat(At::<1>, x).rename(At::<1>, Fixed::<64>);
        self.last.forward(both)
    }
}

fn mixed(options: Options) -> Blueprint<Mixed> {
    let shapes: [(&str, &[usize]); 7] = [
        ("first.weight", &[32, 3, 3, 3]),
        ("batch_norm.running_mean", &[32]),
        ("batch_norm.running_var", &[32]),
        ("group_norm.weight", &[32]),
        ("second.weight", &[32, 32, 3, 3]),
        ("second.bias", &[32]),
        ("last.weight", &[8, 64, 1, 1]),
    ];
    let mut values: Vec<_> = shapes
        .iter()
        .enumerate()
        .map(|(seed, (_, shape))| noise(seed, shape.iter().product()))
        .collect();
    values[2].iter_mut().for_each(|variance| *variance += 2.0);
    let tensors =
        shapes.iter().zip(&values).map(|(&(name, shape), values)| (name, shape, &values[..]));
    Blueprint::new(Checkpoint::from_tensors(tensors).unwrap(), options).unwrap()
}

fn images(count: usize) -> Array![Batch, 3, 12, 12] {
    Array::new([count, 3, 12, 12], noise(9, count * 3 * 144)).unwrap()
}

/// The second call's result and profile.
fn run_mixed(options: Options) -> (Vec<f32>, Profile) {
    let profiler = Profiler::new();
    let mut runner = mixed(options.profiler(&profiler)).load().unwrap().runner();
    runner.run(&images(3)).unwrap();
    profiler.take();
    (runner.run(&images(3)).unwrap().to_vec(), profiler.take())
}

fn steps(profile: &Profile, op: &str) -> usize {
    profile
        .by_op()
        .iter()
        .filter(|timing| timing.name.contains(op))
        .map(|timing| timing.steps)
        .sum()
}

#[test]
fn no_pass_changes_a_result() {
    let (plain, _) = run_mixed(Options::new().kernels(ggshape::Kernels::Ggml).passes(false));
    let largest = plain.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
    for target in targets() {
        let without_each = Pass::ALL.iter().map(|&pass| target.clone().skip(pass));
        for options in without_each.chain([true, false].map(|are_on| target.clone().passes(are_on)))
        {
            assert_close(&run_mixed(options).0, &plain, 1e-5 * f64::from(largest));
        }
    }
}

#[test]
fn each_pass_saves_its_own_steps() {
    let (_, all) = run_mixed(Options::new());
    let cases = [
        (Pass::FoldUpsampling, "broadcast", 0),
        (Pass::ChannelsLast, "permute", 2),
        (Pass::FoldConstants, "pack filters", 0),
        (Pass::Fuse, "add", 0),
    ];
    for (pass, op, left) in cases {
        assert_eq!(steps(&all, op), left, "{all}");
        assert!(steps(&run_mixed(Options::new().skip(pass)).1, op) > left, "{pass}");
    }
    assert_eq!(steps(&all, "winograd"), 1);
    assert_eq!(steps(&run_mixed(Options::new().skip(Pass::Winograd)).1, "winograd"), 0);
    assert_fails_with("magic".parse::<Pass>(), "the passes are narrow-early, ");
}

#[test]
fn folded_constants_are_planned_and_shared() {
    for target in targets() {
        let blueprint = mixed(target);
        let planned = blueprint.plan(&[Batch.is(2)]).unwrap().memory;
        let model = blueprint.load().unwrap();
        let unfolded = model.runner().memory().weights;
        let mut runners = [model.runner(), model.runner()];
        for runner in &mut runners {
            runner.run(&images(2)).unwrap();
            assert_eq!(runner.memory(), planned);
        }
        runners[0].run(&images(3)).unwrap();
        drop(runners);
        assert!(unfolded < planned.weights && model.runner().memory().weights == planned.weights);
    }
}

fn profile_of_prompt(options: Options) -> (Vec<f32>, Profile) {
    let (profiler, file) = (Profiler::new(), Checkpoint::open(TINY_LLAMA).unwrap());
    let mut runner = load::<Llama>(&file, options.profiler(&profiler)).unwrap().runner();
    (runner.run(&[3, 1, 4, 1, 5, 9, 2, 6]).unwrap().to_vec(), profiler.take())
}

#[test]
fn the_last_layer_works_out_only_the_last_token() {
    let (narrow, whole) = (
        profile_of_prompt(Options::new()),
        profile_of_prompt(Options::new().skip(Pass::NarrowEarly)),
    );
    assert_close(&narrow.0, &whole.0, 1e-5);
    let [narrow, whole] = [narrow.1, whole.1].map(|profile| {
        profile.by_module().into_iter().find(|timing| timing.name == "layers.*.down").unwrap()
    });
    let a_token = whole.flops / whole.steps as u64 / 8;
    assert_eq!(whole.flops - narrow.flops, 7 * a_token);
}

#[test]
fn a_trace_has_each_step_in_order() {
    let (_, profile) = profile_of_prompt(Options::new());
    let trace: serde_json::Value = serde_json::from_str(&profile.chrome_trace()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.len(), steps(&profile, ""));
    assert!(events.iter().map(|event| event["ts"].as_f64().unwrap()).is_sorted());
    assert_eq!(events.last().unwrap()["args"]["module"], "lm_head");
    assert!(profile.to_string().contains("GFLOP/s"));
}
