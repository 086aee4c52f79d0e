//! ggml's graph builders. They only make headers; they abort on operands that break an op's rule,
//! which `graph::rules` has excluded.

use super::{Context, Extent, Tensor};
use crate::{Pairing, Window};
use ggshape_sys::*;
use std::ptr;

/// Declares a method for each row: its tensors, its other parameters, and the call that it makes.
macro_rules! builders {
    ($(
        $(#[$doc:meta])*
        $name:ident($($tensor:ident),* $(; $($param:ident: $kind:ty),*)?) = $builder:ident($($arg:expr),*);
    )*) => {
        impl Context {$(
            $(#[$doc])*
            pub fn $name(&mut self, $($tensor: Tensor,)* $($($param: $kind),*)?) -> Tensor {
                self.add_tensor(&[$($tensor),*], |context, sources| {
                    let &[$($tensor),*] = sources else { unreachable!() };
                    // SAFETY: the sources are alive, and the context has room for one header.
                    unsafe { $builder(context, $($arg),*) }
                })
            }
        )*}
    };
}

builders! {
    leaf(; kind: ggml_type, ne: Extent) = ggml_new_tensor(kind, 4, ne.map(|n| n as i64).as_ptr());
    /// The floats `0..len`.
    count_to(; len: usize) = ggml_arange(0.0, len as f32, 1.0);

    add(a, b) = ggml_add(a, b);
    sub(a, b) = ggml_sub(a, b);
    mul(a, b) = ggml_mul(a, b);
    div(a, b) = ggml_div(a, b);
    unary(x; op: ggml_unary_op) = ggml_unary(x, op);
    affine(x; scale: f32, shift: f32) = ggml_scale_bias(x, scale, shift);
    square(x) = ggml_sqr(x);
    sqrt(x) = ggml_sqrt(x);
    log(x) = ggml_log(x);
    sin(x) = ggml_sin(x);
    cos(x) = ggml_cos(x);
    clamp(x; min: f32, max: f32) = ggml_clamp(x, min, max);
    leaky_relu(x; slope: f32) = ggml_leaky_relu(x, slope, false);
    swiglu(gate, up) = ggml_swiglu_split(gate, up);

    sum_rows(x) = ggml_sum_rows(x);
    argmax(x) = ggml_argmax(x);
    sort_descending(x) = ggml_argsort(x, GGML_SORT_ORDER_DESC);
    softmax(x; scale: f32) = ggml_soft_max_ext(x, ptr::null_mut(), scale, 0.0);
    /// Each head's sink takes a share of the weight, as one more score would.
    masked_softmax(x, mask, sinks; scale: f32) = softmax_with_sinks(x, mask, sinks, scale);
    norm(x; eps: f32) = ggml_norm(x, eps);
    rms_norm(x; eps: f32) = ggml_rms_norm(x, eps);

    reshape_view(x; ne: Extent) = ggml_reshape_4d(x, ne[0] as _, ne[1] as _, ne[2] as _, ne[3] as _);
    /// `strides` are those of axes 1 to 3. They and `offset` are in bytes.
    view(x; ne: Extent, strides: [usize; 3], offset: usize) =
        ggml_view_4d(x, ne[0] as _, ne[1] as _, ne[2] as _, ne[3] as _, strides[0], strides[1], strides[2], offset);
    /// A view in which axis `i` of `x` is axis `to[i]`.
    move_axes(x; to: [i32; 4]) = ggml_permute(x, to[0], to[1], to[2], to[3]);
    /// A packed copy.
    dense(x) = ggml_cont(x);
    cast(x; kind: ggml_type) = ggml_cast(x, kind);
    copy_into(x, destination) = ggml_cpy(x, destination);
    repeat(x; ne: Extent) = ggml_repeat_4d(x, ne[0] as _, ne[1] as _, ne[2] as _, ne[3] as _);
    concat(a, b; axis: i32) = ggml_concat(a, b, axis);
    /// Zeros above and below an image, then to its left and right.
    pad(x; by: [[usize; 2]; 2]) = ggml_pad_ext(x, by[1][0] as _, by[1][1] as _, by[0][0] as _, by[0][1] as _, 0, 0, 0, 0);
    get_rows(table, indices) = ggml_get_rows(table, indices);
    set_rows(table, rows, indices) = ggml_set_rows(table, rows, indices);

    /// `[k, m]` and `[k, n]` give `[m, n]`.
    mul_mat(a, b) = ggml_mul_mat(a, b);
    /// Windows are for the rows and then the columns. Their padding is taken to be even.
    unfold(kernel, x; w: [Window; 2]) = ggml_im2col(
        kernel, x, w[1].stride as _, w[0].stride as _, w[1].padding[0] as _, w[0].padding[0] as _,
        w[1].dilation as _, w[0].dilation as _, true, GGML_TYPE_F32
    );
    pool(x; op: ggml_op_pool, w: [Window; 2]) = ggml_pool_2d(
        x, op, w[1].size as _, w[0].size as _, w[1].stride as _, w[0].stride as _,
        w[1].padding[0] as _, w[0].padding[0] as _
    );
    rope(x, positions, factors; turned: usize, scale: f32, pairing: Pairing) = ggml_rope_ext(
        x, positions, factors, turned as _, rope_mode(pairing), 0, 1.0, 1.0, 0.0, scale, 0.0, 0.0
    );
    flash_attention(q, k, v; scale: f32) =
        ggml_flash_attn_ext(q, k, v, ptr::null_mut(), scale, 0.0, 0.0);
    masked_flash_attention(q, k, v, mask; scale: f32) =
        ggml_flash_attn_ext(q, k, v, mask, scale, 0.0, 0.0);
}

type Raw = *mut ggml_tensor;

/// # Safety
/// As for any of ggml's builders.
unsafe fn softmax_with_sinks(
    context: *mut ggml_context,
    x: Raw,
    mask: Raw,
    sinks: Raw,
    scale: f32,
) -> Raw {
    // SAFETY: the caller's promise.
    unsafe {
        let weights = ggml_soft_max_ext(context, x, mask, scale, 0.0);
        ggml_soft_max_add_sinks(weights, sinks);
        weights
    }
}

fn rope_mode(pairing: Pairing) -> i32 {
    match pairing {
        Pairing::Adjacent => GGML_ROPE_TYPE_NORMAL as i32,
        Pairing::Halves => GGML_ROPE_TYPE_NEOX as i32,
    }
}

impl Context {
    /// A dense tensor with other sizes. It adds no node if they are the same, as that would stand
    /// between ops that ggml can fuse.
    pub fn reshape(&mut self, x: Tensor, ne: Extent) -> Tensor {
        if self.extent(x) == ne { x } else { self.reshape_view(x, ne) }
    }

    /// A product that asks a GPU to sum in f32.
    pub fn mul_mat_f32(&mut self, a: Tensor, b: Tensor) -> Tensor {
        let product = self.mul_mat(a, b);
        // SAFETY: the header is alive.
        unsafe { ggml_prec_set_acc(self.raw(product), GGML_PREC_F32) };
        product
    }
}
