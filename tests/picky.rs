//! Devices for tests. Each is ggml's CPU backend with memory of its own, and lacks some ops.

use ggshape::Device;
use ggshape_sys::*;
use std::{
    ffi::{CStr, c_char},
    sync::OnceLock,
};

#[derive(Clone, Copy)]
pub struct Picky {
    pub name: &'static CStr,
    pub free: usize,
    pub largest_buffer: usize,
    pub lacks: fn(&ggml_tensor) -> bool,
}

/// What ggml sees as a device is the start of this.
#[repr(C)]
struct Registered {
    device: ggml_backend_device,
    memory: ggml_backend_buffer_type,
    picky: Picky,
}

type Compute = unsafe extern "C" fn(ggml_backend_t, *mut ggml_cgraph) -> ggml_status;
static CPU_COMPUTE: OnceLock<Compute> = OnceLock::new();

impl Picky {
    pub const ABLE: Self =
        Self { name: c"able", free: 1 << 30, largest_buffer: usize::MAX, lacks: |_| false };

    /// No other thread may be listing devices.
    pub fn register(self) -> Device {
        Device::cpu().unwrap();
        // SAFETY: these are copies of the CPU's tables that live for ever, with functions that fit.
        unsafe {
            let device = *ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0);
            let memory = *ggml_backend_cpu_buffer_type();
            let all = Box::leak(Box::new(Registered { device, memory, picky: self }));
            all.device.reg = Box::leak(Box::new(*device.reg));
            all.device.iface = ggml_backend_device_i {
                get_name: Some(name),
                get_memory: Some(free_and_total),
                get_type: Some(kind),
                init_backend: Some(start),
                get_buffer_type: Some(buffer_type),
                supports_op: Some(supports),
                ..device.iface
            };
            all.memory.iface.get_max_size = Some(largest_buffer);
            let all = &raw mut *all;
            (*all).memory.device = all.cast();
            ggml_backend_device_register(all.cast());
        }
        Device::named(self.name.to_str().unwrap()).unwrap()
    }
}

fn picky(device: ggml_backend_dev_t) -> Picky {
    // SAFETY: only registered devices lead here.
    unsafe { (*device.cast::<Registered>()).picky }
}

extern "C" fn name(device: ggml_backend_dev_t) -> *const c_char {
    picky(device).name.as_ptr()
}

extern "C" fn kind(_: ggml_backend_dev_t) -> ggml_backend_dev_type {
    GGML_BACKEND_DEVICE_TYPE_GPU
}

extern "C" fn free_and_total(device: ggml_backend_dev_t, free: *mut usize, total: *mut usize) {
    // SAFETY: ggml passes two places to write to.
    unsafe { (*free, *total) = (picky(device).free, 2 * picky(device).free) };
}

extern "C" fn buffer_type(device: ggml_backend_dev_t) -> ggml_backend_buffer_type_t {
    // SAFETY: as in `picky`.
    unsafe { &raw mut (*device.cast::<Registered>()).memory }
}

extern "C" fn largest_buffer(memory: ggml_backend_buffer_type_t) -> usize {
    // SAFETY: it is a registered device's.
    picky(unsafe { (*memory).device }).largest_buffer
}

extern "C" fn supports(device: ggml_backend_dev_t, op: *const ggml_tensor) -> bool {
    // SAFETY: ggml passes a live tensor.
    unsafe {
        ggml_backend_dev_supports_op(ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0), op)
            && !(picky(device).lacks)(&*op)
    }
}

extern "C" fn start(device: ggml_backend_dev_t, _: *const c_char) -> ggml_backend_t {
    // SAFETY: the backend is new, and is ours to change.
    let backend = unsafe { &mut *ggml_backend_cpu_init() };
    CPU_COMPUTE.get_or_init(|| backend.iface.graph_compute.unwrap());
    backend.device = device;
    backend.iface.graph_compute = Some(compute);
    backend
}

/// Fails on what would crash a real device: another's memory, a custom op, or an op that it lacks.
extern "C" fn compute(backend: ggml_backend_t, graph: *mut ggml_cgraph) -> ggml_status {
    // SAFETY: ggml passes a live backend, and a graph whose tensors are bound.
    unsafe {
        let device = (*backend).device;
        let is_ours = |tensor: *mut ggml_tensor| {
            tensor.is_null() || (*(*tensor).buffer).buft == buffer_type(device)
        };
        let mut nodes = (0..ggml_graph_n_nodes(graph)).map(|index| ggml_graph_node(graph, index));
        let is_sound = nodes.all(|node| {
            (*node).src.into_iter().chain([node]).all(is_ours)
                && (*node).op != GGML_OP_CUSTOM
                && supports(device, node)
        });
        if is_sound { CPU_COMPUTE.wait()(backend, graph) } else { GGML_STATUS_FAILED }
    }
}
