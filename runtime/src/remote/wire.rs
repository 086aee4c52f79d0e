//! What ggml's RPC protocol sends. Numbers travel in the machine's own byte order.

use bytemuck::{Pod, Zeroable};
use ggshape_sys::*;

/// Its last part changes with the numbers of the ops, so all three must match.
pub const VERSION: [u8; 3] =
    [RPC_PROTO_MAJOR_VERSION as u8, RPC_PROTO_MINOR_VERSION as u8, RPC_PROTO_PATCH_VERSION as u8];

/// A greeting that asks for no transport but TCP.
pub const PLAIN_TCP: [u8; 24] = [0; 24];

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Command {
    Allocate = 0,
    Alignment = 1,
    LargestBuffer = 2,
    BufferBase = 3,
    Free = 4,
    Clear = 5,
    Write = 6,
    Read = 8,
    Copy = 9,
    Compute = 10,
    Memory = 11,
    InitTensor = 12,
    Footprint = 13,
    Hello = 14,
    DeviceCount = 15,
    ComputeAgain = 16,
    Fill = 17,
}

/// A byte of a worker's memory.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    /// The worker's handle for the buffer.
    pub buffer: u64,
    pub data: u64,
}

impl Address {
    pub fn plus(self, bytes: usize) -> Self {
        Self { data: self.data.wrapping_add(bytes as u64), ..self }
    }
}

/// A tensor's description. Headers refer to each other by `id`, and 0 is none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Header {
    pub id: u64,
    pub kind: u32,
    pub buffer: u64,
    pub sizes: [u32; 4],
    pub strides: [u32; 4],
    pub op: u32,
    pub parameters: [i32; 16],
    pub flags: i32,
    pub sources: [u64; GGML_MAX_SRC as usize],
    pub viewed: u64,
    pub view_offset: u64,
    pub data: u64,
    pub name: [u8; GGML_MAX_NAME as usize],
    pub uses: i32,
}

const _: () = assert!(size_of::<Header>() == 296);

impl Header {
    /// A tensor's type and layout alone, if they fit in 32 bits.
    pub fn layout(tensor: &ggml_tensor) -> Option<Self> {
        let mut header = Self { id: 1, kind: tensor.type_ as _, ..Self::zeroed() };
        for axis in 0..4 {
            header.sizes[axis] = tensor.ne[axis].try_into().ok()?;
            header.strides[axis] = tensor.nb[axis].try_into().ok()?;
        }
        Some(header)
    }

    /// A run of plain bytes, through which a part of any tensor is read or written.
    pub fn bytes(start: Address, len: u32) -> Self {
        let (sizes, strides) = ([len, 1, 1, 1], [1, len, len, len]);
        Self { id: 1, kind: GGML_TYPE_I8 as _, sizes, strides, ..Self::zeroed() }.at(start)
    }

    pub fn at(self, Address { buffer, data }: Address) -> Self {
        Self { buffer, data, ..self }
    }

    /// Adds the tensor's op, unless it is a custom one, whose parameters point into this process.
    pub fn with_op(self, tensor: &ggml_tensor) -> Option<Self> {
        let custom =
            [GGML_OP_MAP_CUSTOM1, GGML_OP_MAP_CUSTOM2, GGML_OP_MAP_CUSTOM3, GGML_OP_CUSTOM];
        let header = Self { op: tensor.op as _, parameters: tensor.op_params, ..self };
        (!custom.contains(&tensor.op)).then_some(header)
    }
}
