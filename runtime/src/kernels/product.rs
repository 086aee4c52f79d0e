//! Linear maps, matrix products and convolutions: rows of activations times panels.

use super::{Head, Panels, Patches, TILE, band::Band, jobs::Bands, run, steps::Finish};
use crate::ggml::{Operands, Worker};

/// Sources: the activations, and one or more matrices in panels.
///
/// Each matrix has its own rows of the result or, in a convolution, its own columns.
pub struct Product {
    panels: Panels,
    matrices: usize,
    /// Rows of activations for each matrix, and the runs that they are taken in.
    rows: usize,
    runs: usize,
    bands: Bands,
    patches: Option<Patches>,
}

impl Product {
    pub fn new(panels: Panels, matrices: usize, rows: usize, threads: usize) -> Self {
        /// A run of activations stays in the cache while the panels pass.
        const RUN_BYTES: usize = 256 << 10;
        /// With fewer rows than this to a run, the weights cannot be fetched fast enough.
        const FEWEST_ROWS: usize = 96;
        let mut runs = rows.div_ceil((RUN_BYTES / panels.left_bytes()).clamp(FEWEST_ROWS, 384));
        // With many rows, a thread keeps to its own, which are also the ones that it wrote.
        if rows >= FEWEST_ROWS * threads || panels.count() * matrices < 2 * threads {
            runs = runs.next_multiple_of(threads).min(rows.div_ceil(TILE));
        }
        let work = (matrices * panels.bytes()).saturating_mul(rows.div_ceil(TILE));
        let bands = Bands::new(matrices * runs, panels.count(), work, threads);
        Self { panels, matrices, rows, runs, bands, patches: None }
    }

    /// A convolution, whose groups are the matrices.
    pub fn of_patches(panels: Panels, patches: Patches, threads: usize) -> Self {
        let product = Self::new(panels, patches.groups, patches.count(), threads);
        Self { patches: Some(patches).filter(|patches| !patches.are_the_pixels()), ..product }
    }
}

impl Head for Product {
    fn width(&self) -> usize {
        self.panels.rows * if self.patches.is_some() { self.matrices } else { 1 }
    }

    fn scratch(&self) -> usize {
        let longest = self.rows.min(self.rows.div_ceil(TILE).div_ceil(self.runs) * TILE);
        self.patches.as_ref().map_or(0, |_| longest * self.panels.columns)
    }

    fn run(&self, operands: Operands, worker: Worker, scratch: &mut [f32], finish: &Finish) {
        let Self { panels, rows, runs, .. } = *self;
        let (width, height, left_stride) = (self.width(), panels.height(), panels.left_bytes());
        let mut unfolded = None;
        self.bands.for_each(worker, |job, own| {
            let (matrix, run) = (job / runs, run(rows, TILE, job % runs, runs));
            let (left, top, side): (&[u8], _, _) = match &self.patches {
                Some(patches) => {
                    if unfolded.replace(job) != Some(job) {
                        patches.unfold(operands.input(0), matrix, run.clone(), scratch);
                    }
                    (bytemuck::cast_slice(scratch), run.start, matrix * panels.rows)
                }
                None => {
                    let top = matrix * rows + run.start;
                    (&operands.input(0)[top * left_stride..], top, 0)
                }
            };
            let weights = &operands.input::<u8>(1)[matrix * panels.bytes()..];
            let panel_at = |panel: usize| &weights[panel * panels.panel_bytes()..];
            let columns = side + own.start * height..side + panels.rows.min(own.end * height);
            let reach = (run.len() - 1) * width + columns.len();
            let band = Band {
                left,
                left_stride,
                rows: run.len(),
                panels: panel_at(own.start),
                panel_stride: panels.panel_bytes(),
                next: panel_at(if own.end == panels.count() && runs > 1 { 0 } else { own.end })
                    .as_ptr(),
                result: operands.output().pointer(top * width + columns.start, reach),
                result_stride: width,
                columns: columns.len(),
            };
            // SAFETY: these columns of these rows belong to this job alone.
            unsafe {
                panels.multiply(band, |rows| {
                    finish.apply(top + rows.start..top + rows.end, columns.clone());
                });
            }
        });
    }
}
