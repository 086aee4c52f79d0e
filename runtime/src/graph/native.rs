//! The ops that only passes make. Their images have the channels last.

use super::{Pool, Window};
use crate::Shape;

/// An op that stands for plainer ones. Each variant's text lists its operands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Native {
    /// `silu(gate) * up`.
    SwiGlu,
    /// The result of one of the graph's recipes.
    Folded { recipe: usize, shape: Shape },
    /// `x[matrices, rows, columns]` as `[matrices, panels, columns, height]`.
    Panels { height: usize },
    /// Panels of 3 x 3 filters, as [`Method::Winograd`] takes them.
    WinogradFilters,
    /// `x[n, h, w, in]` convolved with filters in the method's form.
    Conv(Convolution),
    /// One value for each window of `x[n, h, w, c]`.
    Pool(Pool, [Window; 2]),
    /// For `x[n, .., c]`, the means and then the inverse deviations of its groups: `[2 * n, .., c]`.
    GroupMoments { groups: usize, eps: f32 },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Convolution {
    pub windows: [Window; 2],
    /// How many times each row and each column of the input counts.
    pub repeats: [usize; 2],
    pub filters: usize,
    pub method: Method,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Method {
    /// Each group's filters are a matrix in panels, with `[kh, kw, in / groups]` as its columns.
    Patches,
    /// It takes the filters from [`Native::WinogradFilters`], and then the plain ones.
    Winograd,
    /// The filters are `[1, kh, kw, in]`.
    Depthwise,
}

impl Native {
    pub fn name(&self) -> &'static str {
        match self {
            Self::SwiGlu => "element-wise op",
            Self::Folded { .. } => "constant",
            Self::Panels { .. } | Self::WinogradFilters => "pack filters",
            Self::Conv(Convolution { method: Method::Patches, .. }) => "conv",
            Self::Conv(Convolution { method: Method::Winograd, .. }) => "winograd conv",
            Self::Conv(Convolution { method: Method::Depthwise, .. }) => "depthwise conv",
            Self::Pool(..) => "pool",
            Self::GroupMoments { .. } => "group moments",
        }
    }
}
