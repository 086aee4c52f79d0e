//! The type that each tensor is stored in.

use ggshape::{GgufWriter, WeightType};

/// Each type that a file can mostly be, its `general.file_type`, and the type that stands in for
/// it where a row is not a whole number of its blocks.
#[rustfmt::skip]
const TYPES: &[(&str, u32, &str)] = &[
    ("f32", 0, "f32"), ("f16", 1, "f16"), ("bf16", 32, "bf16"),
    ("q8_0", 7, "f16"), ("q5_1", 9, "f16"), ("q5_0", 8, "f16"), ("q4_1", 3, "f16"), ("q4_0", 2, "f16"),
    ("q6_k", 18, "q8_0"), ("q5_k", 16, "q5_1"), ("q4_k", 14, "q5_0"), ("q3_k", 11, "q4_0"),
    ("q2_k", 10, "q4_0"), ("iq4_xs", 30, "iq4_nl"), ("iq4_nl", 25, "f16"),
];

pub struct Precision {
    kind: WeightType,
    file_type: u32,
    /// The tensor that makes the scores. Errors in it reach them undiluted.
    output: &'static str,
}

impl Precision {
    pub fn new(kind: WeightType, is_tied: bool) -> Result<Self, String> {
        let &(_, file_type, _) = row(kind).ok_or_else(|| {
            let known: Vec<&str> = TYPES.iter().map(|row| row.0).collect();
            format!("a file cannot be made in {kind}; choose from {}", known.join(", "))
        })?;
        let output = if is_tied { "token_embd.weight" } else { "output.weight" };
        Ok(Self { kind, file_type, output })
    }

    pub fn describe(&self, file: &mut GgufWriter) {
        file.set("general.file_type", self.file_type);
        file.set("general.quantization_version", 2u32);
    }

    pub fn of(&self, name: &str, shape: &[usize]) -> WeightType {
        let &[_, width] = shape else { return WeightType::F32 };
        let is_coarse = self.kind.block_len() > 1 && self.kind != WeightType::Q8_0;
        let wanted = match name {
            "position_embd.weight" => Some(WeightType::F32),
            _ if name == self.output && is_coarse => "q6_k".parse().ok(),
            _ => Some(self.kind),
        };
        std::iter::successors(wanted, |&kind| row(kind)?.2.parse().ok())
            .find(|kind| width.is_multiple_of(kind.block_len()))
            .unwrap_or(WeightType::F16)
    }
}

fn row(kind: WeightType) -> Option<&'static (&'static str, u32, &'static str)> {
    TYPES.iter().find(|row| row.0 == kind.to_string())
}
