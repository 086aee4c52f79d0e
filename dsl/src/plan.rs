use crate::{Memory, Tensor};
use std::fmt;

/// What a call will compute and the memory that it will take. It prints as a table.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The layers and labelled tensors, in order.
    pub rows: Vec<PlanRow>,
    /// What the model and one runner hold once they have reserved for the call.
    pub memory: Memory,
}

/// One step of a [`Plan`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlanRow {
    /// The layer's path, or the tensor's label.
    pub name: String,
    /// The shape of its result.
    pub shape: Vec<usize>,
    /// The values in the weights that it uses.
    pub parameters: usize,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows.iter().map(|PlanRow { name, shape, parameters }| {
            [
                name.clone(),
                format!("{shape:?}"),
                if *parameters > 0 { parameters.to_string() } else { String::new() },
            ]
        });
        let table: Vec<_> =
            [["layer", "output", "parameters"].map(String::from)].into_iter().chain(rows).collect();
        let [names, shapes] =
            [0, 1].map(|column| table.iter().map(|row| row[column].len()).max().unwrap_or(0));
        for [name, shape, parameters] in &table {
            writeln!(
                f,
                "{}",
                format!("{name:names$}  {shape:shapes$}  {parameters:>10}").trim_end()
            )?;
        }
        write!(f, "memory: {}", self.memory)
    }
}

/// What a step of `model!` can give.
pub trait Labelled: Sized {
    /// Only a single tensor gets a row.
    fn labelled(self, _name: &str) -> Self {
        self
    }
}

impl<S, E> Labelled for Tensor<S, E> {
    #[track_caller]
    fn labelled(self, name: &str) -> Self {
        self.label(name)
    }
}

impl<T, const N: usize> Labelled for [T; N] {}
impl<A, B> Labelled for (A, B) {}
