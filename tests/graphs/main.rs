//! Random graphs, built through the runtime's safe API, against a plain reference in f64.
//!
//! Each node is checked from the values that its operands really had, so errors do not add up and
//! every tolerance is that of one op. `GGSHAPE_GRAPHS=100000` runs more, and `GGSHAPE_SEED` starts
//! from another seed.

mod attention;
mod builder;
#[path = "../device.rs"]
mod device;
mod ops;
#[path = "../picky.rs"]
mod picky;
mod reference;

use builder::{Builder, Layout};
use ggshape_runtime::{
    Blueprint, Data, Device, Element, Entry, Error, Input, Kernels, NodeId, Options, Pass, Session,
};
use picky::Picky;
use reference::Values;
use std::{any::TypeId, collections::HashMap, env, sync::LazyLock};

/// Two devices that lack every op on some shapes.
static PICKY: LazyLock<[Device; 2]> = LazyLock::new(|| {
    fn lacks<const REST: i64>(tensor: &ggshape_sys::ggml_tensor) -> bool {
        let is_work = tensor.op != ggshape_sys::GGML_OP_NONE && tensor.view_src.is_null();
        is_work && (tensor.ne.iter().sum::<i64>() + i64::from(tensor.op)) % 5 == REST
    }
    [(c"first", lacks::<0> as fn(&_) -> _), (c"second", lacks::<1>)]
        .map(|(name, lacks)| Picky { name, lacks, ..Picky::ABLE }.register())
});

fn targets() -> Vec<Options> {
    let [first, second] = *PICKY;
    // The graphs are small, and the kernels must still be shared among threads.
    let options =
        Options { budget: Some(32 << 20), skipped: vec![Pass::OneThread], ..Options::default() };
    let cpu = [Kernels::Best, Kernels::Avx2, Kernels::Ggml]
        .map(|kernels| Options { kernels, ..options.clone() });
    let modules = ["Values", "state", "Projection"].map(|module| (module.into(), second));
    let modules = modules.into_iter().chain([("Table".into(), Device::cpu().unwrap())]).collect();
    // Narrowing changes an op's shape, and so here its device and its last bits.
    let skipped = vec![Pass::OneThread, Pass::NarrowEarly];
    let mixed = Options { device: Some(first), modules, skipped, ..options.clone() };
    let other = device::other().map(|device| Options { device: Some(device), ..options });
    cpu.into_iter().chain([mixed]).filter(|_| !device::is_alone()).chain(other).collect()
}

fn run(
    case: &Builder,
    options: &Options,
    outputs: &[NodeId],
) -> Result<HashMap<NodeId, Values>, Error> {
    let mut graph = case.graph.clone();
    outputs.iter().for_each(|&id| graph.output(id));
    let weights =
        Blueprint::new(case.checkpoint.clone(), case.manifest.clone(), options)?.load()?;
    let mut session = Session::new(weights);
    session.compile(Entry { address: 0, signature: TypeId::of::<()>() }, graph)?;
    let inputs = case.inputs.iter().map(|id| {
        let (node, words) = (case.graph.node(*id), &case.given[id]);
        let data = if node.element == Element::F32 {
            Data::F32(bytemuck::cast_slice(words))
        } else {
            Data::Index(words)
        };
        Input { shape: node.shape, data }
    });
    let results = session.run(&inputs.collect::<Vec<_>>())?;
    let read = |(index, &id): (usize, &NodeId)| {
        let mut words = vec![0u32; results.shape(index).elements()];
        results.read(index, &mut words);
        (id, Values::from_words(case.graph.node(id), &words))
    };
    Ok(outputs.iter().enumerate().map(read).collect())
}

fn check(case: &Builder, options: &Options, name: &str) -> Result<(), Error> {
    let all = run(case, options, &case.nodes)?;
    assert!(!case.has_bad_index, "{name}: an index out of range was let through");
    for id in &case.nodes {
        let node = case.graph.node(*id);
        let operands: Vec<&Values> = node.inputs.iter().map(|input| &all[input]).collect();
        if let Err(problem) = reference::check(case, *id, &operands, &all[id]) {
            let shapes: Vec<_> = operands.iter().map(|operand| operand.shape).collect();
            panic!(
                "{name}, {:?} on {:?}: {:?} of {shapes:?}: {problem}",
                options.kernels, options.device, node.op
            );
        }
    }
    // With fewer outputs, memory is reused and ops are fused and work in place. That must change nothing.
    for gap in [2, 100] {
        let some: Vec<NodeId> = case.nodes.iter().rev().step_by(gap).copied().collect();
        for (id, values) in run(case, options, &some)? {
            assert!(
                values.is_same(&all[&id]),
                "{name}: {:?} depends on what is returned",
                case.graph.node(id)
            );
        }
    }
    Ok(())
}

/// ggml's threads spin for each other, which is slow while other tests keep the cores busy.
fn threads_for(seed: u64) -> Option<usize> {
    (!seed.is_multiple_of(4)).then_some(1)
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn every_op_matches_on_dense_permuted_and_sliced_operands() {
    for (name, add) in ops::ALL {
        for layout in [Layout::Dense, Layout::Permuted, Layout::Sliced] {
            for seed in 0..setting("GGSHAPE_GRAPHS", 3000).min(10_000) / 75 {
                let mut case = Builder::new(seed, Some(layout));
                let name = format!("{name}, {layout:?}, seed {seed}");
                assert!(add(&mut case).is_some(), "{name}: {:?}", case.refusal);
                for mut options in targets() {
                    options.threads = threads_for(seed);
                    check(&case, &options, &name).unwrap();
                }
            }
        }
    }
}

#[test]
fn a_random_graph_matches_or_is_an_error() {
    let (first, count) = (setting("GGSHAPE_SEED", 0), setting("GGSHAPE_GRAPHS", 3000));
    let (targets, mut computed, mut refused_ops, mut nodes) = (targets(), 0, 0, 0);
    for seed in first..first + count {
        let mut case = Builder::new(seed, None);
        for _ in 0..case.between(1, 12) {
            let (_, add) = case.pick(&ops::ALL);
            refused_ops += usize::from(add(&mut case).is_none());
        }
        let mut options = case.pick(&targets);
        options.skipped.extend(Pass::ALL.iter().filter(|_| case.chance(0.3)));
        options.threads = threads_for(seed);
        match check(&case, &options, &format!("seed {seed}")) {
            Ok(()) => (computed, nodes) = (computed + 1, nodes + case.nodes.len()),
            Err(Error::IndexOutOfRange { .. }) if case.has_bad_index => {}
            Err(Error::Budget { .. } | Error::ContextFull { .. }) => {}
            Err(Error::Op { op: "positions", .. }) => {}
            Err(error) => panic!("seed {seed}: {error}"),
        }
    }
    println!(
        "{computed} of {count} graphs computed, with {nodes} nodes; {refused_ops} ops refused"
    );
    assert!(computed * 2 > count && refused_ops > 0);
}
