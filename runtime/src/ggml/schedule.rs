//! Cuts a context into pieces, each of which one device computes as one ggml graph.
//!
//! ggml's scheduler would do this with its own allocator, which aborts and cannot be measured exactly.

use super::{Context, Tensor, context::HeaderPool};
use crate::{options::Target, sites::Site};
use ggshape_sys::*;
use std::{ops::Range, ptr};

/// A run of tensors that are computed at one site.
pub(super) struct Piece {
    pub site: Site,
    /// What it takes from other memory, before it starts.
    pub transfers: Vec<Tensor>,
    /// Nothing, if it only transfers. It never changes, so a backend can replay it.
    pub graph: Option<(*mut ggml_cgraph, HeaderPool)>,
    /// The Rust kernels that it consists of, if it has none of ggml's.
    pub kernels: Option<Range<usize>>,
    tensors: Range<usize>,
}

impl Piece {
    fn new(context: &Context, site: Site, tensors: Range<usize>, may_fuse: bool) -> Self {
        let all = tensors.clone().map(Tensor);
        let (transfers, others): (Vec<_>, Vec<_>) =
            all.partition(|&tensor| context.transferred_from(tensor).is_some());
        let sources = others.iter().flat_map(|&tensor| context.sources(tensor));
        let mut earlier = sources.filter(|source| source.0 < tensors.start);
        let capacity = tensors.len() + earlier.clone().count();
        // ggml fuses ops only in a graph that it has explored, which leads it to every source.
        let is_explored = may_fuse && earlier.all(|&source| context.is_leaf(source));

        let mut computed = others.iter().filter(|&&tensor| context.is_computed(tensor)).peekable();
        // SAFETY: the pool has room for the graph, and the graph for every tensor that it can reach.
        // Sources come before their users, so ggml recurses only through views.
        let graph = computed.peek().is_some().then(|| unsafe {
            let memory = HeaderPool::new(ggml_graph_overhead_custom(capacity, false));
            let graph = ggml_new_graph_custom(memory.0, capacity, false);
            for tensor in computed.map(|&tensor| context.raw(tensor)) {
                if is_explored {
                    ggml_build_forward_expand(graph, tensor);
                } else {
                    (*tensor).flags |= GGML_TENSOR_FLAG_COMPUTE as i32;
                    ggml_graph_add_node(graph, tensor);
                }
            }
            (graph, memory)
        });
        Self { site, transfers, graph, kernels: context.only_kernels(tensors.clone()), tensors }
    }
}

/// Starts a piece wherever the work moves to another site.
fn cut(context: &Context, tensors: Range<usize>, may_fuse: impl Fn(Site) -> bool) -> Vec<Piece> {
    let is_work = |&tensor: &Tensor| {
        context.is_computed(tensor) || context.transferred_from(tensor).is_some()
    };
    let mut runs: Vec<(Site, Range<usize>)> = Vec::new();
    for tensor in tensors.clone().map(Tensor).filter(is_work) {
        let site = context.site_of(tensor);
        match runs.last_mut() {
            None => runs.push((site, tensors.clone())),
            Some((last, _)) if *last == site => {}
            Some((_, run)) => {
                run.end = tensor.0;
                runs.push((site, tensor.0..tensors.end));
            }
        }
    }
    runs.into_iter().map(|(site, run)| Piece::new(context, site, run, may_fuse(site))).collect()
}

/// A finished context, in pieces that run one after another.
pub(crate) struct Schedule {
    pub context: Context,
    /// The CPU kernels' working memory: a tensor like any other, so that it is measured.
    pub scratch: Option<Tensor>,
    /// What a profiler times apart.
    pub(super) stages: Vec<Vec<Piece>>,
    /// The writes to state. Nothing stops them, so they happen all or not at all.
    pub(super) commit: Vec<Piece>,
    pub(super) cpu_plan: Option<ggml_cplan>,
}

// SAFETY: the graphs and the plan point only into memory that the schedule owns.
unsafe impl Send for Schedule {}

impl Schedule {
    /// `ends` has the tensor after each stage. Any that follow are the writes to state.
    pub fn new(mut context: Context, target: &Target, threads: usize, ends: &[usize]) -> Self {
        let may_fuse = |site| target.level_at(site).is_none();
        let stages = [&0].into_iter().chain(ends).zip(ends);
        let stages: Vec<_> =
            stages.map(|(&start, &end)| cut(&context, start..end, may_fuse)).collect();
        let rest = ends.last().copied().unwrap_or(0)..context.tensors().len();
        let commit = cut(&context, rest, |_| false);
        let pieces = || stages.iter().flatten().chain(&commit);

        // A graph does not know that a later one reads its tensors, and might fuse them away.
        for Piece { tensors, .. } in pieces().skip(1) {
            let sources = tensors.clone().flat_map(|tensor| context.sources(Tensor(tensor)));
            let earlier: Vec<_> =
                sources.filter(|source| source.0 < tensors.start).copied().collect();
            earlier.into_iter().for_each(|source| context.mark_output(source));
        }

        let on_cpu =
            pieces().filter(|piece| piece.site == Site::HOST).flat_map(|piece| &piece.graph);
        // SAFETY: planning only reads headers.
        let plans = on_cpu
            .map(|graph| unsafe { ggml_graph_plan(graph.0, threads as i32, ptr::null_mut()) });
        let cpu_plan = plans.reduce(|a, b| ggml_cplan {
            work_size: a.work_size.max(b.work_size),
            n_threads: a.n_threads.max(b.n_threads),
            ..a
        });
        context.site = Site::HOST;
        let scratch = (cpu_plan.filter(|plan| plan.work_size > 0))
            .map(|plan| context.leaf(GGML_TYPE_I8, [plan.work_size, 1, 1, 1]));
        Self { context, scratch, stages, commit, cpu_plan }
    }

    /// Every tensor, in the order that they get their values.
    pub fn order(&self) -> Vec<Tensor> {
        let mut order: Vec<Tensor> = self.context.tensors().collect();
        for piece in self.stages.iter().flatten().filter(|piece| !piece.transfers.is_empty()) {
            order[piece.tensors.clone()]
                .sort_by_key(|&tensor| self.context.transferred_from(tensor).is_none());
        }
        order
    }
}
