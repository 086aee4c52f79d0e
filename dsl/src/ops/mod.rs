//! The ops on a [`Tensor`](crate::Tensor).

mod arithmetic;
mod attention;
mod axes;
mod broadcast;
mod compare;
mod create;
mod custom;
mod image;
mod index;
mod join;
mod normalise;
mod reduce;
mod rope;
mod unary;

pub use attention::Attend;
pub use axes::fold;
pub use broadcast::{Broadcast, Operand};
pub use create::{Sinusoid, arange};
pub use custom::{Operands, View, custom};
pub(crate) use image::Filters;
pub use rope::{Rope, RopeScaling};
pub use unary::Activation;

/// A doc example in which a function of tensors turns these inputs into this output.
macro_rules! example {
    ($(dims!($($dims:tt)*);)? |$arguments:tt: $types:ty| $body:expr, $input:tt $(, $more:tt)* => $output:tt) => {
        concat!(
            "\n```\n# use ggshape::{array, eval, prelude::*};\n",
            $("dims!(", stringify!($($dims)*), ");\n",)?
            "let op = |", stringify!($arguments), ": ", stringify!($types), "| ", stringify!($body), ";\n",
            "let y = eval(op, ", super::example!(@inputs $input $($more)*), ")?;\n",
            "assert!(y.is_close(&array!", stringify!($output), ", 1e-3), \"{y}\");\n",
            "# Ok::<(), ggshape::Error>(())\n```"
        )
    };
    (@inputs $only:tt) => { concat!("&array!", stringify!($only)) };
    (@inputs $first:tt $($more:tt)*) => {
        concat!("(&array!", stringify!($first), $(", &array!", stringify!($more),)* ")")
    };
}
use example;
