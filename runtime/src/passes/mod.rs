//! Rewrites that keep a graph's results and make it cheaper.

mod channels_last;
mod constants;
mod convolution;
mod duplicates;
mod editor;
mod narrowing;

use crate::{
    Binary, Error, Graph, Node, NodeId, Op, Result, Unary, graph::Native, options::Target,
    sites::Sites,
};
use editor::Editor;
use std::{fmt, str::FromStr};

macro_rules! passes {
    ($($(#[$doc:meta])* $pass:ident = $name:literal,)*) => {
        /// A way in which graphs are made faster. It parses from names such as `"channels-last"`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Pass {
            $($(#[$doc])* $pass,)*
        }

        impl Pass {
            /// Every pass, in the order that they run.
            pub const ALL: &[Self] = &[$(Self::$pass),*];

            /// The name that it parses from.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$pass => $name,)*
                }
            }
        }
    };
}

passes! {
    /// Works out only the rows that are read, such as the last token's.
    NarrowEarly = "narrow-early",
    /// Lets a convolution read an image as if it had been upsampled.
    FoldUpsampling = "fold-upsampling",
    /// Keeps the channels last from one convolution to the next.
    ChannelsLast = "channels-last",
    /// Does large 3 x 3 convolutions with a quarter of the multiplications.
    Winograd = "winograd",
    /// Does repeated work once.
    MergeDuplicates = "merge-duplicates",
    /// Works out once for a model what depends only on its weights.
    FoldConstants = "fold-constants",
    /// Does element-wise ops in the kernel before them.
    Fuse = "fuse",
    /// Gives a graph one thread if more would spend longer waiting than working.
    OneThread = "one-thread",
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Pass {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|pass| pass.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|pass| pass.name()).collect();
            Error::Config(format!("`{name}` is no pass; the passes are {}", known.join(", ")))
        })
    }
}

/// Whether a node is placed where the Rust kernels run.
type HasKernels<'a> = &'a dyn Fn(&Node) -> bool;

/// A graph after its passes.
pub(crate) struct Optimised {
    pub graph: Graph,
    /// The nodes that are needed, each after its operands.
    pub order: Vec<NodeId>,
    /// How many nodes read each node. The caller counts as two.
    pub readers: Vec<usize>,
    /// The graphs whose results stand in this one as constants.
    pub recipes: Vec<Graph>,
}

impl Optimised {
    /// A graph with only its dead nodes dropped.
    pub fn plain(graph: Graph) -> Self {
        Editor::new(graph).finish()
    }

    pub fn new(graph: Graph, target: &Target, sites: &Sites) -> Result<Self> {
        let has_kernels = |node: &Node| target.level_at(sites.of(&node.origin.module)).is_some();
        let mut editor = Editor::new(graph);
        let run = |editor: &mut Editor, pass: Pass, rewrite: &dyn Fn(&mut Editor) -> Result<()>| {
            if target.runs(pass) { editor.run(pass.name(), rewrite) } else { Ok(()) }
        };
        run(&mut editor, Pass::NarrowEarly, &narrowing::narrow_early)?;
        if let Some(level) = target.level
            && editor.has(|op| matches!(op, Op::Conv { .. } | Op::Pool(..)))
        {
            editor.run("choosing kernels", &|editor| {
                convolution::choose_kernels(editor, level, &has_kernels)
            })?;
            run(&mut editor, Pass::FoldUpsampling, &convolution::fold_upsampling)?;
            run(&mut editor, Pass::ChannelsLast, &|editor| {
                channels_last::keep(editor, &has_kernels)
            })?;
            let can_fold = target.runs(Pass::FoldConstants);
            run(&mut editor, Pass::Winograd, &|editor| convolution::winograd(editor, can_fold))?;
        }
        run(&mut editor, Pass::MergeDuplicates, &duplicates::merge)?;
        run(&mut editor, Pass::FoldConstants, &constants::fold)?;
        // The Rust kernels fuse as they are lowered.
        if target.level.is_none() || sites.all().len() > 1 {
            run(&mut editor, Pass::Fuse, &|editor| fuse_gates(editor, &has_kernels))?;
        }
        Ok(editor.finish())
    }
}

fn fuse_gates(editor: &mut Editor, has_kernels: HasKernels) -> Result<()> {
    editor.visit(|editor, id| {
        let node = editor.node(id);
        if let (Op::Binary(Binary::Mul), &[a, b]) = (&node.op, node.inputs.as_slice())
            && !has_kernels(node)
            && editor.node(b).shape == node.shape
            && let Some([activated, up]) = [[a, b], [b, a]]
                .into_iter()
                .find(|&[x, _]| editor.node(x).op == Op::Unary(Unary::Silu))
        {
            editor.replace(id, Op::Native(Native::SwiGlu), &[editor.node(activated).inputs[0], up]);
        }
        Ok(())
    })
}
