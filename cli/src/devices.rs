//! Finding devices, and placing a model on them.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use ggshape::{Device, Options};
use ggshape_models::printable;
use serde_json::{Value, json};
use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

/// Where devices come from, besides those that are built in.
#[derive(clap::Args)]
pub struct Sources {
    /// Add the devices of a ggml backend library, such as libggml-cuda.so
    #[arg(long, value_name = "PATH")]
    backend: Vec<PathBuf>,
    /// Add the devices of workers
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    rpc: Vec<String>,
    /// Give up on a worker that is silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = Device::DEFAULT_TIMEOUT.as_secs())]
    rpc_timeout: u64,
}

impl Sources {
    /// Returns the workers' devices.
    fn add(&self) -> Result<Vec<Device>> {
        self.backend.iter().try_for_each(Device::load_backend)?;
        let timeout = Duration::from_secs(self.rpc_timeout);
        let workers = self.rpc.iter().map(|address| Device::connect_with_timeout(address, timeout));
        Ok(workers.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Devices")]
pub struct PlacementArgs {
    /// Where to compute: a name such as cuda0, or best. Several share the layers by their free memory
    /// [default: the devices of --rpc, or else cpu]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    device: Vec<String>,
    /// Put only the first N layers there, and the rest on the CPU
    #[arg(long, value_name = "N")]
    layers: Option<usize>,
    /// Put one module on a device, such as blocks.3=cpu
    #[arg(long, value_name = "MODULE=NAME")]
    place: Vec<String>,
    /// Fail if a device lacks an op, and do not run it on the CPU
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    sources: Sources,
}

fn find(name: &str) -> ggshape::Result<Device> {
    if name == "best" { Device::best() } else { Device::named(name) }
}

impl PlacementArgs {
    pub fn options(&self) -> Result<Options> {
        let remote = self.sources.add()?;
        let named = self.device.iter().map(|name| find(name)).collect::<Result<Vec<_>, _>>()?;
        let mut options = match *named {
            [device] => Options::new().device(device),
            [] if !self.place.is_empty() && self.layers.is_none() => Options::new(),
            [] => {
                ensure!(
                    self.layers.is_none() || !remote.is_empty(),
                    "--layers needs --device or --rpc"
                );
                Options::new().split_layers(remote)
            }
            _ => Options::new().split_layers(named),
        };
        for place in &self.place {
            let (module, name) = place
                .split_once('=')
                .with_context(|| format!("--place takes MODULE=NAME, not `{place}`"))?;
            options = options.place(module, find(name)?);
        }
        options = self.layers.into_iter().fold(options, Options::first_layers);
        Ok(if self.strict { options.strict_placement() } else { options })
    }
}

#[derive(clap::Args)]
pub struct Devices {
    /// Print [{"name", "kind", "description", "free_bytes", "total_bytes", "features"}]
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sources: Sources,
}

impl Devices {
    pub fn run(self) -> Result<()> {
        self.sources.add()?;
        let (devices, mut out) = (Device::all()?, io::stdout().lock());
        if self.json {
            return Ok(writeln!(out, "{}", devices.into_iter().map(to_json).collect::<Value>())?);
        }
        let width = devices.iter().map(|device| device.name().len()).max().unwrap_or(0);
        for device in devices {
            let [free, total] =
                [device.memory_free(), device.memory_total()].map(|bytes| ByteSize(bytes as u64));
            let (name, kind, features) =
                (device.name(), device.kind(), device.features().join(" "));
            let line = format!(
                "{name:width$}  {kind:14}  {free:>9} free of {total:>9}  {}  {features}",
                device.description()
            );
            writeln!(out, "{}", printable(line.trim_end()))?;
        }
        Ok(())
    }
}

fn to_json(device: Device) -> Value {
    json!({
        "name": device.name(), "kind": device.kind().to_string(), "description": device.description(),
        "free_bytes": device.memory_free(), "total_bytes": device.memory_total(), "features": device.features(),
    })
}
