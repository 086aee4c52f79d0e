//! Writes the weights of any model, under the names that they have.

use super::Problem;
use ggshape::{
    CONFIG_KEY, Checkpoint, Format, GgufWriter, Role, TensorSource, WeightDecl, WeightType,
};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

pub fn plan<'a>(
    checkpoint: &'a Checkpoint,
    weights: &[WeightDecl],
    kind: WeightType,
) -> Result<GgufWriter<'a>, Problem> {
    let mut file = match checkpoint.format() {
        Format::Gguf => GgufWriter::with_metadata_of(checkpoint)?,
        Format::Safetensors => {
            let (mut file, config) = (GgufWriter::default(), checkpoint.config());
            let entry = |key: &str| (key.into(), config.get(key).unwrap_or_default());
            let json = Value::from(config.keys().map(entry).collect::<Map<_, _>>());
            file.set(CONFIG_KEY, json.to_string());
            file
        }
    };
    let mut uses: BTreeMap<&str, Vec<&WeightDecl>> = BTreeMap::new();
    weights.iter().for_each(|weight| uses.entry(&weight.tensor).or_default().push(weight));
    for (name, uses) in uses {
        let (stored, WeightDecl { shape, is_transposed, .. }) =
            (&checkpoint.tensors()[name], uses[0]);
        if uses.iter().any(|other| other.is_transposed != *is_transposed) {
            return Err(format!("`{name}` is used both as it is and transposed").into());
        }
        let is_matrix = uses.iter().all(|weight| weight.role != Role::Values);
        let unconverted = stored.stored.clone().unwrap_or(WeightType::F32);
        let kind = kind.for_rows_of(shape.width()).filter(|_| is_matrix).unwrap_or(unconverted);
        match is_transposed {
            false => file.add(name, &stored.shape, kind, TensorSource::Stored(stored))?,
            true => file.add(name, shape, kind, super::tensors::transposed(stored))?,
        }
    }
    Ok(file)
}
