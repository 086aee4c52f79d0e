//! Convolutions at sizes on either side of each kernel's tiles, against plain loops in f64.

use crate::support::*;
use ggshape::{Profiler, Window2d, prelude::*};

dims!(Batch, In, Out, Groups, dyn Height, dyn Width);

#[module]
struct One<W: Window2d> {
    conv: Conv2d<In, Out, W, Groups>,
}

type Images<Channels> = Tensor![Batch, Channels, Height, Width];

#[derive(Debug, Clone, Copy)]
struct Case {
    input: [usize; 4],
    filters: usize,
    groups: usize,
    /// The size, stride, padding and dilation.
    window: [usize; 4],
    upsampling: usize,
}

const PLAIN: Case =
    Case { input: [1; 4], filters: 1, groups: 1, window: [3, 1, 1, 1], upsampling: 1 };

impl Case {
    fn expected(self, x: &[f32]) -> Vec<f64> {
        let Self { input: [batch, channels, height, width], filters, groups, window, upsampling } =
            self;
        let ([size, stride, padding, dilation], own) = (window, channels / groups);
        let (kernel, bias) = (noise(0, filters * own * size * size), noise(1, filters));
        let steps = |side: usize| {
            (side * upsampling + 2 * padding - dilation * (size - 1) - 1) / stride + 1
        };
        let source = |step: usize, tap: usize, side: usize| {
            (step * stride + tap * dilation)
                .checked_sub(padding)
                .map(|at| at / upsampling)
                .filter(|&at| at < side)
        };
        let mut results = Vec::new();
        for plane in 0..batch * filters {
            let filter = plane % filters;
            let first = plane / filters * channels + filter / (filters / groups) * own;
            for pixel in 0..steps(height) * steps(width) {
                let mut sum = f64::from(bias[filter]);
                for tap in 0..size * size {
                    let row = source(pixel / steps(width), tap / size, height);
                    let Some((row, column)) =
                        row.zip(source(pixel % steps(width), tap % size, width))
                    else {
                        continue;
                    };
                    for channel in 0..own {
                        let value = x[((first + channel) * height + row) * width + column];
                        sum += f64::from(value)
                            * f64::from(kernel[(filter * own + channel) * size * size + tap]);
                    }
                }
                results.push(sum);
            }
        }
        results
    }

    /// Returns the ops that the widest kernels ran.
    fn check<W: Window2d>(self, forward: fn(&One<W>, Images<In>) -> Images<Out>) -> Vec<String> {
        println!("{self:?}");
        let (own, size) = (self.input[1] / self.groups, self.window[0]);
        let file = random_checkpoint(&[
            ("conv.weight", &[self.filters, own, size, size]),
            ("conv.bias", &[self.filters]),
        ]);
        let x = Array::new(self.input, noise(7, self.input.iter().product())).unwrap();
        let (expected, profiler) = (self.expected(&x), Profiler::new());
        let others = [Options::new().passes(false), Options::new().profiler(&profiler)];
        for options in targets().into_iter().chain(others) {
            let options = options.dim(Groups.is(self.groups)).dim(In.is(self.input[1]));
            let y = load::<One<W>>(&file, options).unwrap().runner().call(forward, &x).unwrap();
            // The sums' size grows with the root of their length.
            assert_close(&y, &expected, 2e-5 * ((own * size * size) as f64).sqrt());
        }
        profiler.take().by_op().into_iter().map(|timing| timing.name).collect()
    }
}

fn has(ops: &[String], name: &str) -> bool {
    ops.iter().any(|op| op == name)
}

#[test]
fn winograd_works_on_either_side_of_each_tile() {
    let sizes = [
        ([1, 32, 16, 16], 64),
        ([1, 33, 17, 23], 31),
        ([3, 47, 9, 14], 65),
        ([1, 40, 3, 130], 97),
        ([2, 32, 30, 31], 3),
    ];
    for (input, filters) in sizes {
        let ops = Case { input, filters, ..PLAIN }.check::<Win<3, 1, 1>>(|m, x| m.conv.forward(x));
        assert!(has(&ops, "winograd conv"), "{ops:?}");
    }
    for padding in [0, 2] {
        let case =
            Case { input: [1, 48, 21, 22], filters: 40, window: [3, 1, padding, 1], ..PLAIN };
        let ops = match padding {
            0 => case.check::<Win<3>>(|m, x| m.conv.forward(x)),
            _ => case.check::<Win<3, 1, 2>>(|m, x| m.conv.forward(x)),
        };
        assert!(has(&ops, "winograd conv"), "{ops:?}");
    }
}

#[test]
fn an_upsampled_image_is_never_made() {
    for (input, filters) in [([1, 35, 9, 11], 33), ([2, 3, 5, 4], 7)] {
        let case = Case { input, filters, upsampling: 2, ..PLAIN };
        let ops =
            case.check::<Win<3, 1, 1>>(|m, x| m.conv.forward(x.upsample(By::<2>, Resize::Nearest)));
        assert!(!has(&ops, "broadcast"), "{ops:?}");
        let unpadded = Case { window: [3, 1, 0, 1], ..case };
        unpadded.check::<Win<3>>(|m, x| m.conv.forward(x.upsample(By::<2>, Resize::Nearest)));
    }
}

#[test]
fn other_windows_and_groups_work_on_either_side_of_each_tile() {
    let sizes = [
        ([1, 3, 19, 21], 33, 1),
        ([3, 17, 7, 9], 65, 1),
        ([1, 70, 8, 5], 16, 1),
        ([2, 12, 9, 9], 51, 3),
        ([1, 83, 9, 8], 83, 83),
    ];
    for (input, filters, groups) in sizes {
        let case = |window| Case { input, filters, groups, window, upsampling: 1 };
        case([1, 1, 0, 1]).check::<Win<1>>(|m, x| m.conv.forward(x));
        case([1, 2, 0, 1]).check::<Win<1, 2>>(|m, x| m.conv.forward(x));
        case([3, 2, 1, 1]).check::<Win<3, 2, 1>>(|m, x| m.conv.forward(x));
        case([3, 1, 2, 2]).check::<Win<3, 1, 2, 2>>(|m, x| m.conv.forward(x));
        case([7, 2, 3, 1]).check::<Win<7, 2, 3>>(|m, x| m.conv.forward(x));
    }
}

#[test]
fn a_nan_or_an_infinity_reaches_only_its_own_windows() {
    let mut values = noise(7, 32 * 24 * 23);
    (values[9 * 23 + 9], values[23 * 23 + 22]) = (f32::NAN, f32::INFINITY);
    let (x, file) = (
        Array::new([1, 32, 24, 23], values).unwrap(),
        random_checkpoint(&[("conv.weight", &[70, 32, 3, 3])]),
    );
    for target in targets() {
        let model = load::<One<Win<3, 1, 1>>>(&file, target.dim(Groups.is(1))).unwrap();
        let y = model.runner().call(|m, x: Images<In>| m.conv.forward(x), &x).unwrap();
        assert_eq!(y.iter().filter(|value| value.is_nan()).count(), 70 * 9);
        assert_eq!(y.iter().filter(|value| value.is_infinite()).count(), 70 * 4);
    }
}
