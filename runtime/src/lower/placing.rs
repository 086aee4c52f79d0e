//! Chooses each node's device, and brings its operands there.

use super::{Common, Lowering, gpu_faults::unsound_part};
use crate::{
    Error, Fallback, NodeId, Op, Result, ggml::Tensor, graph::Native, kernels::Level, sites::Site,
};

impl Lowering<'_> {
    /// The instruction set of the Rust kernels, if they run where the current node does.
    pub(super) fn level(&self) -> Option<Level> {
        self.layout.target.level_at(self.ggml.site)
    }

    /// Makes some tensors at another site than the current node's.
    pub(super) fn at<T>(&mut self, site: Site, make: impl FnOnce(&mut Self) -> T) -> T {
        let current = std::mem::replace(&mut self.ggml.site, site);
        let made = make(self);
        self.ggml.site = current;
        made
    }

    /// Whether the current site can read a tensor where it is.
    pub(super) fn is_here(&self, tensor: Tensor) -> bool {
        let sites = &self.layout.sites;
        sites.memory(self.ggml.site_of(self.ggml.owner(tensor))) == sites.memory(self.ggml.site)
    }

    /// A dense tensor's values, in memory that the current site can read.
    pub(super) fn here(&mut self, tensor: Tensor) -> Tensor {
        let original = self.ggml.transferred_from(tensor).unwrap_or(tensor);
        let near = [tensor, original].into_iter().find(|&tensor| self.is_here(tensor));
        near.unwrap_or_else(|| {
            self.once(Common::Copy(original), |this| this.ggml.transfer(original))
        })
    }

    /// Moves to where a node is computed, with its operands.
    pub(super) fn go_to(&mut self, id: NodeId) -> Result<()> {
        if self.layout.sites.all().len() == 1 {
            return Ok(());
        }
        let site = self.choose_site(id)?;
        (self.ggml.site, self.node_sites[id.0]) = (site, site);
        for input in self.graph.node(id).inputs {
            if site != Site::HOST {
                self.close_chain(input);
            }
            if self.open_chains[input.0].is_none() {
                self.tensors[input.0] = self.here(self.tensors[input.0]);
            }
        }
        Ok(())
    }

    fn choose_site(&mut self, id: NodeId) -> Result<Site> {
        let (node, layout) = (self.graph.node(id), self.layout);
        let wanted = layout.sites.of(&node.origin.module);
        let site = match node.op {
            Op::Input(..) | Op::Constant(_) | Op::Positions { .. } => return Ok(Site::HOST),
            Op::Weight(weight) => return Ok(layout.weights.site_of[weight.0]),
            Op::Native(Native::Folded { .. }) => return Ok(wanted),
            _ if self.lacking.contains_key(&id) => Site::HOST,
            Op::Reshape(_) => return Ok(self.node_sites[node.inputs[0].0]),
            Op::Project(weight) | Op::Lookup(weight) => layout.weights.site_of[weight.0],
            Op::ReadState(state) | Op::Attend(state, _) => layout.state.site(state),
            Op::Native(Native::SwiGlu) => wanted,
            Op::Native(_) | Op::Custom(_) => Site::HOST,
            _ => wanted,
        };
        if site == Site::HOST && wanted != Site::HOST {
            let (op, device, origin) =
                (node.op.name(), layout.sites.device(wanted), node.origin.clone());
            if layout.sites.is_strict {
                let part =
                    self.lacking.get(&id).map_or("it".into(), |part| format!("ggml's {part}"));
                let problem = format!(
                    "{device:?} cannot compute {part} for {:?}, and the placement is strict",
                    node.shape
                );
                return Err(Error::Op { op, problem, origin });
            }
            self.ports.fallbacks.push(Fallback { op, device, origin });
        }
        Ok(site)
    }

    /// Checks the tensors from `first` on, which are a node's. If its device lacks one, it is noted
    /// for the next try.
    pub(super) fn check_support(&mut self, id: NodeId, first: usize) -> Result<()> {
        let (node, ggml) = (self.graph.node(id), &self.ggml);
        let refusal = (first..ggml.tensors().len()).map(Tensor).find_map(|tensor| {
            let device = self.layout.sites.device(ggml.site_of(tensor));
            ggml.check_support(tensor, device).err().map(|part| (device, part))
        });
        let device = self.layout.sites.device(ggml.site);
        let refusal = refusal.or_else(|| Some((device, unsound_part(node, device)?)));
        let Some((device, part)) = refusal else { return Ok(()) };
        if ggml.site == Site::HOST || self.lacking.contains_key(&id) {
            let problem = format!("{device:?} cannot compute ggml's {part} for {:?}", node.shape);
            return Err(Error::Op { op: node.op.name(), problem, origin: node.origin.clone() });
        }
        self.lacking.insert(id, part);
        // Later nodes must find out for themselves about the tensors that they would share.
        self.common.clear();
        Ok(())
    }
}
