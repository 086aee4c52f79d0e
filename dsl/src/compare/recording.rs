//! What `scripts/record_activations.py` writes: a safetensors file whose names are
//! `order:part:module`. The model itself is the module with no name.

use super::Part;
use crate::{array::files, watch::Values};
use ggshape_runtime::Result;
use safetensors::SafeTensors;
use std::path::Path;

pub struct Recorded {
    pub module: String,
    pub part: Part,
    pub values: Values,
}

/// The tensors, in the order in which they were computed.
pub fn read(path: &Path) -> Result<Vec<Recorded>> {
    files::read(path, |bytes| {
        let mut tensors = Vec::new();
        for (name, tensor) in SafeTensors::deserialize(bytes)?.iter() {
            let (order, part, module) = parse_name(name).ok_or(
                "this is no recording of activations; `scripts/record_activations.py` makes one",
            )?;
            let numbers = files::numbers(tensor.dtype(), tensor.data())?;
            let numbers = numbers.map(|number| number as f32).collect();
            let values = Values { shape: tensor.shape().into(), numbers };
            tensors.push((order, Recorded { module: module.into(), part, values }));
        }
        tensors.sort_by_key(|&(order, _)| order);
        Ok(tensors.into_iter().map(|(_, tensor)| tensor).collect())
    })
}

fn parse_name(name: &str) -> Option<(usize, Part, &str)> {
    let (order, rest) = name.split_once(':')?;
    let (part, module) = rest.split_once(':')?;
    let part = match part {
        "input" => Part::Input,
        "query" => Part::Query,
        "output" => Part::Output,
        _ => return None,
    };
    Some((order.parse().ok()?, part, module))
}

impl Recorded {
    /// The values that a tensor of this shape should have. Ours may lack a batch axis, have other
    /// axes merged, or be the last step alone, as a decoder's logits are.
    pub fn as_shape(&self, ours: &[usize]) -> Option<&[f32]> {
        let (Values { shape, numbers }, count) = (&self.values, ours.iter().product());
        let is_last_step = shape.ends_with(ours) && numbers.len() >= count;
        (numbers.len() == count || is_last_step).then(|| &numbers[numbers.len() - count..])
    }

    pub fn is(&self, part: Part, module: &str) -> bool {
        self.part == part && self.module == module
    }
}
