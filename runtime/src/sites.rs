//! Which device each part of a model is on.

use crate::{
    Checkpoint, Device, DeviceKind, Error, Manifest, Options, Origin, Result, Role, StateDecl,
    ggml::BufferType,
};
use std::{collections::HashMap, fmt, iter};

/// One of a model's devices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Site(pub usize);

impl Site {
    /// The local CPU, which every model has: calls begin and end in its memory.
    pub const HOST: Self = Self(0);
}

/// An op that runs on the CPU, because the device that it is placed on lacks it.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Fallback {
    pub op: &'static str,
    pub device: Device,
    pub origin: Origin,
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} lacks {} {}", self.device, self.op, self.origin)
    }
}

#[derive(Default)]
pub(crate) struct Sites {
    devices: Vec<Device>,
    /// For each site, the one whose memory it works in.
    memories: Vec<Site>,
    /// The modules that the user placed. Each takes what is below it along.
    named: HashMap<String, Site>,
    /// The blocks, and the modules that go with them.
    shared: HashMap<String, Site>,
    rest: Site,
    pub is_strict: bool,
}

impl Sites {
    pub fn new(checkpoint: &Checkpoint, manifest: &Manifest, options: &Options) -> Result<Self> {
        let mut sites = Self { is_strict: options.is_strict, ..Self::default() };
        sites.add(Device::cpu()?)?;
        let main = options.device.map_or(Ok(Site::HOST), |device| sites.add(device))?;
        sites.rest = if options.first_layers.is_some() { Site::HOST } else { main };

        for (module, device) in &options.modules {
            if !manifest.layers().flat_map(ancestors).any(|known| known == module) {
                return Err(unknown_module(module, manifest));
            }
            let site = sites.add(*device)?;
            sites.named.insert(module.clone(), site);
        }
        if options.first_layers.is_some() || !options.split.is_empty() {
            let mut layers = layers(checkpoint, manifest);
            layers.truncate(options.first_layers.unwrap_or(usize::MAX));
            let among = options.split.iter().map(|&device| sites.add(device));
            let among = among.collect::<Result<Vec<_>>>()?;
            sites.share(&layers, if among.is_empty() { vec![main] } else { among });
        }
        Ok(sites)
    }

    fn add(&mut self, device: Device) -> Result<Site> {
        device.check()?;
        device.open()?;
        Ok(Site(self.devices.iter().position(|&known| known == device).unwrap_or_else(|| {
            let site = Site(self.devices.len());
            let shares_memory = device.kind() == DeviceKind::Accelerator
                && BufferType::of(self.devices[0]).suits(device);
            self.memories.push(if shares_memory { Site::HOST } else { site });
            self.devices.push(device);
            site.0
        })))
    }

    /// Gives each site a run of layers whose bytes are in proportion to its free memory.
    fn share(&mut self, layers: &[Layer], among: Vec<Site>) {
        // Devices that report no memory get equal shares.
        let free = among.iter().map(|&site| self.device(site).memory_free().max(1) as f64);
        let ends: Vec<f64> = running_sums(free).collect();
        let all_bytes: f64 = layers.iter().map(|layer| layer.bytes).sum();
        for (layer, end) in layers.iter().zip(running_sums(layers.iter().map(|layer| layer.bytes)))
        {
            let middle = (end - layer.bytes / 2.0) / all_bytes * ends[ends.len() - 1];
            let site = among[ends.partition_point(|&end| end < middle).min(among.len() - 1)];
            self.shared.extend(layer.modules.iter().map(|&module| (module.into(), site)));
        }
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = Site> + use<> {
        (0..self.devices.len()).map(Site)
    }

    pub fn device(&self, site: Site) -> Device {
        self.devices[site.0]
    }

    /// The site whose memory this one works in.
    pub fn memory(&self, site: Site) -> Site {
        self.memories[site.0]
    }

    pub fn buffer_type(&self, site: Site) -> BufferType {
        BufferType::of(self.device(self.memory(site)))
    }

    /// For a call's values. The CPU's are pinned, if that lets a device copy them faster.
    pub fn compute_buffer_type(&self, site: Site) -> BufferType {
        let mut pinned = self.devices[1..].iter().filter_map(|&device| BufferType::pinned(device));
        pinned.next().filter(|_| site == Site::HOST).unwrap_or_else(|| self.buffer_type(site))
    }

    /// Where a module is placed.
    pub fn of(&self, module: &str) -> Site {
        if self.named.is_empty() && self.shared.is_empty() {
            return self.rest;
        }
        let named = ancestors(module).find_map(|path| self.named.get(path));
        named
            .or_else(|| self.shared.get(block(module).unwrap_or(module)))
            .copied()
            .unwrap_or(self.rest)
    }

    /// Fails if a device has been lost.
    pub fn check(&self) -> Result<()> {
        self.devices[1..].iter().try_for_each(|device| device.check())
    }

    /// As [`Self::check`], without waiting for any worker.
    pub fn check_so_far(&self) -> Result<()> {
        self.devices[1..].iter().try_for_each(|device| device.check_so_far())
    }
}

fn running_sums(values: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    values.scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    })
}

/// A path, and each path above it, from the longest.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0))
}

fn unknown_module(module: &str, manifest: &Manifest) -> Error {
    let mut top: Vec<&str> = manifest.layers().filter_map(|path| ancestors(path).last()).collect();
    top.sort_unstable();
    top.dedup();
    let top = top.join("`, `");
    Error::Config(format!("the model has no module `{module}` to place; at its top are `{top}`"))
}

/// A numbered block, and the modules that go with it.
#[derive(Default)]
struct Layer<'a> {
    modules: Vec<&'a str>,
    bytes: f64,
}

/// The outermost numbered block that a path is in.
fn block(path: &str) -> Option<&str> {
    let is_numbered = |path: &&str| path.rsplit('.').next().is_some_and(is_number);
    ancestors(path).filter(is_numbered).last()
}

fn is_number(part: &str) -> bool {
    part.parse::<usize>().is_ok()
}

/// A module outside the blocks goes with the block before it, or else with the first. Tables go with
/// none: a call reads only a few of their rows.
fn layers<'a>(checkpoint: &Checkpoint, manifest: &'a Manifest) -> Vec<Layer<'a>> {
    let has_blocks = manifest.layers().any(|path| block(path).is_some());
    let block = |path: &'a str| if has_blocks { block(path) } else { Some(path) };
    let weights = (manifest.weights.iter())
        .filter(|weight| weight.role != Role::Table || has_blocks && block(&weight.layer).is_some())
        .map(|weight| {
            let bytes = checkpoint.tensors().get(&weight.tensor).map_or(0, |info| info.range.len());
            (&*weight.layer, bytes as f64)
        });
    let states = manifest.states.iter().zip(&manifest.state_layers).map(|(state, layer)| {
        let floats = match *state {
            StateDecl::Tensor(shape) => shape.elements() as f64,
            StateDecl::KvCache { capacity, heads, head_dim } => {
                2.0 * capacity as f64 * heads as f64 * head_dim as f64
            }
        };
        (&**layer, floats * size_of::<f32>() as f64)
    });

    let (mut layers, mut known, mut blocks) = (vec![Layer::default()], HashMap::new(), 0);
    for (path, bytes) in weights.chain(states) {
        let module = block(path).unwrap_or(path);
        let index = *known.entry(module).or_insert_with(|| {
            blocks += usize::from(block(path).is_some());
            layers.resize_with(blocks.max(1), Layer::default);
            let index = layers.len() - 1;
            layers[index].modules.push(module);
            index
        });
        layers[index].bytes += bytes;
    }
    layers
}
