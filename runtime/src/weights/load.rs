//! Reads, converts and uploads weights, a few rows at a time so that loading takes no more memory
//! than the result.

use super::{Form, Place, Placement, folded::Folded};
use crate::{
    Checkpoint, Error, Result, TensorInfo, WeightId, WeightType,
    blueprint::Layout,
    checkpoint::Bytes,
    ggml::{Buffer, Context},
    sites::Site,
};
use std::{
    borrow::Cow,
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
    thread,
};

/// A model's weights on their devices. Any number of sessions can share them.
pub struct Weights {
    pub(crate) layout: Arc<Layout>,
    /// Each placement's buffer and offset.
    pub(crate) places: Vec<Place>,
    /// For each placement that is used in place, where its file has it.
    lenders: Vec<Option<(Arc<Bytes>, Range<usize>)>>,
    pub(super) loaded_bytes: usize,
    pub(super) folded: Mutex<Folded>,
}

/// Some rows of one weight, to be copied to its place.
struct Job<'a> {
    weight: &'a Placement,
    source: &'a TensorInfo,
    place: Place,
    rows: Range<usize>,
}

impl Weights {
    /// How many threads a call uses on the CPU.
    pub fn threads(&self) -> usize {
        self.layout.target.threads
    }

    pub(crate) fn load(checkpoint: &Checkpoint, layout: Arc<Layout>) -> Result<Self> {
        let plan = &layout.weights;
        let source = |weight: &Placement| &checkpoint.tensors()[&weight.name];
        plan.placements.iter().try_for_each(|weight| source(weight).data().map(drop))?;

        let buffers = plan.shelves.allocate(Buffer::dense)?;
        let mut bytes = buffers.iter().map(|buffer| buffer.len()).sum();

        let (mut places, mut jobs, mut lent) = (Vec::new(), Vec::new(), HashMap::new());
        for weight in &plan.placements {
            let source = source(weight);
            let Some(slot) = weight.slot else {
                let file = lent
                    .entry(Arc::as_ptr(&source.file))
                    .or_insert_with(|| Buffer::lent(&source.file));
                places.push((file.clone(), source.range.start));
                bytes += source.range.len();
                continue;
            };
            let place = (buffers[slot.buffer].clone(), slot.offset);
            jobs.extend(batches(weight).map(|rows| Job {
                weight,
                source,
                place: place.clone(),
                rows,
            }));
            places.push(place);
        }

        let (on_cpu, elsewhere) = jobs.into_iter().partition(|job| job.weight.memory == Site::HOST);
        run_all(on_cpu, layout.target.threads)?;
        run_all(elsewhere, 1)?;
        layout.sites.check()?;
        let lender = |weight: &Placement| {
            weight
                .slot
                .is_none()
                .then(|| (source(weight).file.clone(), source(weight).range.clone()))
        };
        let lenders = plan.placements.iter().map(lender).collect();
        Ok(Self { layout, places, lenders, loaded_bytes: bytes, folded: Mutex::default() })
    }

    /// Takes a weight that is used in place out of resident memory, until it is read again.
    pub(super) fn release(&self, WeightId(id): WeightId) {
        if let Some((file, range)) = &self.lenders[self.layout.weights.placement_of[id]] {
            file.release(range.clone());
        }
    }
}

fn batches(weight: &Placement) -> impl Iterator<Item = Range<usize>> + use<> {
    const VALUES_AT_ONCE: usize = 1 << 18;
    let width = weight.shape.width();
    let rows = weight.shape.elements() / width;
    let step = match weight.form {
        // ggml repacks a weight only as a whole.
        Form::Repacked => rows,
        Form::Panels(panels) => VALUES_AT_ONCE.div_ceil(width).next_multiple_of(panels.height()),
        Form::Plain | Form::Widened => VALUES_AT_ONCE.div_ceil(width),
    };
    (0..rows).step_by(step).map(move |start| start..rows.min(start + step))
}

fn run_all(jobs: Vec<Job>, threads: usize) -> Result<()> {
    let helpers = threads.min(jobs.len()).saturating_sub(1);
    let jobs = Mutex::new(jobs.into_iter());
    let work = || std::iter::from_fn(|| jobs.lock().ok()?.next()).try_for_each(Job::run);
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (0..helpers).filter_map(spawn).collect();
        let outcomes = [work()].into_iter();
        outcomes
            .chain(helpers.into_iter().map(|helper| helper.join().expect("no job panics")))
            .collect()
    })
}

/// Some columns of a matrix of `height` rows, one after another. Each value has `BYTES` bytes.
fn columns<const BYTES: usize>(matrix: &[u8], height: usize, wanted: Range<usize>) -> Vec<u8> {
    let values: &[[u8; BYTES]] = matrix.as_chunks().0;
    let mut columns = vec![[0; BYTES]; wanted.len() * height];
    for (at, row) in values.chunks(values.len() / height).enumerate() {
        for (column, &value) in row[wanted.clone()].iter().enumerate() {
            columns[column * height + at] = value;
        }
    }
    columns.into_flattened()
}

impl Job<'_> {
    fn run(self) -> Result<()> {
        let Self { weight, source, place: (buffer, offset), rows } = self;
        let (width, kind) = (weight.shape.width(), weight.kind);
        let row_bytes = weight.stored.row_bytes(width);
        let mut data = if weight.is_transposed {
            let gather = if weight.stored == WeightType::F32 { columns::<4> } else { columns::<2> };
            let columns = gather(source.data()?, width, rows.clone());
            source.file.release(source.range.clone());
            Cow::Owned(columns)
        } else {
            let start = source.range.start + rows.start * row_bytes;
            source.file.read(start..start + rows.len() * row_bytes)?
        };

        let convert = |data: &[u8], from: WeightType, to: WeightType| {
            to.encode(&from.decode(data), width).map(Cow::Owned).ok_or_else(|| {
                let problem = format!("`{}` has a value that {to} cannot hold", weight.name);
                Error::file(&source.file.name, problem)
            })
        };
        if kind != weight.stored {
            data = convert(&data, weight.stored, kind)?;
        }
        let mut row_bytes = kind.row_bytes(width);
        match weight.form {
            Form::Plain | Form::Repacked => {}
            Form::Panels(panels) => data = panels.pack(&data).into(),
            Form::Widened => {
                data = convert(&data, kind, WeightType::F32)?;
                row_bytes = WeightType::F32.row_bytes(width);
            }
        }

        let mut context = Context::default();
        let leaf = weight.leaf(&mut context);
        context.bind(leaf, &buffer, offset)?;
        context.write(leaf, rows.start * row_bytes, &data);
        Ok(())
    }
}
