//! The calls in which a backend may throw, by way of `guard.cpp`. An exception is logged, gives a
//! null pointer or a failed status where the call has a result, and is kept for [`exception_of`].

#![allow(missing_docs)]

use crate::bindings::*;
use std::ffi::{c_char, c_void};

unsafe extern "C" {
    /// The message of the exception that left a device in an unknown state, or null. It is never freed.
    #[link_name = "ggshape_exception_of"]
    pub fn exception_of(device: ggml_backend_dev_t) -> *const c_char;
    #[link_name = "ggshape_start_backend"]
    pub(crate) fn start_backend(entry: unsafe extern "C" fn() -> ggml_backend_reg_t);
    /// `free` is a library's own `ggml_backend_buffer_free`. Without one, it is this crate's.
    #[link_name = "ggshape_free_buffer_with"]
    pub fn free_buffer_with(
        free: Option<unsafe extern "C" fn(ggml_backend_buffer_t)>,
        buffer: ggml_backend_buffer_t,
    );

    #[link_name = "ggshape_try_load"]
    pub fn ggml_backend_load(path: *const c_char) -> ggml_backend_reg_t;
    #[link_name = "ggshape_try_rpc_start_server"]
    pub fn ggml_backend_rpc_start_server(
        endpoint: *const c_char,
        cache: *const c_char,
        threads: usize,
        count: usize,
        devices: *mut ggml_backend_dev_t,
    );
    #[link_name = "ggshape_try_dev_memory"]
    pub fn ggml_backend_dev_memory(device: ggml_backend_dev_t, free: *mut usize, total: *mut usize);
    #[link_name = "ggshape_try_dev_buffer_type"]
    pub fn ggml_backend_dev_buffer_type(device: ggml_backend_dev_t) -> ggml_backend_buffer_type_t;
    #[link_name = "ggshape_try_dev_host_buffer_type"]
    pub fn ggml_backend_dev_host_buffer_type(
        device: ggml_backend_dev_t,
    ) -> ggml_backend_buffer_type_t;
    #[link_name = "ggshape_try_dev_init"]
    pub fn ggml_backend_dev_init(
        device: ggml_backend_dev_t,
        params: *const c_char,
    ) -> ggml_backend_t;
    #[link_name = "ggshape_try_free"]
    pub fn ggml_backend_free(backend: ggml_backend_t);
    #[link_name = "ggshape_try_graph_compute"]
    pub fn ggml_backend_graph_compute(
        backend: ggml_backend_t,
        graph: *mut ggml_cgraph,
    ) -> ggml_status;
    #[link_name = "ggshape_try_buft_alloc_buffer"]
    pub fn ggml_backend_buft_alloc_buffer(
        kind: ggml_backend_buffer_type_t,
        size: usize,
    ) -> ggml_backend_buffer_t;
    #[link_name = "ggshape_try_buffer_clear"]
    pub fn ggml_backend_buffer_clear(buffer: ggml_backend_buffer_t, value: u8);
    #[link_name = "ggshape_try_tensor_alloc"]
    pub fn ggml_backend_tensor_alloc(
        buffer: ggml_backend_buffer_t,
        tensor: *mut ggml_tensor,
        address: *mut c_void,
    ) -> ggml_status;
    #[link_name = "ggshape_try_view_init"]
    pub fn ggml_backend_view_init(tensor: *mut ggml_tensor) -> ggml_status;
    #[link_name = "ggshape_try_tensor_set"]
    pub fn ggml_backend_tensor_set(
        tensor: *mut ggml_tensor,
        data: *const c_void,
        offset: usize,
        size: usize,
    );
    #[link_name = "ggshape_try_tensor_get"]
    pub fn ggml_backend_tensor_get(
        tensor: *const ggml_tensor,
        data: *mut c_void,
        offset: usize,
        size: usize,
    );
    #[link_name = "ggshape_try_tensor_memset"]
    pub fn ggml_backend_tensor_memset(
        tensor: *mut ggml_tensor,
        value: u8,
        offset: usize,
        size: usize,
    );
    #[link_name = "ggshape_try_tensor_copy"]
    pub fn ggml_backend_tensor_copy(source: *const ggml_tensor, destination: *mut ggml_tensor);
}
