//! Runs ggml's RPC server.

use crate::{Device, DeviceKind, Error, Options, Result, options::Target};
use ggshape_sys::*;
use std::{
    ffi::{CString, c_char},
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    ptr,
    thread::{self, JoinHandle},
    time::Duration,
};

/// What a program's main thread has. ggml's kernels count on it.
const STACK_BYTES: usize = 8 << 20;

/// Makes this process a worker, which lends its devices to one client at a time.
///
/// **There is no authentication or encryption: whoever reaches the port can run code in this
/// process, or abort it.** ggml's server cannot be stopped, and prints to stdout.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    devices: Vec<Device>,
    thread: JoinHandle<()>,
}

impl Server {
    /// Returns once it listens at `host:port`, over IPv4. Port 0 takes a free one.
    ///
    /// With no `devices` it serves the GPUs or, where there is none, the CPU. That uses at most
    /// `threads`, and by default the cores that the process has.
    pub fn start(address: &str, devices: &[Device], threads: Option<usize>) -> Result<Self> {
        let devices = if devices.is_empty() { default_devices()? } else { devices.to_vec() };
        if let Some(remote) = devices.iter().find(|device| device.is_remote()) {
            return Err(Error::Device(format!("{remote:?} is another worker's to serve")));
        }
        let threads = Target::new(&Options { threads, ..Options::default() })?.threads;
        let start = || {
            let (address, served) = (free_address(address)?, devices.clone());
            let builder = thread::Builder::new().name("ggml-rpc".into()).stack_size(STACK_BYTES);
            let thread = builder.spawn(move || serve(address, &served, threads))?;
            let server = Self { address, devices, thread };
            server.wait_until_listening().map(|()| server)
        };
        start().map_err(|cause| Error::Device(format!("cannot listen on {address}: {cause}")))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What it serves, in the order that a client sees.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Blocks for as long as it serves, which is until it fails.
    pub fn wait(self) -> Error {
        let _ = self.thread.join();
        Error::Device(format!("the worker at {} can no longer accept clients", self.address))
    }

    fn wait_until_listening(&self) -> io::Result<()> {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        loop {
            match TcpStream::connect(address) {
                _ if self.thread.is_finished() => {
                    return Err(io::Error::other("ggml's server did not start"));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    thread::sleep(Duration::from_millis(2));
                }
                outcome => return outcome.map(drop),
            }
        }
    }
}

fn default_devices() -> Result<Vec<Device>> {
    let mut gpus = Device::all()?;
    gpus.retain(|device| matches!(device.kind(), DeviceKind::Gpu | DeviceKind::IntegratedGpu));
    Ok(if gpus.is_empty() { vec![Device::cpu()?] } else { gpus })
}

/// Binds for a moment, because ggml tells neither why it cannot nor which port it got.
fn free_address(address: &str) -> io::Result<SocketAddr> {
    let resolved = address.to_socket_addrs()?.find(SocketAddr::is_ipv4);
    let resolved =
        resolved.ok_or_else(|| io::Error::other("ggml's server needs an IPv4 address"))?;
    TcpListener::bind(resolved)?.local_addr()
}

fn serve(address: SocketAddr, devices: &[Device], threads: usize) {
    let served = |&device: &Device| {
        if device.is_cpu() { PooledCpu::leak(device, threads) } else { device.raw() }
    };
    let mut devices: Vec<_> = devices.iter().map(served).collect();
    let endpoint = CString::new(address.to_string()).expect("an address has no NUL");
    let (no_cache, count) = (ptr::null(), devices.len());
    // SAFETY: the string and the devices outlive the call.
    unsafe {
        ggml_backend_rpc_start_server(
            endpoint.as_ptr(),
            no_cache,
            threads,
            count,
            devices.as_mut_ptr(),
        );
    }
}

/// The CPU, but its backends keep their threads. The server would start them anew for each graph.
#[repr(C)]
struct PooledCpu {
    device: ggml_backend_device,
    threads: usize,
}

impl PooledCpu {
    fn leak(cpu: Device, threads: usize) -> ggml_backend_dev_t {
        // SAFETY: the device is alive. The copy shares its context, which is only read.
        let mut device = unsafe { *cpu.raw() };
        device.iface.init_backend = Some(Self::start);
        Box::into_raw(Box::new(Self { device, threads })).cast()
    }

    unsafe extern "C" fn start(device: ggml_backend_dev_t, _: *const c_char) -> ggml_backend_t {
        // SAFETY: only `leak` makes a device with this function, as the first field of a `PooledCpu`.
        // The thread count is within ggml's limit, and the pool is never freed.
        unsafe {
            let mut params =
                ggml_threadpool_params_default((*device.cast::<Self>()).threads as i32);
            // The next graph comes only after the other workers' turns, so the threads sleep at once.
            params.poll = 0;
            let backend = ggml_backend_cpu_init();
            ggml_backend_cpu_set_threadpool(backend, ggml_threadpool_new(&mut params));
            backend
        }
    }
}
