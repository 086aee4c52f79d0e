//! Turns a ggml graph into a request.

use super::{
    buffer::Allocation,
    connection::{Connection, EncodedGraph, Failure, Outcome},
    wire::Header,
};
use ggshape_sys::*;
use std::{
    collections::{HashMap, HashSet},
    ptr, slice,
    time::Duration,
};

/// Less than one core does. A worker is silent while it computes, so a graph is given the time that
/// it would take at this rate.
const OPERATIONS_A_SECOND: f64 = 5e9;

/// What a value of an op that is no product costs, with its trip through memory.
const OPERATIONS_A_VALUE: f64 = 50.0;

/// # Safety
/// The tensor's sources are alive.
pub unsafe fn sources(tensor: &ggml_tensor) -> [Option<&ggml_tensor>; GGML_MAX_SRC as usize] {
    // SAFETY: the caller's promise.
    tensor.src.map(|source| unsafe { source.as_ref() })
}

/// Whether a request can describe this op.
///
/// # Safety
/// The tensor's sources, and what they view, are alive.
pub unsafe fn can_carry(node: &ggml_tensor) -> bool {
    // SAFETY: the caller's promise.
    let fits = |tensor: &ggml_tensor| unsafe {
        [tensor].into_iter().chain(tensor.view_src.as_ref()).all(|t| Header::layout(t).is_some())
    };
    // SAFETY: the caller's promise.
    let mut tensors = unsafe { sources(node) }.into_iter().flatten().chain([node]);
    tensors.all(fits) && Header::layout(node).and_then(|header| header.with_op(node)).is_some()
}

/// The graph's nodes, and what they read as leaves: whatever made those is no part of this graph.
///
/// # Safety
/// The graph's tensors and their buffers are alive.
pub unsafe fn encode(graph: &ggml_cgraph, connection: &Connection) -> Outcome<EncodedGraph> {
    let id = |tensor: *const ggml_tensor| tensor.addr() as u64;
    let refuse =
        |what| Failure(format!("cannot send {what} to the worker at {}", connection.address));
    let leaf = |tensor: &ggml_tensor| {
        // SAFETY: the caller's promise.
        let allocation = unsafe { Allocation::of(tensor.buffer) };
        let allocation = allocation.ok_or_else(|| refuse("an op on local memory"))?;
        if !ptr::eq(&*allocation.connection, connection) {
            allocation.connection.status().map_err(Failure::with_advice)?;
            return Err(refuse("an op on another worker's memory"));
        }
        let layout = Header::layout(tensor).ok_or_else(|| refuse("a tensor of 4 GiB"))?;
        Ok(Header {
            id: id(tensor),
            flags: tensor.flags,
            viewed: id(tensor.view_src),
            view_offset: tensor.view_offs as u64,
            ..layout.at(allocation.address(tensor))
        })
    };

    // SAFETY: the caller's promise, and a graph has that many nodes.
    let (nodes, uses) =
        unsafe { (slice::from_raw_parts(graph.nodes, graph.n_nodes as usize), use_counts(graph)) };
    let ids: Vec<u64> = nodes.iter().map(|&node| id(node)).collect();
    let mut seen: HashSet<u64> = ids.iter().copied().collect();
    let (mut headers, mut read, mut operations) = (Vec::new(), Vec::new(), 0.0);
    for &node in nodes {
        // SAFETY: the caller's promise.
        let (node, inputs) = unsafe { (&*node, sources(&*node)) };
        headers.push(Header {
            sources: node.src.map(|source| id(source)),
            uses: uses.get(&id(node)).copied().unwrap_or(0),
            ..leaf(node)?.with_op(node).ok_or_else(|| refuse("a custom op"))?
        });
        operations += cost(node, inputs[0], inputs[1]);
        read.extend(node.src.into_iter().chain([node.view_src]));
        while let Some(tensor) = read.pop() {
            // SAFETY: the caller's promise.
            if let Some(tensor) = unsafe { tensor.as_ref() }.filter(|&t| seen.insert(id(t))) {
                headers.push(leaf(tensor)?);
                read.push(tensor.view_src);
            }
        }
    }

    let [node_count, header_count] = [ids.len(), headers.len()].map(|n| (n as u32).to_ne_bytes());
    let (ids, headers) = (bytemuck::cast_slice(&ids), bytemuck::cast_slice(&headers));
    let time = Duration::try_from_secs_f64(operations / OPERATIONS_A_SECOND);
    Ok(EncodedGraph {
        bytes: [&node_count, ids, &header_count, headers].concat(),
        time: time.unwrap_or(Duration::MAX),
    })
}

/// How many ops read each tensor, by its id. The worker needs these to fuse ops.
///
/// # Safety
/// The graph is alive.
unsafe fn use_counts(graph: &ggml_cgraph) -> HashMap<u64, i32> {
    const BITS: usize = ggml_bitset_t::BITS as usize;
    let set = graph.visited_hash_set;
    // SAFETY: each slot has a bit, and a key and a count where that bit is set.
    let entry = |slot: usize| unsafe {
        let is_used = (*set.used.add(slot / BITS) >> (slot % BITS)) & 1 == 1;
        is_used.then(|| ((*set.keys.add(slot)).addr() as u64, *graph.use_counts.add(slot)))
    };
    (0..set.size).filter_map(entry).collect()
}

fn cost(node: &ggml_tensor, first: Option<&ggml_tensor>, second: Option<&ggml_tensor>) -> f64 {
    let values = |tensor: &ggml_tensor| tensor.ne.iter().map(|&size| size as f64).product::<f64>();
    match (node.op, first, second) {
        (GGML_OP_NONE | GGML_OP_RESHAPE | GGML_OP_VIEW | GGML_OP_PERMUTE, ..) => 0.0,
        (GGML_OP_MUL_MAT, Some(matrix), _) => 2.0 * values(node) * matrix.ne[0] as f64,
        (GGML_OP_FLASH_ATTN_EXT, _, Some(keys)) => 4.0 * values(node) * keys.ne[1] as f64,
        // Its result is the whole of the tensor that it writes some rows of.
        (GGML_OP_SET_ROWS, Some(rows), _) => OPERATIONS_A_VALUE * values(rows),
        (GGML_OP_GET_ROWS, ..) => OPERATIONS_A_VALUE * values(node),
        _ => OPERATIONS_A_VALUE * values(node).max(first.map_or(0.0, values)),
    }
}
