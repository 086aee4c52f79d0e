use crate::{Binding, Device, Kernels, Pass, Profiler, WeightType};

/// How a model is loaded and run. The defaults suit most programs.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) runtime: ggshape_runtime::Options,
    pub(crate) dims: Vec<Binding>,
    pub(crate) limits: Vec<Binding>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where the model is held and computed. The default is the CPU.
    pub fn device(mut self, device: Device) -> Self {
        self.runtime.device = Some(device);
        self
    }

    /// Puts one module, such as `blocks.3` or `head`, on a device, whatever else is set.
    pub fn place(mut self, module: impl Into<String>, device: Device) -> Self {
        self.runtime.modules.push((module.into(), device));
        self
    }

    /// Shares the layers among devices, in order and in proportion to their free memory.
    ///
    /// The layers are the model's outermost numbered blocks. Other modules go with the block before
    /// them, or with the first. Embedding tables stay on [`Options::device`].
    pub fn split_layers(mut self, devices: impl IntoIterator<Item = Device>) -> Self {
        self.runtime.split = devices.into_iter().collect();
        self
    }

    /// Puts only this many layers on the device, or the devices of a split. The rest are on the CPU.
    pub fn first_layers(mut self, count: usize) -> Self {
        self.runtime.first_layers = Some(count);
        self
    }

    /// Makes an op that its device lacks an error. Otherwise it runs on the CPU.
    pub fn strict_placement(mut self) -> Self {
        self.runtime.is_strict = true;
        self
    }

    /// The most threads that a call uses. It never uses more than the cores that the process has,
    /// by its affinity and its cgroup's quota, and that is the default.
    pub fn threads(mut self, threads: usize) -> Self {
        self.runtime.threads = Some(threads);
        self
    }

    /// Converts the matrices of linear and embedding layers as they load. One whose rows are no
    /// whole number of the type's blocks becomes Q8_0 or, failing that too, stays as it is.
    pub fn weights(mut self, kind: WeightType) -> Self {
        self.runtime.weights = Some(kind);
        self
    }

    /// The most bytes that the weights and one runner may take, on all devices together. By default the
    /// limits are the CPU's memory, and what each other device has free.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.runtime.budget = Some(bytes);
        self
    }

    /// Copies every weight, so that the model does not depend on its file once it is loaded.
    pub fn owned(mut self) -> Self {
        self.runtime.owned = true;
        self
    }

    /// Which code computes on a CPU.
    pub fn kernels(mut self, kernels: Kernels) -> Self {
        self.runtime.kernels = kernels;
        self
    }

    /// Whether graphs are rewritten to run faster, as they are by default.
    pub fn passes(mut self, are_on: bool) -> Self {
        self.runtime.skipped = if are_on { Vec::new() } else { Pass::ALL.to_vec() };
        self
    }

    /// Turns one pass off.
    pub fn skip(mut self, pass: Pass) -> Self {
        self.runtime.skipped.push(pass);
        self
    }

    /// Times each op of every call, at about a microsecond for each.
    pub fn profiler(mut self, profiler: &Profiler) -> Self {
        self.runtime.profiler = Some(profiler.clone());
        self
    }

    /// Binds a dim, whatever the config says: `.dim(Context.is(4096))`.
    pub fn dim(mut self, binding: Binding) -> Self {
        self.dims.retain(|earlier| earlier.name.id != binding.name.id);
        self.dims.push(binding);
        self
    }

    /// Lowers the size that the config gives a dim, if it is larger: `.at_most(Context.is(4096))`.
    pub fn at_most(mut self, binding: Binding) -> Self {
        self.limits.push(binding);
        self
    }
}
