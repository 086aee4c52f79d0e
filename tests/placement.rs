//! Models on several devices.

mod picky;

use ggshape::{Device, DeviceKind, Error, Memory, Plan, Profiler, prelude::*};
use ggshape_models::{Llama, dims::Seq};
use ggshape_sys::*;
use picky::Picky;
use std::sync::LazyLock;

struct Devices {
    cpu: Device,
    large: Device,
    /// A third of the memory of `large`, in small buffers.
    small: Device,
    tiny: Device,
    without_softmax: Device,
    /// It can neither look up rows nor store them.
    without_rows: Device,
    /// Like BLAS, it multiplies only for many tokens.
    bulk: Device,
}

static DEVICES: LazyLock<Devices> = LazyLock::new(|| {
    let lacking = |name, lacks| Picky { name, lacks, ..Picky::ABLE }.register();
    Devices {
        cpu: Device::cpu().unwrap(),
        large: Picky { name: c"large", free: 3 << 30, ..Picky::ABLE }.register(),
        small: Picky { name: c"small", largest_buffer: 20_000, ..Picky::ABLE }.register(),
        tiny: Picky { name: c"tiny", free: 1000, ..Picky::ABLE }.register(),
        without_softmax: lacking(c"without-softmax", |tensor| tensor.op == GGML_OP_SOFT_MAX),
        without_rows: lacking(c"without-rows", |tensor| {
            matches!(tensor.op, GGML_OP_GET_ROWS | GGML_OP_SET_ROWS)
        }),
        bulk: lacking(c"bulk", |tensor| tensor.op == GGML_OP_MUL_MAT && tensor.ne[1] < 4),
    }
});

fn llama(options: Options) -> ggshape::Result<Blueprint<Llama>> {
    Blueprint::new(Checkpoint::open("fixtures/tiny-llama")?, options.threads(1))
}

fn plan(options: Options) -> Plan {
    llama(options).unwrap().plan(&[Seq.is(8)]).unwrap()
}

fn share(plan: &Plan, device: Device) -> Memory {
    plan.devices.iter().find(|(other, _)| *other == device).unwrap().1
}

/// A prompt, single tokens, and the same again after a rewind.
fn scores(options: Options) -> Vec<f32> {
    let mut runner = llama(options).unwrap().load().unwrap().runner();
    let mut scores = runner.run(&[5, 9, 2, 7, 11, 3, 8, 1]).unwrap().to_vec();
    for tokens in [[4, 6], [12, 10]] {
        runner.rewind(8).unwrap();
        scores.extend(tokens.iter().flat_map(|&token| runner.run(&[token]).unwrap().to_vec()));
    }
    scores
}

fn placements() -> Vec<Options> {
    let Devices { cpu, large, small, without_softmax, without_rows, bulk, .. } = *DEVICES;
    let on = |device| Options::new().device(device);
    vec![
        on(large),
        on(small),
        on(large).first_layers(1),
        on(large).first_layers(0),
        on(large).place("layers.0.attention", cpu).place("layers.1.up", small),
        Options::new().place("layers.1.attention.q_proj", large),
        Options::new().split_layers([small, cpu]),
        Options::new().split_layers([small, without_softmax]).profiler(&Profiler::default()),
        on(without_softmax),
        on(without_rows),
        on(bulk),
        on(bulk).passes(false),
    ]
}

#[test]
fn every_placement_gives_the_cpus_scores() {
    for (index, options) in placements().into_iter().enumerate() {
        for kind in [WeightType::F32, WeightType::F16] {
            let [ours, expected] =
                [options.clone(), Options::new()].map(|o| scores(o.weights(kind)));
            let is_close = ours.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-4);
            assert!(is_close, "placement {index} in {kind}");
        }
    }
}

/// Only such a device is asked how much room a product or a quantised weight needs.
#[test]
fn a_workers_device_that_is_no_cpu_gives_the_same_scores() {
    let server = ggshape::Server::start("127.0.0.1:0", &[DEVICES.small], Some(1)).unwrap();
    let remote = Device::connect(&server.address().to_string()).unwrap()[0];
    let on = |device| scores(Options::new().device(device).weights(WeightType::Q8_0));
    assert_eq!(on(remote), on(DEVICES.small));
}

#[test]
fn a_plan_gives_the_bytes_that_are_allocated() {
    for options in placements() {
        let planned = plan(options.clone());
        let mut runner = llama(options).unwrap().load().unwrap().runner();
        runner.reserve(&[Seq.is(8)]).unwrap();
        assert_eq!(runner.memory(), planned.memory);
    }
}

#[test]
fn a_whole_model_leaves_the_cpu_only_its_inputs_and_outputs() {
    let Devices { cpu, large, .. } = *DEVICES;
    let plan = plan(Options::new().device(large).strict_placement());
    let Memory { weights, state, compute } = share(&plan, cpu);
    assert!([weights, state] == [0, 0] && compute < 10_000, "{plan}");
    assert!(plan.fallbacks.is_empty() && plan.to_string().contains("\n  on large: weights"));
}

#[module]
struct Stack {
    #[allow(dead_code, reason = "only its place matters")]
    table: Embedding<Fixed<16>, Fixed<16>>,
    stem: Param![16],
    blocks: Repeat<Linear<Fixed<16>, Fixed<16>>, Fixed<8>>,
    head: Param![16],
}

impl Stack {
    fn forward(&self, x: Tensor![16]) -> Tensor![16] {
        self.blocks.iter().fold(x + self.stem.get(), |x, block| block.forward(x)) * self.head.get()
    }
}

fn stack_checkpoint(prefix: &str) -> Checkpoint {
    let matrices = (0..8).map(|index| format!("{prefix}blocks.{index}.weight"));
    let matrices: Vec<String> = matrices.chain([format!("{prefix}table.weight")]).collect();
    let vectors = ["stem", "head"].map(|name| format!("{prefix}{name}"));
    let tensors = matrices.iter().map(|name| (&**name, &[16, 16][..], &[0.0; 256][..]));
    let tensors = tensors.chain(vectors.iter().map(|name| (&**name, &[16][..], &[0.0; 16][..])));
    Checkpoint::from_tensors(tensors).unwrap()
}

/// The bytes of the weights on each of these devices.
fn stack_weights<const N: usize>(options: Options, devices: [Device; N]) -> [usize; N] {
    let options = options.kernels(ggshape::Kernels::Ggml);
    let blueprint = Blueprint::new(stack_checkpoint(""), options).unwrap();
    let plan = blueprint.plan_call(Stack::forward, &[]).unwrap();
    devices.map(|device| share(&plan, device).weights)
}

#[test]
fn layers_are_shared_by_free_memory_or_by_count() {
    let Devices { cpu, large, small, .. } = *DEVICES;
    let (matrix, vector) = (1024, 64);
    let split = Options::new().split_layers([large, small]);
    let shares = stack_weights(split.clone(), [cpu, large, small]);
    assert_eq!(shares, [matrix, vector + 6 * matrix, 2 * matrix + vector]);
    let shares = stack_weights(split.first_layers(4), [cpu, large, small]);
    assert_eq!(shares, [5 * matrix + vector, vector + 3 * matrix, matrix]);
    let first = Options::new().device(small).first_layers(3).place("blocks.1", large);
    assert_eq!(stack_weights(first, [small, large]), [vector + 2 * matrix, matrix]);
}

#[test]
fn a_module_with_weights_of_its_own_does_not_take_its_blocks_along() {
    #[module]
    struct Outer {
        stack: Stack,
    }
    let options = Options::new().device(DEVICES.large).first_layers(1);
    let blueprint = Blueprint::<Outer>::new(stack_checkpoint("stack."), options).unwrap();
    let plan = blueprint.plan_call(|outer, x| outer.stack.forward(x), &[]).unwrap();
    assert_eq!(share(&plan, DEVICES.large).weights, 1024 + 2 * 64);
}

#[test]
fn a_plan_lists_what_falls_back_and_a_strict_one_refuses_it() {
    let options = Options::new().device(DEVICES.without_softmax);
    let plan = plan(options.clone());
    let modules: Vec<&str> =
        plan.fallbacks.iter().map(|fallback| &*fallback.origin.module).collect();
    assert_eq!(modules, ["layers.0.attention", "layers.1.attention"]);
    assert!(plan.to_string().contains("on the CPU: without-softmax lacks"), "{plan}");

    let mut runner = llama(options.strict_placement()).unwrap().load().unwrap().runner();
    let message = runner.run(&[1]).unwrap_err().to_string();
    assert!(message.contains("without-softmax cannot compute ggml's SOFT_MAX"), "{message}");
}

#[test]
fn a_custom_op_stays_on_the_cpu() {
    let doubled = |_: &(), x: Tensor![2]| -> Tensor![2] {
        let y: Tensor![2] = ggshape::custom(x + 1.0, |values, _, row| {
            row.iter_mut().zip(values.iter()).for_each(|(out, value)| *out = 2.0 * value);
        });
        y + x
    };
    let options = Options::new().device(DEVICES.large);
    let blueprint = Blueprint::new(Checkpoint::from_tensors([]).unwrap(), options).unwrap();
    assert_eq!(blueprint.plan_call(doubled, &[]).unwrap().fallbacks.len(), 1);
    assert_eq!(*blueprint.load().unwrap().runner().call(doubled, &[1.0, 2.0]).unwrap(), [5.0, 8.0]);
}

#[test]
fn a_model_that_does_not_fit_is_an_error_with_the_figures() {
    let options = Options::new().device(DEVICES.tiny);
    let Memory { weights, state, .. } = share(&plan(options.clone()), DEVICES.tiny);
    let error = llama(options).unwrap().load().err().unwrap();
    assert!(matches!(error, Error::DeviceFull { free: 1000, .. }));
    assert!(error.to_string().contains(&format!("{} bytes on tiny", weights + state)), "{error}");
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    let error = llama(Options::new().place("layers.1.u", DEVICES.large)).err().unwrap();
    assert!(error.to_string().contains("`embed`, `layers`, `lm_head`, `norm`"), "{error}");
    assert!(Device::named("huge").unwrap_err().to_string().contains("CPU, large, small"));
}

#[test]
fn the_best_device_is_the_gpu_with_the_most_free_memory() {
    let Devices { cpu, large, .. } = *DEVICES;
    assert_eq!(Device::best().unwrap(), large);
    assert_eq!([cpu.kind(), large.kind()], [DeviceKind::Cpu, DeviceKind::Gpu]);
    assert_eq!([large.memory_free(), large.memory_total()], [3 << 30, 6 << 30]);
    assert!(!cpu.features().is_empty() && large.features().is_empty());
}
