//! Group norm takes its statistics from what it is given, so a VAE gives each tile a brightness and
//! a contrast of its own. Those show as steps, however softly the tiles are blended.

use super::Images;

/// Keeps a flat tile, which has no contrast to measure, from getting a wild slope.
const LEAST_VARIANCE: f64 = 1e-4;

/// For each colour, the straight line that best gives a model's error from its input.
#[derive(Default)]
pub struct Tint([Sums; 3]);

#[derive(Default, Clone, Copy)]
struct Sums {
    count: f64,
    input: f64,
    error: f64,
    input_squared: f64,
    input_times_error: f64,
}

fn planes(image: &Images) -> impl Iterator<Item = &[f32]> {
    image.chunks(image.len() / 3)
}

impl Tint {
    /// Takes in one image and what the model made of it, which has the same size.
    pub fn measure(&mut self, input: &Images, output: &Images) {
        for (sums, (input, output)) in self.0.iter_mut().zip(planes(input).zip(planes(output))) {
            for (&input, &output) in input.iter().zip(output) {
                let (input, error) = (f64::from(input), f64::from(output - input));
                sums.count += 1.0;
                sums.input += input;
                sums.error += error;
                sums.input_squared += input * input;
                sums.input_times_error += input * error;
            }
        }
    }

    /// Adds the tint to the output with a `sign` of 1, or takes it out with -1.
    pub fn apply(&self, sign: f64, input: &Images, output: &mut Images) {
        let outputs = output.as_mut_slice().chunks_mut(input.len() / 3);
        for (sums, (input, output)) in self.0.iter().zip(planes(input).zip(outputs)) {
            let (centre, offset) = (sums.input / sums.count, sums.error / sums.count);
            let variance = sums.input_squared / sums.count - centre * centre;
            let covariance = sums.input_times_error / sums.count - centre * offset;
            let slope = covariance / (variance + LEAST_VARIANCE);
            for (&input, output) in input.iter().zip(output) {
                *output += (sign * (offset + slope * (f64::from(input) - centre))) as f32;
            }
        }
    }
}
