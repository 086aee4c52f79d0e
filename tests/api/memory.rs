use crate::support::*;
use ggshape::{Error, prelude::*};
use ggshape_models::{Llama, dims::Seq};
use std::fs;

fn tiny(options: Options) -> Blueprint<Llama> {
    Blueprint::new(Checkpoint::open(TINY_LLAMA).unwrap(), options).unwrap()
}

#[test]
fn what_is_planned_is_what_is_allocated() {
    for target in targets() {
        for kind in [WeightType::BF16, WeightType::F32, WeightType::Q8_0, WeightType::Q4_0] {
            for count in [1, 7, 80] {
                let blueprint = tiny(target.clone().weights(kind));
                let planned = blueprint.plan(&[Seq.is(count)]).unwrap().memory;
                let mut runner = blueprint.load().unwrap().runner();
                runner.reserve(&[Seq.is(count)]).unwrap();
                assert_eq!(runner.memory(), planned);
                while runner.run(&vec![9; count]).is_ok() {}
                assert!(runner.position() + count > 320);
                assert_eq!(runner.memory(), planned);
            }
        }
    }
}

#[test]
fn a_header_alone_gives_the_plan() {
    let whole = fs::read(format!("{TINY_LLAMA}/model.gguf")).unwrap();
    let blueprint = |bytes: &[u8]| {
        Blueprint::<Llama>::new(Checkpoint::from_bytes(bytes.to_vec()).unwrap(), Options::new())
            .unwrap()
    };
    let [from_whole, from_header] = [&whole[..], &whole[..8000]].map(blueprint);
    let memory = |blueprint: &Blueprint<Llama>| blueprint.plan(&[Seq.is(8)]).unwrap().memory;
    assert_eq!(memory(&from_header), memory(&from_whole));
    assert_fails_with(from_header.load(), "cut short");
}

#[test]
fn a_budget_that_is_too_small_gives_both_figures() {
    let needed = tiny(Options::new()).plan(&[Seq.is(64)]).unwrap().memory;
    let mut runner = tiny(Options::new().budget(needed.total())).load().unwrap().runner();
    runner.run(&[1; 64]).unwrap();

    let budget = needed.total() - 1;
    let mut runner = tiny(Options::new().budget(budget)).load().unwrap().runner();
    let figures = format!("needs {} bytes but the memory budget is {budget} bytes", needed.total());
    assert_fails_with(runner.run(&[1; 64]), &figures);
    runner.run(&[1; 8]).unwrap();

    assert!(matches!(
        tiny(Options::new().budget(1000)).load(),
        Err(Error::Budget { budget: 1000, .. })
    ));
}

#[test]
fn a_repeated_call_reuses_its_graph() {
    for target in targets() {
        let mut runner = tiny(target).load().unwrap().runner();
        runner.reserve(&[Seq.is(20)]).unwrap();
        for _ in 0..3 {
            runner.reset();
            runner.run(&[1; 20]).unwrap();
            (0..100).for_each(|token| _ = runner.run(&[token]).unwrap());
        }
        assert_eq!(runner.graphs_built(), 2);
    }
}
