//! The rules of convolution and pooling.

use super::{Checked, MAX_SIDE, within_limit};
use crate::{Shape, Window};

pub fn conv(windows: [Window; 2], groups: usize, x: Shape, kernel: Shape) -> Checked<Shape> {
    let (slid, [rows, columns]) = (slide(windows, x)?, windows.map(|window| window.size));
    require!(
        groups > 0
            && x[1].is_multiple_of(groups)
            && kernel.first().is_some_and(|out| out % groups == 0),
        "the channels, in and out, must be multiples of the {groups} groups"
    );
    let filter = [x[1] / groups, rows, columns];
    require!(kernel[1..] == filter, "each filter of the kernel must be {filter:?}");
    within_limit("the unfolded input", &[slid.elements(), rows, columns])?;
    Ok(slid.with(1, kernel[0]))
}

pub fn pool(windows: [Window; 2], x: Shape) -> Checked<Shape> {
    for Window { size, padding: [before, after], dilation, .. } in windows {
        require!(dilation == 1, "a pooling window cannot be dilated");
        require!(before.max(after) < size, "the padding must be less than the window");
    }
    let slid = slide(windows, x)?;
    within_limit("the window", &windows.map(|window| window.size)).map(|()| slid)
}

pub fn slide(windows: [Window; 2], x: Shape) -> Checked<Shape> {
    let &[batch, channels, height, width] = &*x else {
        return Err("it needs [batch, channels, height, width]".into());
    };
    let [(rows, height), (columns, width)] =
        [steps(windows[0], height)?, steps(windows[1], width)?];
    // ggml's unfolding keeps byte offsets into the input in a C `int`.
    within_limit("the padded input's bytes", &[batch, channels, height, width, size_of::<f32>()])?;
    Ok([batch, channels, rows, columns].into())
}

/// How many times a window fits along a side, and that side with its padding.
fn steps(window: Window, side: usize) -> Checked<(usize, usize)> {
    let Window { size, stride, padding: [before, after], dilation } = window;
    require!(
        [size, stride, dilation].iter().all(|n| (1..=MAX_SIDE).contains(n)),
        "a window's size, stride and dilation must be from 1 to {MAX_SIDE}"
    );
    let (padded, reach) = (side.saturating_add(before).saturating_add(after), window.reach());
    require!(padded <= MAX_SIDE, "a side, with its padding, must be at most {MAX_SIDE}");
    require!(
        reach <= padded,
        "a window that spans {reach} does not fit a side of {padded}, padding included"
    );
    Ok(((padded - reach) / stride + 1, padded))
}
