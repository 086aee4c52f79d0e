//! Restates rotary positions' settings, as either generation of `config.json` has them.

use super::{
    families::Family,
    metadata::{Sizes, number},
};
use ggshape::{Config, GgufWriter};
use std::f64::consts::TAU;

/// Llama 3's scaling has no keys. It is returned as a divisor for each frequency.
pub fn describe(
    config: &Config,
    family: &Family,
    sizes: &Sizes,
    file: &mut GgufWriter,
) -> Result<Option<Vec<f32>>, String> {
    let keys =
        |name: &str| ["rope_scaling", "rope_parameters"].map(|group| format!("{group}.{name}"));
    let given = |name: &str| keys(name).iter().find_map(|key| config.get(key));
    let setting = |name: &str, default| {
        let [older, newer] = keys(name);
        number(config, &[&older, &newer, name], default)
    };
    let key = |name: &str| family.key(&format!("rope.{name}"));
    let base = setting("rope_theta", Some(10000.0))?;
    file.set(&key("freq_base"), base as f32);

    let kind = given("rope_type").or_else(|| given("type")).unwrap_or("default".into());
    let trained = || setting("original_max_position_embeddings", Some(sizes.context as f64));
    match kind.as_str().unwrap_or_default() {
        "default" => {}
        kind @ ("linear" | "yarn") => {
            file.set(&key("scaling.type"), kind);
            file.set(&key("scaling.factor"), setting("factor", None)? as f32);
        }
        "llama3" if family.architecture == "llama" => {
            let (factor, trained) = (setting("factor", None)?, trained()?);
            let (low, high) =
                (setting("low_freq_factor", None)?, setting("high_freq_factor", None)?);
            if high <= low {
                return Err("`high_freq_factor` must be above `low_freq_factor`".into());
            }
            let divisor = |pair: usize| {
                let turns = trained / TAU / base.powf(2.0 * pair as f64 / sizes.head_dim as f64);
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                (1.0 / (kept + (1.0 - kept) / factor)) as f32
            };
            return Ok(Some((0..sizes.head_dim / 2).map(divisor).collect()));
        }
        _ => return Err(format!("GGUF cannot say the rope type {kind} for {}", family.name)),
    }

    if kind == "yarn" {
        let is_rescaled = given("mscale").is_some() && given("mscale_all_dim").is_some();
        if is_rescaled || given("truncate").is_some_and(|truncates| truncates == false) {
            return Err("GGUF cannot say YaRN's `mscale`, or `truncate: false`".into());
        }
        file.set(&key("scaling.original_context_length"), trained()? as u32);
        let options = [
            ("attention_factor", "attn_factor"),
            ("beta_fast", "beta_fast"),
            ("beta_slow", "beta_slow"),
        ];
        for (name, in_gguf) in options.into_iter().filter(|(name, _)| given(name).is_some()) {
            file.set(&key(&format!("scaling.yarn_{in_gguf}")), setting(name, None)? as f32);
        }
    }
    Ok(None)
}
