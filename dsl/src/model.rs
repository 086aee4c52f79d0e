//! From a checkpoint's header to a loaded model.

use crate::{
    Binding, Checkpoint, Dim, Forward, Inputs, Module, Options, Outputs, Plan, Runner,
    load::Declarations,
    shape::Sizes,
    steps::{Notes, Steps},
    trace::{Identity, Trace},
};
use ggshape_runtime::{
    Element, Error, Graph, Input, Manifest, NodeId, Op, Result, WeightDecl, Weights,
};
use std::{borrow::Cow, ops::Deref, path::Path, sync::Arc};

/// A module whose dims are bound.
pub(crate) struct Definition<M> {
    pub module: M,
    pub manifest: Arc<Manifest>,
    pub sizes: Sizes,
    pub id: Identity,
}

/// The sizes of one call.
pub(crate) struct Call {
    sizes: Sizes,
    inputs: Vec<ggshape_runtime::Shape>,
}

impl<M> Definition<M> {
    /// Gives the per-call dims the sizes that they have in these inputs.
    pub fn bind_inputs<I: Inputs>(&self, inputs: &[Input]) -> Result<Call> {
        let (expected, mut sizes) = (I::describe(), self.sizes.clone());
        let pairs = || expected.iter().map(|(axes, _)| axes).zip(inputs);
        let axes = pairs().flat_map(|(axes, input)| axes.iter().zip(input.shape.iter().copied()));
        sizes.settle(&axes.collect::<Vec<_>>())?;
        for (index, (axes, Input { shape, .. })) in pairs().enumerate() {
            if shape.elements() == 0 {
                return Err(Error::Input(format!("input {index} is empty: {shape:?}")));
            } else if !sizes.admits(axes, shape) {
                let expected = sizes.describe(axes);
                return Err(Error::Input(format!(
                    "input {index} must be {expected}, but is {shape:?}"
                )));
            }
        }
        Ok(Call { sizes, inputs: inputs.iter().map(|input| input.shape).collect() })
    }

    /// Gives the per-call dims these sizes.
    pub fn bind<I: Inputs>(&self, bindings: &[Binding]) -> Result<Call> {
        let mut sizes = self.sizes.clone();
        bindings.iter().try_for_each(|&binding| sizes.bind(binding))?;
        sizes.settle(&[])?;
        let shapes = I::describe().into_iter().map(|(axes, _)| sizes.eval_all(&axes));
        let inputs = shapes.collect::<Result<_, String>>().map_err(Error::Input)?;
        sizes.forget_dyn();
        Ok(Call { sizes, inputs })
    }

    #[track_caller]
    pub fn graph<I: Inputs, O: Outputs>(
        &self,
        function: fn(&M, I) -> O,
        call: Call,
    ) -> Result<Graph> {
        Ok(self.trace(function, call, None)?.0.graph)
    }

    /// The graph, and how it comes from the source.
    #[track_caller]
    pub fn steps<I: Inputs, O: Outputs>(
        &self,
        function: fn(&M, I) -> O,
        call: Call,
    ) -> Result<Steps> {
        let (Trace { graph, notes, .. }, outputs) =
            self.trace(function, call, Some(Box::default()))?;
        Ok(Steps::new(graph, *notes.unwrap_or_default(), outputs, self.manifest.clone()))
    }

    #[track_caller]
    fn trace<I: Inputs, O: Outputs>(
        &self,
        function: fn(&M, I) -> O,
        Call { sizes, inputs }: Call,
        notes: Option<Box<Notes>>,
    ) -> Result<(Trace, Vec<NodeId>)> {
        let inputs = I::describe().into_iter().zip(inputs).map(|((_, bound), shape)| {
            let bound = bound.map(|bound| sizes.eval(&bound)).transpose()?;
            Ok(Op::Input(shape, bound.map_or(Element::F32, |bound| Element::Index { bound })))
        });
        let inputs: Vec<Op> = inputs.collect::<Result<_, String>>().map_err(Error::Input)?;

        let mut trace = Trace::new(Graph::new(self.manifest.clone()), sizes, self.id);
        trace.notes = notes;
        let values: Vec<_> =
            inputs.into_iter().map(|input| trace.input(input)).collect::<Result<_>>()?;
        let (mut trace, outputs) =
            trace.run(|| function(&self.module, I::assemble(&mut values.into_iter())))?;
        let outputs = outputs.values().into_iter().map(|value| trace.node(value));
        let outputs: Vec<NodeId> = outputs.collect::<Result<_>>()?;
        outputs.iter().for_each(|&node| trace.graph.output(node));
        Ok((trace, outputs))
    }
}

/// A model that has been checked against a checkpoint's header, with no weight read yet.
///
/// It is the step at which memory can be measured.
pub struct Blueprint<M> {
    definition: Definition<M>,
    layout: ggshape_runtime::Blueprint,
}

/// The key under which a GGUF file can hold the text of a `config.json`. A model then reads that, in
/// place of the file's metadata.
pub const CONFIG_KEY: &str = "ggshape.config";

impl<M: Module> Blueprint<M> {
    /// Binds the model's dims, and checks its weights' names, shapes and types. One error lists
    /// every tensor that does not fit.
    pub fn new(checkpoint: Checkpoint, options: Options) -> Result<Self> {
        let checkpoint = match checkpoint.config().get(CONFIG_KEY) {
            Some(serde_json::Value::String(json)) => checkpoint.with_config(&json)?,
            _ => checkpoint,
        };
        let definition = Declarations::define(&checkpoint, &options)?;
        let layout = ggshape_runtime::Blueprint::new(
            checkpoint,
            definition.manifest.clone(),
            &options.runtime,
        )?;
        Ok(Self { definition, layout })
    }

    /// Each use that the model makes of a tensor of the checkpoint.
    pub fn weights(&self) -> &[WeightDecl] {
        &self.definition.manifest.weights
    }

    /// The size of a dim, if it is constant or bound at load.
    pub fn size<D: Dim>(&self, _: D) -> Option<usize> {
        self.definition.sizes.eval(&D::size()).ok()
    }

    /// Measures [`Runner::run`] with these sizes for the per-call dims: `plan(&[Batch.is(32)])`.
    #[track_caller]
    pub fn plan(&self, sizes: &[Binding]) -> Result<Plan>
    where
        M: Forward,
    {
        self.plan_call(M::forward, sizes)
    }

    /// Measures [`Runner::call`] of this function.
    #[track_caller]
    pub fn plan_call<I: Inputs, O: Outputs>(
        &self,
        function: fn(&M, I) -> O,
        sizes: &[Binding],
    ) -> Result<Plan> {
        let steps = self.definition.steps(function, self.definition.bind::<I>(sizes)?)?;
        let axes = I::describe().into_iter().map(|(axes, _)| axes);
        Plan::new(steps, axes, &self.layout)
    }

    /// Allocates the weights and reads them in.
    pub fn load(self) -> Result<Model<M>> {
        Ok(Model { weights: self.layout.load()?, definition: Arc::new(self.definition) })
    }
}

/// A loaded model. Clones and runners share its weights, and may be on any thread.
///
/// It dereferences to the module, whose settings can be read from it.
pub struct Model<M> {
    pub(crate) definition: Arc<Definition<M>>,
    pub(crate) weights: Arc<Weights>,
}

impl<M: Module> Model<M> {
    /// Loads from a file or a folder, as [`Checkpoint::open`] finds them, with the default
    /// [`Options`]. For others, start from a [`Blueprint`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Blueprint::new(Checkpoint::open(path)?, Options::new())?.load()
    }

    /// Loads from the bytes of a file, as [`Checkpoint::from_bytes`] takes them.
    pub fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>) -> Result<Self> {
        Blueprint::new(Checkpoint::from_bytes(bytes)?, Options::new())?.load()
    }

    /// The size of a dim, if it is constant or bound at load.
    pub fn size<D: Dim>(&self, _: D) -> Option<usize> {
        self.definition.sizes.eval(&D::size()).ok()
    }

    /// How many threads a call uses on the CPU.
    pub fn threads(&self) -> usize {
        self.weights.threads()
    }

    /// A runner with fresh state. It allocates when it is first used.
    pub fn runner(&self) -> Runner<M> {
        Runner::new(self)
    }
}

impl<M> Clone for Model<M> {
    fn clone(&self) -> Self {
        Self { definition: self.definition.clone(), weights: self.weights.clone() }
    }
}

impl<M> Deref for Model<M> {
    type Target = M;
    fn deref(&self) -> &M {
        &self.definition.module
    }
}
