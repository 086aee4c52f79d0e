//! 3 x 3 convolution by Winograd's method, with a quarter of the multiplications.
//!
//! A tile of 4 x 4 results comes from 6 x 6 pixels. Those and the filters are each evaluated at the
//! points 0, 1, -1, 2, -2 and infinity along both axes. That leaves one matrix product over the channels
//! for each of the 36 pairs of points.

use super::{
    Head, Level, Panels, Patches, TILE,
    band::{Band, WIDEST},
    jobs::Bands,
    level::{Call, Vectorised},
    load, run,
    steps::Finish,
    store,
};
use crate::ggml::{Kernel, Operands, Worker};
use rten_simd::{
    Isa,
    ops::{BitOps, FloatOps, MaskOps, NumOps},
};
use std::ops::Range;

const SIDE: usize = 4;
const POINTS: usize = 6;
const PAIRS: usize = POINTS * POINTS;
/// Added to strides, so that the pairs' planes do not compete for the same places in the cache.
const SKEW: usize = 16;

/// Turns panels of `[3, 3, channels]` filters into panels of `[6, 6, channels]`. Source: the former.
pub struct WinogradFilters {
    pub level: Level,
    pub channels: usize,
}

impl Kernel for WinogradFilters {
    fn run(&self, operands: Operands, worker: Worker) {
        self.level.run(self, (operands, worker));
    }
}

impl Vectorised<Call<'_>> for WinogradFilters {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, (operands, worker): Call) {
        let (f, filters) = (isa.f32(), operands.input::<f32>(0));
        let (lanes, plane) = (f.len(), 2 * f.len() * self.channels);
        for panel in worker.share(filters.len() / (9 * plane)) {
            let taps = &filters[panel * 9 * plane..][..9 * plane];
            // SAFETY: this panel is in this worker's share.
            let pairs =
                unsafe { operands.output::<f32>().part(panel * PAIRS * plane, PAIRS * plane) };
            // A row of points at a time, as 36 streams of writes are more than a cache follows.
            for i in 0..POINTS {
                for at in (0..plane).step_by(lanes) {
                    let mut row = [f.zero(); 3];
                    for x in 0..3 {
                        let mut column = [f.zero(); 3];
                        for y in 0..3 {
                            column[y] = f.load(&taps[(3 * y + x) * plane + at..]);
                        }
                        row[x] = evaluate_taps(isa, column, i);
                    }
                    for j in 0..POINTS {
                        f.store(
                            evaluate_taps(isa, row, j),
                            &mut pairs[(i * POINTS + j) * plane + at..],
                        );
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn evaluate_taps<I: Isa>(isa: I, [a, b, c]: [I::F32; 3], point: usize) -> I::F32 {
    const FACTORS: [[f32; 3]; POINTS] = [
        [0.25, 0.0, 0.0],
        [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
        [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
        [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
        [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
        [0.0, 0.0, 1.0],
    ];
    let (f, [x, y, z]) = (isa.f32(), FACTORS[point]);
    f.mul_add(c, f.splat(z), f.mul_add(b, f.splat(y), f.mul(a, f.splat(x))))
}

#[inline(always)]
fn evaluate_pixels<I: Isa>(isa: I, d: [I::F32; POINTS]) -> [I::F32; POINTS] {
    let f = isa.f32();
    let (two, four, five) = (f.splat(2.0), f.splat(4.0), f.splat(5.0));
    let (even_1, odd_1) = (f.mul_sub_from(four, d[2], d[4]), f.mul_sub_from(four, d[1], d[3]));
    let (even_2, odd_2) = (f.sub(d[4], d[2]), f.sub(d[3], d[1]));
    [
        f.mul_add(four, d[0], f.mul_sub_from(five, d[2], d[4])),
        f.add(even_1, odd_1),
        f.sub(even_1, odd_1),
        f.mul_add(two, odd_2, even_2),
        f.mul_sub_from(two, odd_2, even_2),
        f.mul_add(four, d[1], f.mul_sub_from(five, d[3], d[5])),
    ]
}

#[inline(always)]
fn interpolate<I: Isa>(isa: I, m: [I::F32; POINTS]) -> [I::F32; SIDE] {
    let f = isa.f32();
    let (even_1, odd_1) = (f.add(m[1], m[2]), f.sub(m[1], m[2]));
    let (even_2, odd_2) = (f.add(m[3], m[4]), f.sub(m[3], m[4]));
    [
        f.add(f.add(m[0], even_1), even_2),
        f.mul_add(f.splat(2.0), odd_2, odd_1),
        f.mul_add(f.splat(4.0), even_2, even_1),
        f.add(f.mul_add(f.splat(8.0), odd_2, odd_1), m[5]),
    ]
}

/// Sources: images whose channels are last, and the filters after and before [`WinogradFilters`].
pub struct Winograd {
    /// The filters at one pair of points.
    panels: Panels,
    patches: Patches,
    runs: usize,
    bands: Bands,
    /// The most tiles in a run.
    longest: usize,
}

impl Winograd {
    /// The tiles that cover a result.
    pub fn tiles(output: &[usize]) -> usize {
        output[0] * output[1].div_ceil(SIDE) * output[2].div_ceil(SIDE)
    }

    pub fn new(level: Level, patches: Patches, threads: usize) -> Self {
        let (tiles, channels) = (Self::tiles(&patches.output), patches.input[3]);
        let panels = Panels::of_floats(level, [patches.output[3], channels]);
        // Larger filters come from further away, so more tiles must share each pass over them.
        let most = (panels.bytes() >> 13).clamp(36, 72);
        let mut runs = tiles.div_ceil(most);
        if runs > 1 || panels.count() < 2 * threads {
            runs = runs.next_multiple_of(threads).min(tiles.div_ceil(TILE));
        }
        let bands = Bands::new(
            runs,
            panels.count(),
            panels.bytes().saturating_mul(PAIRS / TILE * tiles),
            threads,
        );
        Self { panels, patches, runs, bands, longest: tiles.div_ceil(TILE).div_ceil(runs) * TILE }
    }

    /// The floats from one tile's evaluated pixels to the next's, and from one pair's to the next's.
    fn pixel_strides(&self) -> [usize; 2] {
        let row = self.panels.columns.next_multiple_of(16);
        [row, (self.longest * row).next_multiple_of(2 * SKEW) + SKEW]
    }

    fn product_plane(&self) -> usize {
        self.longest * WIDEST + SKEW
    }

    /// A tile's image, and its first row and column.
    #[inline(always)]
    fn corner(&self, tile: usize) -> [usize; 3] {
        let [down, across] = [1, 2].map(|axis| self.patches.output[axis].div_ceil(SIDE));
        [tile / across / down, tile / across % down * SIDE, tile % across * SIDE]
    }

    /// Where each pixel counts twice, the value at -1 is zero, so its products need no work.
    fn vanishes(&self, pair: usize) -> bool {
        let Patches { repeats, windows, .. } = self.patches;
        let is_doubled = |axis: usize| repeats[axis] == 2 && windows[axis].padding[0] == 1;
        is_doubled(0) && pair / POINTS == 2 || is_doubled(1) && pair % POINTS == 2
    }
}

impl Head for Winograd {
    fn width(&self) -> usize {
        self.panels.rows
    }

    fn scratch(&self) -> usize {
        PAIRS * (self.pixel_strides()[1] + self.product_plane())
            + (1 + 9 * SIDE) * self.pixel_strides()[0]
    }

    fn run(&self, operands: Operands, worker: Worker, scratch: &mut [f32], finish: &Finish) {
        let (panels, [row, plane], product_plane) =
            (self.panels, self.pixel_strides(), self.product_plane());
        let (pixels, rest) = scratch.split_at_mut(PAIRS * plane);
        let (products, rest) = rest.split_at_mut(PAIRS * product_plane);
        let (zeros, patches) = rest.split_at_mut(row);
        zeros.fill(0.0);
        for pair in (0..PAIRS).filter(|&pair| self.vanishes(pair)) {
            products[pair * product_plane..][..product_plane].fill(0.0);
        }
        let pairs = || (0..PAIRS).filter(|&pair| !self.vanishes(pair));
        let filters = |panel: usize, pair: usize| {
            &operands.input::<u8>(1)[(panel * PAIRS + pair) * panels.panel_bytes()..]
        };

        let mut evaluated = None;
        self.bands.for_each(worker, |job, Range { start: first, end }| {
            let tiles = run(Self::tiles(&self.patches.output), TILE, job, self.runs);
            if evaluated.replace(job) != Some(job) {
                panels.level.run(
                    self,
                    Evaluate { images: operands.input(0), zeros, tiles: tiles.clone(), pixels },
                );
            }
            let columns = first * panels.height()..panels.rows.min(end * panels.height());
            let after = filters(end % panels.count(), 0);
            let following = pairs().skip(1).map(|pair| filters(first, pair)).chain([after]);
            for (pair, next) in pairs().zip(following) {
                let band = Band {
                    left: bytemuck::cast_slice(&pixels[pair * plane..]),
                    left_stride: row * size_of::<f32>(),
                    rows: tiles.len(),
                    panels: filters(first, pair),
                    panel_stride: PAIRS * panels.panel_bytes(),
                    next: next.as_ptr(),
                    result: products[pair * product_plane..][..tiles.len() * WIDEST].as_mut_ptr(),
                    result_stride: WIDEST,
                    columns: (end - first) * panels.height(),
                };
                // SAFETY: the scratch is this worker's.
                unsafe { panels.multiply(band, |_| ()) };
            }
            panels
                .level
                .run(self, Interpolate { products, tiles, columns, finish, operands, patches });
        });
    }
}

struct Evaluate<'a> {
    images: &'a [f32],
    /// A pixel of the padding.
    zeros: &'a [f32],
    tiles: Range<usize>,
    pixels: &'a mut [f32],
}

impl Vectorised<Evaluate<'_>> for Winograd {
    #[inline(always)]
    fn run_with<I: Isa>(&self, isa: I, Evaluate { images, zeros, tiles, pixels }: Evaluate) {
        let (f, patches, [row, plane]) = (isa.f32(), &self.patches, self.pixel_strides());
        let [height, width, channels] = [1, 2, 3].map(|axis| patches.input[axis]);
        assert!(tiles.len() * row <= plane && pixels.len() == PAIRS * plane);
        for (index, tile) in tiles.enumerate() {
            let [image, top, left] = self.corner(tile);
            let columns: [_; POINTS] = std::array::from_fn(|x| patches.locate(1, left + x));
            let mut sources = [[zeros[..channels].as_ptr(); POINTS]; POINTS];
            for y in 0..POINTS {
                let source_row = patches.locate(0, top + y);
                for x in 0..POINTS {
                    if let Some((source_row, column)) = source_row.zip(columns[x]) {
                        let at = ((image * height + source_row) * width + column) * channels;
                        sources[y][x] = images[at..][..channels].as_ptr();
                    }
                }
            }
            for channel in (0..channels).step_by(f.len()) {
                let (len, mut down) = (channels - channel, [[f.zero(); POINTS]; POINTS]);
                // SAFETY: each source has `channels` values, and the assertion covers the stores.
                unsafe {
                    for x in 0..POINTS {
                        for y in 0..POINTS {
                            let source = sources[y][x].add(channel);
                            down[x][y] = load(f, std::slice::from_raw_parts(source, len));
                            if x >= POINTS - SIDE {
                                f.prefetch(source.wrapping_add(SIDE * channels));
                            }
                        }
                        down[x] = evaluate_pixels(isa, down[x]);
                    }
                    for i in 0..POINTS {
                        let across = evaluate_pixels(
                            isa,
                            [
                                down[0][i], down[1][i], down[2][i], down[3][i], down[4][i],
                                down[5][i],
                            ],
                        );
                        for j in 0..POINTS {
                            let at = (i * POINTS + j) * plane + index * row + channel;
                            f.store_ptr(across[j], pixels.as_mut_ptr().add(at));
                        }
                    }
                }
            }
        }
    }
}

struct Interpolate<'a> {
    products: &'a [f32],
    tiles: Range<usize>,
    columns: Range<usize>,
    finish: &'a Finish<'a>,
    operands: Operands<'a>,
    /// Room for one row of a tile.
    patches: &'a mut [f32],
}

impl Vectorised<Interpolate<'_>> for Winograd {
    #[inline(always)]
    fn run_with<I: Isa>(
        &self,
        isa: I,
        Interpolate { products, tiles, columns, finish, operands, patches }: Interpolate,
    ) {
        let (f, plane) = (isa.f32(), self.product_plane());
        let [height, width, filters] = [1, 2, 3].map(|axis| self.patches.output[axis]);
        assert!(
            tiles.len() * WIDEST <= plane
                && products.len() == PAIRS * plane
                && columns.len() <= WIDEST
        );
        for (index, tile) in tiles.enumerate() {
            let [image, top, left] = self.corner(tile);
            let (rows, pixels) = (SIDE.min(height - top), SIDE.min(width - left));
            let first_pixel = |y: usize| (image * height + top + y) * width + left;
            let mut total = f.zero();
            for at in (0..columns.len()).step_by(f.len()) {
                let mut down = [[f.zero(); SIDE]; POINTS];
                for j in 0..POINTS {
                    let mut column = [f.zero(); POINTS];
                    for i in 0..POINTS {
                        // SAFETY: the assertion covers it.
                        column[i] = unsafe {
                            f.load_ptr(
                                products
                                    .as_ptr()
                                    .add((i * POINTS + j) * plane + index * WIDEST + at),
                            )
                        };
                    }
                    down[j] = interpolate(isa, column);
                }
                for y in 0..SIDE {
                    let across = interpolate(
                        isa,
                        [down[0][y], down[1][y], down[2][y], down[3][y], down[4][y], down[5][y]],
                    );
                    total = f.add(
                        total,
                        f.add(f.add(across[0], across[1]), f.add(across[2], across[3])),
                    );
                    for x in 0..SIDE {
                        if y < rows && x < pixels {
                            let start = (first_pixel(y) + x) * filters + columns.start + at;
                            f.prefetch(finish.output.address(start + SIDE * filters));
                            // SAFETY: these channels of these tiles belong to this job alone.
                            store(f, across[x], unsafe {
                                finish.output.part(start, columns.len() - at)
                            });
                        }
                    }
                }
            }
            // A NaN or an infinity spoils its whole tile, where it should reach only its own windows.
            let is_spoilt = !isa.m32().all(f.eq(f.sub(total, total), f.zero()));
            for y in 0..rows {
                let row = first_pixel(y)..first_pixel(y) + pixels;
                // SAFETY: as above.
                unsafe {
                    if is_spoilt {
                        self.convolve_plainly(operands, row.clone(), columns.clone(), patches);
                    }
                    finish.apply(row, columns.clone());
                }
            }
        }
    }
}

impl Winograd {
    /// # Safety
    /// Nothing else may use these channels of these pixels of the result.
    #[cold]
    unsafe fn convolve_plainly(
        &self,
        operands: Operands,
        pixels: Range<usize>,
        columns: Range<usize>,
        patches: &mut [f32],
    ) {
        let (width, channels) = (self.panels.rows, self.panels.columns);
        let panels = Panels::of_floats(self.panels.level, [width, 9 * channels]);
        let filters =
            &operands.input::<u8>(2)[columns.start / panels.height() * panels.panel_bytes()..];
        self.patches.unfold(operands.input(0), 0, pixels.clone(), patches);
        let reach = (pixels.len() - 1) * width + columns.len();
        let band = Band {
            left: bytemuck::cast_slice(patches),
            left_stride: panels.left_bytes(),
            rows: pixels.len(),
            panels: filters,
            panel_stride: panels.panel_bytes(),
            next: filters.as_ptr(),
            result: operands.output().pointer(pixels.start * width + columns.start, reach),
            result_stride: width,
            columns: columns.len(),
        };
        // SAFETY: the caller's promise.
        unsafe { panels.multiply(band, |_| ()) };
    }
}
