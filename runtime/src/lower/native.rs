//! The ops that passes make.

use super::{Lowering, chain::OpenChain, extent};
use crate::{
    Node, NodeId,
    ggml::Tensor,
    graph::{Convolution, Method, Native},
    kernels::{
        ChannelMoments, GroupMoments, Level, Pack, Panels, Patches, Product, Slide, Winograd,
        WinogradFilters,
    },
};
use ggshape_sys::GGML_TYPE_F32;

impl Lowering<'_> {
    /// Convolutions and pools.
    pub(super) fn slide_in_rust(
        &mut self,
        level: Level,
        id: NodeId,
        op: Native,
    ) -> Option<Box<OpenChain>> {
        let (node, threads) = (self.graph.node(id), self.layout.target.threads);
        let (input, sources) = (self.graph.node(*node.inputs.first()?).shape, self.operands(node));
        let patches = |windows, repeats, groups| Patches {
            windows,
            repeats,
            groups,
            input,
            output: node.shape,
        };
        let slide =
            |pool, patches| OpenChain::new(level, id, Slide { level, pool, patches }, &sources);
        Some(match op {
            Native::Pool(kind, windows) => slide(Some(kind), patches(windows, [1; 2], 1)),
            Native::Conv(Convolution { windows, repeats, filters, method }) => {
                let weights = self.graph.node(node.inputs[1]).shape;
                let patches = patches(windows, repeats, weights[0]);
                match method {
                    Method::Depthwise => slide(None, patches),
                    Method::Winograd => {
                        OpenChain::new(level, id, Winograd::new(level, patches, threads), &sources)
                    }
                    Method::Patches => {
                        let panels = Panels::of_floats(level, [filters / weights[0], weights[2]]);
                        OpenChain::new(
                            level,
                            id,
                            Product::of_patches(panels, patches, threads),
                            &sources,
                        )
                    }
                }
            }
            _ => return None,
        })
    }

    /// The others.
    pub(super) fn native(&mut self, node: &Node, op: Native) -> Tensor {
        let (sources, result) = (self.operands(node), extent(&node.shape));
        let input = node.inputs.first().map(|&id| self.graph.node(id).shape).unwrap_or_default();
        match (op, self.level()) {
            (Native::SwiGlu, _) => self.ggml.swiglu(sources[0], sources[1]),
            (Native::Folded { recipe, shape }, _) => {
                let tensor = self.leaf(shape, true);
                self.ports.folded.push((tensor, recipe));
                tensor
            }
            (Native::Panels { .. }, Some(level)) => {
                let kernel = Pack(Panels::of_floats(level, [input[1], input[2]]));
                self.ggml.custom(kernel, &sources, GGML_TYPE_F32, result)
            }
            (Native::WinogradFilters, Some(level)) => {
                let kernel = WinogradFilters { level, channels: input[2] / 9 };
                self.ggml.custom(kernel, &sources, GGML_TYPE_F32, result)
            }
            (Native::GroupMoments { groups, eps }, Some(level)) => {
                let (images, channels) = (input[0], input.width());
                let of = ChannelMoments {
                    level,
                    images,
                    channels,
                    pixels: input.elements() / images / channels,
                };
                let chunks = self.ggml.custom(of, &sources, GGML_TYPE_F32, of.extent());
                self.ggml.custom(GroupMoments { of, groups, eps }, &[chunks], GGML_TYPE_F32, result)
            }
            _ => unreachable!("passes make {op:?} only as the start of a chain"),
        }
    }
}
