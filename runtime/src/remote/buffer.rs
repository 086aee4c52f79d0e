//! A worker's memory, as a ggml buffer.
//!
//! Most of these calls cannot fail in ggml's eyes. A failure ends the connection, so it shows when
//! the buffer is next computed on or read.

use super::{
    connection::Connection,
    device::Remote,
    graph::sources,
    report,
    wire::{Address, Header},
};
use bytemuck::Zeroable;
use ggshape_sys::*;
use std::{
    ffi::{c_char, c_void},
    ptr, slice,
    sync::Arc,
};

/// A buffer's context. It talks only to the connection that made it, because its addresses mean
/// nothing to a later one.
pub struct Allocation {
    pub connection: Arc<Connection>,
    start: Address,
}

impl Allocation {
    /// Nothing, unless this is a worker's buffer.
    ///
    /// # Safety
    /// The buffer is null, or outlives the result.
    pub unsafe fn of<'a>(buffer: ggml_backend_buffer_t) -> Option<&'a Self> {
        // SAFETY: a remote device's buffers are made by `allocate`, or are empty and have no context.
        unsafe {
            let buffer = buffer.as_ref()?;
            Remote::of((*buffer.buft).device)?;
            buffer.context.cast::<Self>().as_ref()
        }
    }

    /// # Safety
    /// `allocate` made the buffer, and it outlives the result.
    unsafe fn own<'a>(buffer: ggml_backend_buffer_t) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*(*buffer).context.cast() }
    }

    pub fn address(&self, tensor: &ggml_tensor) -> Address {
        Address { data: tensor.data.addr() as u64, ..self.start }
    }
}

pub const TYPE: ggml_backend_buffer_type_i = ggml_backend_buffer_type_i {
    get_name: Some(name),
    alloc_buffer: Some(allocate),
    alloc_buffer_n: None,
    get_alignment: Some(alignment),
    get_max_size: Some(largest),
    get_alloc_size: Some(footprint),
    get_alloc_size_n: None,
    is_host: None,
};

const BUFFER: ggml_backend_buffer_i = ggml_backend_buffer_i {
    free_buffer: Some(free),
    get_base: Some(base),
    init_tensor: Some(init_tensor),
    memset_tensor: Some(fill),
    set_tensor: Some(write),
    get_tensor: Some(read),
    set_tensor_2d: None,
    get_tensor_2d: None,
    cpy_tensor: Some(copy),
    clear: Some(clear),
    reset: None,
};

unsafe extern "C" fn name(kind: ggml_backend_buffer_type_t) -> *const c_char {
    // SAFETY: only a remote device's buffer type has this table.
    unsafe { Remote::own((*kind).device) }.name.as_ptr()
}

unsafe extern "C" fn alignment(kind: ggml_backend_buffer_type_t) -> usize {
    // SAFETY: only a remote device's buffer type has this table.
    unsafe { Remote::own((*kind).device) }.traits.alignment
}

unsafe extern "C" fn largest(kind: ggml_backend_buffer_type_t) -> usize {
    // SAFETY: only a remote device's buffer type has this table.
    unsafe { Remote::own((*kind).device) }.traits.largest_buffer
}

unsafe extern "C" fn footprint(kind: ggml_backend_buffer_type_t, raw: *const ggml_tensor) -> usize {
    // SAFETY: only a remote device's buffer type has this table, and ggml passes a live tensor.
    let (remote, tensor, bytes) = unsafe { (Remote::own((*kind).device), &*raw, ggml_nbytes(raw)) };
    // SAFETY: these look at an enum. ggml aborts if any other tensor asks for more than its values.
    let may_be_padded =
        unsafe { ggml_is_quantized(tensor.type_) || ggml_op_alloc_size_may_expand(tensor.op) };
    let ask = || {
        let mut headers = vec![Header::layout(tensor)?.with_op(tensor)?];
        // SAFETY: a tensor's sources outlive it.
        for source in unsafe { sources(tensor) } {
            headers.push(source.map_or(Some(Header::zeroed()), Header::layout)?);
        }
        remote.connection().footprint(remote.index, &headers).ok()
    };
    let asked = (may_be_padded && !remote.traits.are_a_cpus()).then(ask).flatten();
    asked.unwrap_or(0).max(bytes)
}

unsafe extern "C" fn allocate(
    kind: ggml_backend_buffer_type_t,
    len: usize,
) -> ggml_backend_buffer_t {
    // SAFETY: only a remote device's buffer type has this table.
    let remote = unsafe { Remote::own((*kind).device) };
    let connection = remote.connection();
    let Ok(Some(start)) = connection.allocate(remote.index, len).map_err(report) else {
        return ptr::null_mut();
    };
    let context = Box::into_raw(Box::new(Allocation { connection, start }));
    // SAFETY: the context is what the table's functions expect, and `free` drops it.
    unsafe { ggml_backend_buffer_init(kind, BUFFER, context.cast(), len) }
}

unsafe extern "C" fn free(buffer: ggml_backend_buffer_t) {
    // SAFETY: `allocate` boxed the context, and ggml frees a buffer once.
    let allocation = unsafe { Box::from_raw((*buffer).context.cast::<Allocation>()) };
    let _ = allocation.connection.free(allocation.start);
}

unsafe extern "C" fn base(buffer: ggml_backend_buffer_t) -> *mut c_void {
    // SAFETY: only `allocate` uses this table.
    ptr::without_provenance_mut(unsafe { Allocation::own(buffer) }.start.data as usize)
}

unsafe extern "C" fn clear(buffer: ggml_backend_buffer_t, value: u8) {
    // SAFETY: only `allocate` uses this table.
    let (allocation, len) = unsafe { (Allocation::own(buffer), (*buffer).size) };
    let _ = allocation.connection.clear(allocation.start, len, value);
}

/// A GPU zeroes the padding after a quantised tensor. No other tensor needs setting up.
unsafe extern "C" fn init_tensor(
    buffer: ggml_backend_buffer_t,
    tensor: *mut ggml_tensor,
) -> ggml_status {
    // SAFETY: only `allocate` uses this table, and ggml passes a live tensor.
    let (allocation, tensor, is_quantised) =
        unsafe { (Allocation::own(buffer), &*tensor, ggml_is_quantized((*tensor).type_)) };
    if let Some(layout) =
        Header::layout(tensor).filter(|_| is_quantised && tensor.view_src.is_null())
    {
        let _ = allocation.connection.init_tensor(layout.at(allocation.address(tensor)));
    }
    GGML_STATUS_SUCCESS
}

unsafe extern "C" fn fill(
    buffer: ggml_backend_buffer_t,
    tensor: *mut ggml_tensor,
    value: u8,
    offset: usize,
    len: usize,
) {
    // SAFETY: only `allocate` uses this table, and ggml passes a live tensor.
    let (allocation, tensor) = unsafe { (Allocation::own(buffer), &*tensor) };
    let _ = allocation.connection.fill(allocation.address(tensor).plus(offset), len, value);
}

unsafe extern "C" fn write(
    buffer: ggml_backend_buffer_t,
    tensor: *mut ggml_tensor,
    data: *const c_void,
    offset: usize,
    len: usize,
) {
    // SAFETY: only `allocate` uses this table, and ggml passes a live tensor and `len` bytes.
    let (allocation, tensor, bytes) =
        unsafe { (Allocation::own(buffer), &*tensor, slice::from_raw_parts(data.cast(), len)) };
    let _ = allocation.connection.write(allocation.address(tensor).plus(offset), bytes);
}

/// A failed read gives zeros, which are safe to take for indices.
unsafe extern "C" fn read(
    buffer: ggml_backend_buffer_t,
    tensor: *const ggml_tensor,
    data: *mut c_void,
    offset: usize,
    len: usize,
) {
    // SAFETY: only `allocate` uses this table, and ggml passes a live tensor and room for `len` bytes.
    // That room can be fresh from `malloc`, so it is written before it is borrowed.
    let (allocation, tensor, bytes) = unsafe {
        data.write_bytes(0, len);
        (Allocation::own(buffer), &*tensor, slice::from_raw_parts_mut(data.cast(), len))
    };
    if let Err(failure) = allocation.connection.read(allocation.address(tensor).plus(offset), bytes)
    {
        bytes.fill(0);
        report(failure.with_advice());
    }
}

/// Where this declines, ggml reads the one tensor and writes the other.
unsafe extern "C" fn copy(
    buffer: ggml_backend_buffer_t,
    source: *const ggml_tensor,
    target: *mut ggml_tensor,
) -> bool {
    // SAFETY: only `allocate` uses this table, and ggml passes bound tensors of one layout.
    unsafe {
        let to = Allocation::own(buffer);
        let is_beside = |from: &&Allocation| Arc::ptr_eq(&from.connection, &to.connection);
        Allocation::of((*source).buffer).filter(is_beside).is_some_and(|from| {
            let (start, len) = (from.address(&*source), ggml_nbytes(source));
            to.connection.copy(start, to.address(&*target), len).unwrap_or(false)
        })
    }
}
