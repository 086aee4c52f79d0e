use crate::support::*;
use ggshape::read_json;
use ggshape_models::{Result, Sampler, Sampling};

#[test]
fn draws_follow_the_probabilities_of_transformers() -> Result<()> {
    const DRAWS: u32 = 3000;
    let recorded = read_json(&fixture("sampling.json"))?;
    let (scores, prompt): (Vec<f32>, Vec<u32>) =
        (parsed(&recorded["scores"]), parsed(&recorded["prompt"]));
    let cases: Vec<([f32; 5], Vec<f64>)> = parsed(&recorded["cases"]);
    for (case @ [penalty, temperature, k, p, least], probabilities) in cases {
        let mut counts = vec![0.0; scores.len()];
        for seed in 0..DRAWS {
            let sampling = Sampling::new(temperature, seed.into())?.repetition_penalty(penalty)?;
            let sampling = sampling.top_k(k as usize).top_p(p)?.min_p(least)?;
            counts[Sampler::new(sampling, &prompt).choose(&scores)? as usize] += 1.0;
        }
        for (count, probability) in counts.into_iter().zip(probabilities) {
            // Four standard deviations, and none at all for a token that was filtered out.
            let expected = probability * f64::from(DRAWS);
            let slack = if probability > 0.0 { 4.0 * expected.sqrt() + 2.0 } else { 0.0 };
            assert!((count - expected).abs() <= slack, "{case:?}: {count} against {expected}");
        }
    }
    Ok(())
}

#[test]
fn the_tightest_filters_leave_the_best_token() -> Result<()> {
    let hot = Sampling::new(50.0, 1)?;
    for sampling in [hot.top_k(1), hot.top_p(0.0)?, hot.min_p(1.0)?, Sampling::new(1e-40, 1)?] {
        let mut sampler = Sampler::new(sampling, &[]);
        for _ in 0..50 {
            assert_eq!(sampler.choose(&[1.0, f32::NEG_INFINITY, 3.0, 2.9])?, 2);
        }
    }
    Ok(())
}

#[test]
fn greedy_takes_the_first_of_the_best_after_the_penalty() -> Result<()> {
    let scores = [1.0, 3.0, 3.0, 2.0];
    assert_eq!(Sampler::new(Sampling::GREEDY, &[1]).choose(&scores)?, 1);
    let mut sampler = Sampler::new(Sampling::GREEDY.repetition_penalty(2.0)?, &[1]);
    assert_eq!([(); 3].map(|()| sampler.choose(&scores).unwrap()), [2, 3, 1]);
    let mut sampler = Sampler::new(Sampling::GREEDY.repetition_penalty(2.0)?, &[0]);
    assert_eq!(sampler.choose(&[-1.0, -1.5])?, 1);
    Ok(())
}

#[test]
fn nonsense_is_refused() {
    assert_fails_with(Sampler::new(Sampling::GREEDY, &[]).choose(&[1.0, f32::NAN]), "not finite");
    assert_fails_with(Sampling::new(-1.0, 0), "temperature must be a number from 0 up, not -1");
    assert_fails_with(Sampling::new(f32::INFINITY, 0), "temperature");
    assert_fails_with(Sampling::GREEDY.top_p(90.0), "top-p must be a number from 0 to 1, not 90");
    assert_fails_with(Sampling::GREEDY.min_p(f32::NAN), "min-p");
    assert_fails_with(Sampling::GREEDY.repetition_penalty(0.0), "above 0");
}
