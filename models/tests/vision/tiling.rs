use crate::support::*;
use ggshape::prelude::*;
use ggshape_models::vision::{
    Images, Tiling,
    dims::{Batch, Height, Width},
};

type Input = Tensor![Batch, 3, Height, Width];
type Output = Tensor![Batch, 2, Height, Width];

fn filtered(x: Input, rescale: fn(Input) -> Input) -> Output {
    let first = Tensor::constant(&<Array![3, 3, 3, 3]>::randn([3, 3, 3, 3], 1).unwrap());
    let second = Tensor::constant(&<Array![2, 3, 3, 3]>::randn([2, 3, 3, 3], 2).unwrap());
    rescale(x.conv2d(Win::<3, 1, 1>, first).relu()).conv2d(Win::<3, 1, 1>, second)
}

#[test]
fn convolutions_in_tiles_equal_the_whole_at_any_scale() {
    type Net = fn(&(), Input) -> Output;
    let same: Net = |_, x| filtered(x, |x| x);
    let larger: Net = |_, x| filtered(x, |x| x.upsample(By::<3>, Resize::Nearest));
    let smaller: Net = |_, x| filtered(x, |x| x.max_pool(Win::<3, 2, 1>));
    for (net, margin, grid) in [(same, 2, 1), (larger, 2, 1), (smaller, 4, 2)] {
        for (sides, blend) in [([37, 61], 5), ([7, 50], 0), ([21, 20], 3)] {
            let mut runner = runner::<()>(Checkpoint::from_tensors([]).unwrap()).unwrap();
            let image = Images::randn([2, 3, sides[0], sides[1]], 0).unwrap();
            let tiling = Tiling::new(20).margin(margin).blend(blend).grid(grid);
            let tiled = tiling.run(&image, |tile| runner.call(net, tile), |_, _| {}).unwrap();
            assert_within(&tiled, &runner.call(net, &image).unwrap(), 1e-6);
        }
    }
}

#[test]
fn tiles_that_disagree_fade_into_each_other_and_report_progress() {
    let (image, mut level, mut reports) = (Images::full([1, 3, 4, 56], 0.0).unwrap(), 0.0, vec![]);
    let brighter_each_time = |tile: &Images| {
        level += 1.0;
        Images::full(tile.sizes(), level)
    };
    let tiling = Tiling::new(24).margin(1).blend(6);
    let output = tiling.run(&image, brighter_each_time, |done, total| reports.push((done, total)));
    let row = output.unwrap()[..56].to_vec();
    assert_eq!((row[0], row[28], row[55]), (1.0, 2.0, 3.0));
    assert!(row.windows(2).all(|pair| (0.0..1.0 / 6.0).contains(&(pair[1] - pair[0]))), "{row:?}");
    assert_eq!(reports, [(0, 3), (1, 3), (2, 3), (3, 3)]);
}

#[test]
fn what_cannot_be_tiled_is_refused() {
    let image = Images::full([1, 3, 40, 40], 0.0).unwrap();
    let trim = |tile: &Images| Images::full([1, 3, tile.sizes()[2] - 2, tile.sizes()[3] - 2], 0.0);
    assert_refused(Tiling::new(16).run(&image, trim, |_, _| {}), "turns 16 pixels into 14");
    assert_refused(Tiling::new(16).margin(7).run(&image, trim, |_, _| {}), "at least 17");
    assert_refused(Tiling::new(0).run(&image, trim, |_, _| {}), "at least 1");
}
