//! From a checkpoint's header to a loaded model.

use crate::{
    Binding, Checkpoint, Dim, Forward, Inputs, Module, Options, Outputs, Plan, Runner,
    load::Declarations,
    shape::Sizes,
    trace::{Identity, Trace},
};
use ggshape_runtime::{Element, Error, Graph, Input, Manifest, Op, Result, Weights};
use std::{borrow::Cow, ops::Deref, path::Path, sync::Arc};

/// A module whose dims are bound.
pub(crate) struct Definition<M> {
    pub module: M,
    pub manifest: Arc<Manifest>,
    pub sizes: Sizes,
    pub id: Identity,
}

impl<M> Definition<M> {
    /// Traces a function with the sizes that a call's inputs give the per-call dims.
    #[track_caller]
    pub fn trace_call<I: Inputs, O: Outputs>(
        &self,
        function: fn(&M, I) -> O,
        inputs: &[Input],
    ) -> Result<Trace> {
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
        self.trace(function, sizes, inputs.iter().map(|input| input.shape).collect())
    }

    /// Traces a function with these sizes for the per-call dims.
    #[track_caller]
    pub fn trace_sized<I: Inputs, O: Outputs>(
        &self,
        function: fn(&M, I) -> O,
        bindings: &[Binding],
    ) -> Result<Trace> {
        let mut sizes = self.sizes.clone();
        bindings.iter().try_for_each(|&binding| sizes.bind(binding))?;
        sizes.settle(&[])?;
        let shapes = I::describe().into_iter().map(|(axes, _)| sizes.eval_all(&axes));
        let shapes = shapes.collect::<Result<_, String>>().map_err(Error::Input)?;
        sizes.forget_dyn();
        self.trace(function, sizes, shapes)
    }

    #[track_caller]
    fn trace<I: Inputs, O: Outputs>(
        &self,
        function: fn(&M, I) -> O,
        sizes: Sizes,
        shapes: Vec<ggshape_runtime::Shape>,
    ) -> Result<Trace> {
        let inputs = I::describe().into_iter().zip(shapes).map(|((_, bound), shape)| {
            let bound = bound.map(|bound| sizes.eval(&bound)).transpose()?;
            Ok(Op::Input(shape, bound.map_or(Element::F32, |bound| Element::Index { bound })))
        });
        let inputs: Vec<Op> = inputs.collect::<Result<_, String>>().map_err(Error::Input)?;

        let mut trace = Trace::new(Graph::new(self.manifest.clone()), sizes, self.id);
        let values: Vec<_> =
            inputs.into_iter().map(|input| trace.input(input)).collect::<Result<_>>()?;
        let (mut trace, outputs) =
            trace.run(|| function(&self.module, I::assemble(&mut values.into_iter())))?;
        for value in outputs.values() {
            trace.graph.output(trace.node(value)?);
        }
        Ok(trace)
    }
}

/// A model that has been checked against a checkpoint's header, with no weight read yet.
///
/// It is the step at which memory can be measured.
pub struct Blueprint<M> {
    definition: Definition<M>,
    layout: ggshape_runtime::Blueprint,
}

impl<M: Module> Blueprint<M> {
    /// Binds the model's dims, and checks its weights' names, shapes and types. One error lists
    /// every tensor that does not fit.
    pub fn new(checkpoint: Checkpoint, options: Options) -> Result<Self> {
        let definition = Declarations::define(&checkpoint, &options)?;
        let layout = ggshape_runtime::Blueprint::new(
            checkpoint,
            definition.manifest.clone(),
            &options.runtime,
        )?;
        Ok(Self { definition, layout })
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
        let trace = self.definition.trace_sized(function, sizes)?;
        Ok(Plan { rows: trace.rows, memory: self.layout.measure(trace.graph)? })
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
