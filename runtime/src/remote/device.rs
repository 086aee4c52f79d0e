//! A worker's device, as a ggml device and backend.

use super::{buffer, connection::Connection, graph, greeting::Traits, report};
use crate::{Device, Result, ggml::registry};
use ggshape_sys::*;
use std::{
    ffi::{CString, c_char},
    ptr::{self, NonNull},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

/// A device's context. Like the device, it lives as long as the process.
pub struct Remote {
    pub name: CString,
    description: CString,
    /// Which of the worker's devices it is.
    pub index: u32,
    pub traits: Traits,
    connection: Mutex<Arc<Connection>>,
    /// The last answer stands in for a lost worker's, so that its loss is not taken for a lack of memory.
    memory: Mutex<[u64; 2]>,
    buffer_type: ggml_backend_buffer_type,
}

impl Remote {
    /// Adds one of a worker's devices to ggml's list.
    pub fn register(connection: &Arc<Connection>, index: usize) -> Result<Device> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let memory = Mutex::new(connection.memory(index as u32)?);
        let _lock = registry()?;
        let (iface, reg) = (DEVICE, REGISTRATION.raw());
        let device =
            Box::leak(Box::new(ggml_backend_device { iface, reg, context: ptr::null_mut() }));
        let device = Device(NonNull::from(device));
        let text = |text: String| CString::new(text).unwrap_or_default();
        let remote = Self {
            name: text(format!("RPC{}", COUNT.fetch_add(1, Ordering::Relaxed))),
            description: text(format!("device {index} of the worker at {}", connection.address)),
            index: index as u32,
            traits: connection.devices[index],
            connection: Mutex::new(connection.clone()),
            memory,
            buffer_type: ggml_backend_buffer_type {
                iface: buffer::TYPE,
                device: device.raw(),
                context: ptr::null_mut(),
            },
        };
        // SAFETY: nothing else has the device yet, it is never freed, and the registry is locked.
        unsafe {
            (*device.raw()).context = Box::into_raw(Box::new(remote)).cast();
            ggml_backend_device_register(device.raw());
        }
        Ok(device)
    }

    /// Nothing, unless this is a worker's device.
    ///
    /// # Safety
    /// The device is null or alive.
    pub unsafe fn of(device: ggml_backend_dev_t) -> Option<&'static Self> {
        // SAFETY: the caller's promise, and only `register` makes devices with this registration.
        unsafe { (device.as_ref()?.reg == REGISTRATION.raw()).then(|| Self::own(device)) }
    }

    /// # Safety
    /// `register` made the device.
    pub unsafe fn own(device: ggml_backend_dev_t) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*(*device).context.cast() }
    }

    pub fn connection(&self) -> Arc<Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn reconnect(&self, connection: &Arc<Connection>) {
        *self.connection.lock().unwrap_or_else(PoisonError::into_inner) = connection.clone();
    }
}

struct Registration(ggml_backend_reg);

// SAFETY: nothing writes to it, and its one pointer is null.
unsafe impl Sync for Registration {}

impl Registration {
    fn raw(&self) -> ggml_backend_reg_t {
        (&raw const self.0).cast_mut()
    }
}

/// The backend that the devices say they belong to. They are added one by one, so it lists none.
static REGISTRATION: Registration = {
    extern "C" fn name(_: ggml_backend_reg_t) -> *const c_char {
        c"RPC".as_ptr()
    }
    extern "C" fn count(_: ggml_backend_reg_t) -> usize {
        0
    }
    Registration(ggml_backend_reg {
        api_version: GGML_BACKEND_API_VERSION as i32,
        iface: ggml_backend_reg_i {
            get_name: Some(name),
            get_device_count: Some(count),
            get_device: None,
            get_proc_address: None,
        },
        context: ptr::null_mut(),
    })
};

const DEVICE: ggml_backend_device_i = ggml_backend_device_i {
    get_name: Some(name),
    get_description: Some(description),
    get_memory: Some(memory),
    get_type: Some(kind),
    get_props: Some(properties),
    init_backend: Some(start),
    get_buffer_type: Some(buffer_type),
    get_host_buffer_type: None,
    buffer_from_host_ptr: None,
    supports_op: Some(supports_op),
    supports_buft: Some(supports_buffer_type),
    offload_op: None,
    event_new: None,
    event_free: None,
    event_synchronize: None,
};

unsafe extern "C" fn name(device: ggml_backend_dev_t) -> *const c_char {
    // SAFETY: only `register` uses this table.
    unsafe { Remote::own(device) }.name.as_ptr()
}

unsafe extern "C" fn description(device: ggml_backend_dev_t) -> *const c_char {
    // SAFETY: only `register` uses this table.
    unsafe { Remote::own(device) }.description.as_ptr()
}

unsafe extern "C" fn memory(device: ggml_backend_dev_t, free: *mut usize, total: *mut usize) {
    // SAFETY: only `register` uses this table.
    let remote = unsafe { Remote::own(device) };
    let answer = remote.connection().memory(remote.index);
    let mut known = remote.memory.lock().unwrap_or_else(PoisonError::into_inner);
    *known = answer.unwrap_or(*known);
    // SAFETY: ggml passes pointers that can be written.
    unsafe { [*free, *total] = known.map(|bytes| bytes.try_into().unwrap_or(usize::MAX)) };
}

/// To ggml, that is any device with memory of its own.
extern "C" fn kind(_: ggml_backend_dev_t) -> ggml_backend_dev_type {
    GGML_BACKEND_DEVICE_TYPE_GPU
}

unsafe extern "C" fn properties(device: ggml_backend_dev_t, all: *mut ggml_backend_dev_props) {
    // SAFETY: only `register` uses this table, and ggml passes zeroed properties.
    unsafe {
        let all = &mut *all;
        (all.name, all.description, all.type_) = (name(device), description(device), kind(device));
        memory(device, &mut all.memory_free, &mut all.memory_total);
    }
}

unsafe extern "C" fn buffer_type(device: ggml_backend_dev_t) -> ggml_backend_buffer_type_t {
    // SAFETY: only `register` uses this table. ggml never writes to a buffer type.
    ptr::from_ref(&unsafe { Remote::own(device) }.buffer_type).cast_mut()
}

unsafe extern "C" fn supports_buffer_type(
    device: ggml_backend_dev_t,
    kind: ggml_backend_buffer_type_t,
) -> bool {
    // SAFETY: only `register` uses this table.
    kind == unsafe { buffer_type(device) }
}

/// The protocol has no such question, so the local CPU answers for the worker.
unsafe extern "C" fn supports_op(_: ggml_backend_dev_t, op: *const ggml_tensor) -> bool {
    // SAFETY: ggml passes a live tensor, and the CPU's device lives as long as the process.
    unsafe {
        let cpu = ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0);
        graph::can_carry(&*op) && ggml_backend_dev_supports_op(cpu, op)
    }
}

const BACKEND: ggml_backend_i = ggml_backend_i {
    get_name: Some(backend_name),
    free: Some(stop),
    set_tensor_async: None,
    get_tensor_async: None,
    set_tensor_2d_async: None,
    get_tensor_2d_async: None,
    cpy_tensor_async: None,
    synchronize: Some(synchronize),
    graph_plan_create: None,
    graph_plan_free: None,
    graph_plan_update: None,
    graph_plan_compute: None,
    graph_compute: Some(compute),
    event_record: None,
    event_wait: None,
    graph_optimize: None,
};

extern "C" fn start(device: ggml_backend_dev_t, _: *const c_char) -> ggml_backend_t {
    static GUID: ggml_guid = *b"ggshape's client";
    let (guid, context) = ((&raw const GUID).cast_mut(), ptr::null_mut());
    Box::into_raw(Box::new(ggml_backend { guid, iface: BACKEND, device, context }))
}

unsafe extern "C" fn stop(backend: ggml_backend_t) {
    // SAFETY: `start` boxed it, and ggml frees a backend once.
    drop(unsafe { Box::from_raw(backend) });
}

unsafe extern "C" fn backend_name(backend: ggml_backend_t) -> *const c_char {
    // SAFETY: only a remote device's backend has this table.
    unsafe { name((*backend).device) }
}

unsafe extern "C" fn synchronize(backend: ggml_backend_t) {
    // SAFETY: only a remote device's backend has this table. A failure stays with the connection.
    let _ = unsafe { Remote::own((*backend).device) }.connection().settle();
}

unsafe extern "C" fn compute(backend: ggml_backend_t, graph: *mut ggml_cgraph) -> ggml_status {
    // SAFETY: only a remote device's backend has this table, and the graph is the caller's alone.
    let (remote, graph) = unsafe { (Remote::own((*backend).device), &mut *graph) };
    if graph.n_nodes == 0 {
        return GGML_STATUS_SUCCESS;
    }
    if graph.uid == 0 {
        // SAFETY: this takes no arguments. A graph is never edited once it has run, so one id serves.
        graph.uid = unsafe { ggml_graph_next_uid() };
    }
    let connection = remote.connection();
    let outcome = connection.compute(remote.index, graph.uid, || {
        // SAFETY: a graph that is computed is alive and bound.
        unsafe { graph::encode(graph, &connection) }
    });
    outcome.map_err(report).map_or(GGML_STATUS_FAILED, |()| GGML_STATUS_SUCCESS)
}
