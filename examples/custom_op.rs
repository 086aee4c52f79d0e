//! An op of your own among the built-in ones: a median filter takes the spikes out of a signal.
//!
//! `cargo run --example custom_op`

use ggshape::{array, custom, eval, prelude::*};

dims!(Channels, Time);

/// Each sample becomes the median of itself and its two neighbours.
fn median_filter(x: Tensor![Channels, Time]) -> Tensor![Channels, Time] {
    // ggshape shares the rows out among its threads.
    custom(x, |x, channel, filtered| {
        let samples = x.row(channel);
        for (time, median) in filtered.iter_mut().enumerate() {
            let around = [time.saturating_sub(1), time, (time + 1).min(samples.len() - 1)];
            let mut window = around.map(|time| samples[time]);
            window.sort_by(f32::total_cmp);
            *median = window[1];
        }
    })
}

/// Each channel's peak, with its spikes and without.
fn peaks(x: Tensor![Channels, Time]) -> (Tensor![Channels], Tensor![Channels]) {
    (x.abs().max(Time), median_filter(x).abs().max(Time))
}

fn main() -> ggshape::Result<()> {
    let signal = array![[1.0, 2.0, 90.0, 3.0, 2.0], [-4.0, -70.0, -5.0, -4.0, -3.0]];
    let (raw, filtered) = eval(peaks, &signal)?;
    println!("peaks with spikes: {raw}\nand without:       {filtered}");
    Ok(())
}

#[test]
fn a_spike_is_no_peak() {
    let (raw, filtered) =
        eval(peaks, &array![[1.0, 50.0, 2.0, 1.0], [0.0, 3.0, 3.0, 0.0]]).unwrap();
    assert_eq!((&*raw, &*filtered), (&[50.0, 3.0][..], &[2.0, 3.0][..]));
}
