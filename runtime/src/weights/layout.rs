//! Decides, from a header, each weight's type, arrangement and place.

use crate::{
    Checkpoint, Device, Error, Manifest, Options, Result, Role, Shape, TensorInfo, WeightDecl,
    WeightId, WeightType,
    ggml::{BufferType, Context, Tensor},
    kernels::{Level, Panels},
    lower::extent,
    options::Target,
    shelves::{Shelves, Slot},
    sites::{Site, Sites},
};
use ggshape_sys::{GGML_TYPE_F32, GGML_TYPE_I8, GGML_TYPE_I32};
use std::collections::HashMap;

/// How a weight's values are arranged in memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Row after row.
    Plain,
    /// 16-bit floats held as f32: ggml would round activations to match them.
    Widened,
    /// Reordered by ggml for its own kernels.
    Repacked,
    /// Reordered for the Rust kernels.
    Panels(Panels),
}

/// One copy of a checkpoint's tensor.
pub(crate) struct Placement {
    pub name: String,
    pub shape: Shape,
    /// The type in the file.
    pub stored: WeightType,
    /// Whether its rows are the file's columns.
    pub is_transposed: bool,
    /// The type after conversion.
    pub kind: WeightType,
    pub form: Form,
    pub memory: Site,
    /// Nothing, if it is used where the file has it.
    pub slot: Option<Slot>,
}

impl Placement {
    /// The matrix in panels, if they suit it.
    pub fn panels(&self, level: Level) -> Option<Panels> {
        let [rows, columns] = *self.shape else { return None };
        Panels::new(level, self.kind, [rows, columns])
            .filter(|panels| panels.is_quantised() || rows >= Panels::FEWEST_ROWS)
    }

    fn is_lendable(&self, source: &TensorInfo, options: &Options) -> bool {
        let address = source.file.as_ptr().addr().wrapping_add(source.range.start);
        let is_usable_as_it_is = self.memory == Site::HOST
            && (self.form, self.kind) == (Form::Plain, self.stored)
            && !self.is_transposed
            && address.is_multiple_of(align_of::<f32>());
        is_usable_as_it_is && !options.owned && source.file.is_worth_lending(source.range.len())
    }

    /// Whether a device has the op that reads it, for one token or for many.
    fn suits(&self, role: Role, device: Device) -> bool {
        [1, 512].into_iter().any(|tokens| {
            Context::probe(device, |ggml| {
                let weight = self.leaf(ggml);
                match role {
                    Role::Values => weight,
                    Role::Projection => {
                        let x = ggml.leaf(GGML_TYPE_F32, [self.shape.width(), tokens, 1, 1]);
                        ggml.mul_mat(weight, x)
                    }
                    Role::Table => {
                        let indices = ggml.leaf(GGML_TYPE_I32, [tokens, 1, 1, 1]);
                        ggml.get_rows(weight, indices)
                    }
                }
            })
        })
    }

    /// Makes the tensor through which ggml sees this weight.
    pub fn leaf(&self, context: &mut Context) -> Tensor {
        match self.form {
            Form::Plain | Form::Repacked => context.leaf(self.kind.0, extent(&self.shape)),
            Form::Widened => context.leaf(WeightType::F32.0, extent(&self.shape)),
            Form::Panels(panels) => context.leaf(GGML_TYPE_I8, [panels.bytes(), 1, 1, 1]),
        }
    }
}

pub(crate) struct WeightLayout {
    pub placements: Vec<Placement>,
    /// Each weight's placement. Tied weights share one wherever its form serves both.
    pub placement_of: Vec<usize>,
    /// Where each weight is used: where its layer is placed or, if that device cannot, on the CPU.
    pub site_of: Vec<Site>,
    pub in_place_bytes: usize,
    pub shelves: Shelves,
}

impl WeightLayout {
    pub fn new(
        checkpoint: &Checkpoint,
        manifest: &Manifest,
        options: &Options,
        target: &Target,
        sites: &Sites,
    ) -> Result<Self> {
        if let Some(kind) = options.weights.filter(|kind| !kind.is_convertible()) {
            return Err(Error::Config(format!(
                "converting to {kind} needs an importance matrix; quantise with llama.cpp and load its file"
            )));
        }
        let mut layout = Self {
            placements: Vec::new(),
            placement_of: vec![0; manifest.weights.len()],
            site_of: vec![Site::HOST; manifest.weights.len()],
            in_place_bytes: 0,
            shelves: Shelves::default(),
        };
        // A table can be read in almost any form, so it comes last and takes what is there.
        let mut weights: Vec<_> = manifest.weights.iter().enumerate().collect();
        weights.sort_by_key(|(_, weight)| weight.role == Role::Table);
        let mut copies: HashMap<(&str, bool, Site), Vec<usize>> = HashMap::new();
        for (id, weight) in weights {
            let (source, stored) = source(checkpoint, weight)?;
            let placed_at =
                |site| choose_form(weight, (source, stored), options, target, (site, sites));
            let site = sites.of(&weight.layer);
            if site != Site::HOST && placed_at(site).suits(weight.role, sites.device(site)) {
                layout.site_of[id] = site;
            }
            let mut wanted = placed_at(layout.site_of[id]);
            let copies =
                copies.entry((&weight.tensor, weight.is_transposed, wanted.memory)).or_default();
            let shared = copies.iter().copied().find(|&index| {
                let Placement { kind, form, .. } = layout.placements[index];
                let is_readable = weight.role == Role::Table && form != Form::Repacked;
                kind == wanted.kind && (form == wanted.form || is_readable)
            });
            layout.placement_of[id] = shared.unwrap_or_else(|| {
                wanted.slot = layout.reserve(&wanted, source, options, sites);
                copies.push(layout.placements.len());
                layout.placements.push(wanted);
                layout.placements.len() - 1
            });
        }
        Ok(layout)
    }

    pub fn bytes_in(&self, memory: Site) -> usize {
        let in_place = if memory == Site::HOST { self.in_place_bytes } else { 0 };
        in_place.saturating_add(self.shelves.bytes_in(memory))
    }

    pub fn placement(&self, WeightId(id): WeightId) -> &Placement {
        &self.placements[self.placement_of[id]]
    }

    fn reserve(
        &mut self,
        weight: &Placement,
        source: &TensorInfo,
        options: &Options,
        sites: &Sites,
    ) -> Option<Slot> {
        if weight.is_lendable(source, options) {
            self.in_place_bytes = self.in_place_bytes.saturating_add(source.range.len());
            return None;
        }
        let mut context = Context::default();
        let leaf = weight.leaf(&mut context);
        let plain = sites.buffer_type(weight.memory);
        let repacking = (weight.form == Form::Repacked)
            .then(|| BufferType::repacking(sites.device(Site::HOST)));
        Some(self.shelves.add(
            weight.memory,
            repacking.flatten().unwrap_or(plain),
            context.footprint(leaf, plain),
        ))
    }
}

fn source<'a>(
    checkpoint: &'a Checkpoint,
    weight: &WeightDecl,
) -> Result<(&'a TensorInfo, WeightType)> {
    /// Far above any real weight, and far below where byte counts overflow.
    const MAX_ELEMENTS: usize = u32::MAX as usize * 16;
    let WeightDecl { tensor, shape, .. } = weight;
    let refuse = |problem: String| Err(Error::file(checkpoint.name(), problem));
    if !(1..=MAX_ELEMENTS).contains(&shape.elements()) {
        return refuse(format!(
            "`{tensor}` is {shape:?}; a weight has from 1 to {MAX_ELEMENTS} values"
        ));
    }
    let mut in_file = shape.to_vec();
    if weight.is_transposed {
        in_file.reverse();
    }
    match checkpoint.tensors().get(tensor) {
        Some(info @ TensorInfo { stored: Ok(stored), .. }) if info.has_shape(&in_file) => {
            if weight.is_transposed && (stored.is_quantised() || shape.len() != 2) {
                return refuse(format!("`{tensor}` is no matrix of floats, to be transposed"));
            }
            Ok((info, *stored))
        }
        _ => refuse(format!("there is no weight `{tensor}` of shape {in_file:?}")),
    }
}

fn choose_form(
    weight: &WeightDecl,
    (source, stored): (&TensorInfo, WeightType),
    options: &Options,
    target: &Target,
    (site, sites): (Site, &Sites),
) -> Placement {
    let WeightDecl { role, shape, is_transposed, .. } = *weight;
    let kind = match role {
        Role::Values => WeightType::F32,
        _ => options.weights.and_then(|kind| kind.for_rows_of(shape.width())).unwrap_or(stored),
    };
    let (name, memory, level) = (weight.tensor.clone(), sites.memory(site), target.level_at(site));
    let mut placement = Placement {
        name,
        shape,
        stored,
        is_transposed,
        kind,
        form: Form::Plain,
        memory,
        slot: None,
    };
    if role != Role::Projection {
        return placement;
    }
    // Floats that are part of the program stay there, unless they are too few for a copy to matter.
    let is_embedded = source.file.is_static()
        && source.range.len() >= 64 << 10
        && !kind.is_quantised()
        && placement.is_lendable(source, options);
    if let Some(panels) = level.and_then(|level| placement.panels(level)).filter(|_| !is_embedded) {
        placement.form = Form::Panels(panels);
    } else if kind.is_quantised() {
        let mut context = Context::default();
        let leaf = placement.leaf(&mut context);
        if context.assume_repacked(leaf, sites.device(site)) {
            placement.form = Form::Repacked;
        }
    } else if kind != WeightType::F32 && level.is_none() {
        placement.form = Form::Widened;
    }
    placement
}

impl TensorInfo {
    /// GGUF leaves out leading axes of 1.
    fn has_shape(&self, shape: &[usize]) -> bool {
        shape.strip_suffix(&self.shape[..]).is_some_and(|lead| lead.iter().all(|&size| size == 1))
    }
}
