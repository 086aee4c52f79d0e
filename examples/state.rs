//! A model that remembers: it follows a stream of readings, and scores how surprising each one is.
//!
//! `cargo run --example state`

use ggshape::prelude::*;

dims!(Sensors = 2);

/// How much of each average is the newest reading.
const RATE: f32 = 0.25;

/// Moving averages of each sensor. They live in the runner, so each stream has its own.
#[module]
struct Watch {
    mean: State![Sensors],
    variance: State![Sensors],
}

impl Forward for Watch {
    type Input = Tensor![Sensors];
    /// The distance from the mean, in standard deviations.
    type Output = Tensor![Sensors];

    fn forward(&self, reading: Self::Input) -> Self::Output {
        let (mean, variance) = (self.mean.get(), self.variance.get());
        let error = reading - mean;
        self.mean.set(mean + error * RATE);
        self.variance.set(variance + (error * error - variance) * RATE);
        error.abs() * (variance + 1e-2).rsqrt()
    }
}

fn model() -> ggshape::Result<Model<Watch>> {
    Blueprint::new(Checkpoint::from_tensors([])?, Options::new())?.load()
}

fn main() -> ggshape::Result<()> {
    let mut runner = model()?.runner();
    for step in 0..12 {
        let wobble = (step as f32).sin() / 10.0;
        let reading = [wobble, if step == 8 { 3.0 } else { -wobble }];
        let surprise = runner.run(&reading)?;
        let note = if surprise.iter().any(|&score| score > 4.0) { "  <- unusual" } else { "" };
        println!("{reading:5.2?} scores {:5.2?}{note}", &*surprise);
    }
    Ok(())
}

#[test]
fn a_jump_surprises_only_a_runner_that_has_not_seen_it() {
    let model = model().unwrap();
    let (mut used, mut fresh) = (model.runner(), model.runner());
    let surprise = |runner: &mut Runner<Watch>| runner.run(&[0.0, 1.0]).unwrap()[1];
    let scores = [(); 20].map(|()| surprise(&mut used));
    assert!(scores[0] > 9.0 && scores[19] < 0.1, "{scores:?}");
    assert_eq!(surprise(&mut fresh), scores[0]);
    used.reset();
    assert_eq!(surprise(&mut used), scores[0]);
}
