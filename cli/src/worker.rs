use anyhow::Result;
use ggshape::{Device, Server};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Worker {
    /// Where to listen. There is no authentication, so leave loopback only on a network that you trust
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:50052")]
    listen: String,
    /// The devices to serve [default: the GPUs or, where there is none, the CPU]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    device: Vec<String>,
    /// Add the devices of a ggml backend library, such as libggml-cuda.so
    #[arg(long, value_name = "PATH")]
    backend: Vec<PathBuf>,
    /// The most threads to use [default: the cores that the process has]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

impl Worker {
    pub fn run(self) -> Result<()> {
        self.backend.iter().try_for_each(Device::load_backend)?;
        let devices = self.device.iter().map(|name| Device::named(name));
        let devices = devices.collect::<Result<Vec<_>, _>>()?;
        let server = Server::start(&self.listen, &devices, self.threads)?;
        let address = server.address();
        if !address.ip().is_loopback() {
            eprintln!(
                "warning: there is no authentication: whoever reaches {address} can run code on this machine"
            );
        }
        let names: Vec<String> = server.devices().iter().map(|device| device.name()).collect();
        eprintln!("serving {} on {address}", names.join(", "));
        Err(server.wait().into())
    }
}
