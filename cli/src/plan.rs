use crate::model::ModelArgs;
use anyhow::{Context, Result, bail};
use ggshape::{Device, Fallback, Memory, PlanRow};
use ggshape_models::Workload;
use serde_json::{Value, json};
use std::{
    fs,
    io::{self, Write},
    num::NonZero,
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
pub struct Plan {
    /// The tokens of a text [default: 512 for a language model, 128 for an embedder]
    #[arg(long, value_name = "N")]
    tokens: Option<NonZero<usize>>,
    /// The most positions of a language model's KV cache [default: all that it supports]
    #[arg(long, value_name = "N")]
    context: Option<NonZero<usize>>,
    /// Texts or images at once [default: 1]
    #[arg(long, value_name = "N")]
    batch: Option<NonZero<usize>>,
    /// The side of a square image [default: 224 for a ResNet, 512 for a VAE or a UNet]
    #[arg(long, value_name = "PIXELS")]
    size: Option<NonZero<usize>>,
    /// List every block of a run, and not just the first
    #[arg(long)]
    all: bool,
    /// Also draw the graph, in a .dot file or, through Graphviz, a .svg file
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    /// Print {"weights_bytes", "state_bytes", "compute_bytes", "devices", "fallbacks", "parameters", "flops", "rows"}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelArgs,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let [batch, tokens, context, size] =
            [self.batch, self.tokens, self.context, self.size].map(|size| size.map(usize::from));
        let workload = Workload { batch, tokens, context, size };
        let plan = workload.plan(self.model.open()?, self.model.options()?)?;
        self.picture.iter().try_for_each(|path| draw(&plan, path))?;
        match (self.json, self.all) {
            (true, _) => writeln!(io::stdout(), "{}", to_json(&plan))?,
            (false, true) => writeln!(io::stdout(), "{plan:#}")?,
            (false, false) => writeln!(io::stdout(), "{plan}")?,
        }
        Ok(())
    }
}

fn draw(plan: &ggshape::Plan, path: &Path) -> Result<()> {
    let picture = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("dot" | "gv") => plan.to_dot(),
        Some("svg") => plan.to_svg()?,
        _ => bail!("the picture {} must be a .dot or .svg file", path.display()),
    };
    fs::write(path, picture).with_context(|| format!("cannot write {}", path.display()))
}

fn to_json(plan: &ggshape::Plan) -> Value {
    let bytes = |Memory { weights, state, compute }| json!({"weights_bytes": weights, "state_bytes": state, "compute_bytes": compute});
    let device = |&(device, memory): &(Device, Memory)| {
        let mut share = bytes(memory);
        share["name"] = device.name().into();
        share
    };
    let fallback = |Fallback { op, device, origin, .. }: &Fallback| json!({"op": op, "device": device.name(), "module": *origin.module});
    let mut all = bytes(plan.memory);
    all["devices"] = plan.devices.iter().map(device).collect();
    all["fallbacks"] = plan.fallbacks.iter().map(fallback).collect();
    all["parameters"] = plan.total.parameters.into();
    all["flops"] = plan.total.flops.into();
    let row = |PlanRow { name, reads, shape, dims, parameters, bytes, flops, .. }: &PlanRow| {
        json!({
            "name": name, "reads": reads, "shape": shape, "dims": dims,
            "parameters": parameters, "bytes": bytes, "flops": flops,
        })
    };
    all["rows"] = plan.inputs.iter().chain(&plan.rows).map(row).collect();
    all
}
