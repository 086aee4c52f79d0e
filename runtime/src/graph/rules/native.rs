//! The rules of the ops that passes make.

use super::{Checked, windows};
use crate::{
    Shape,
    graph::{Convolution, Method, Native},
};

pub fn result_shape(op: Native, operands: &[Shape]) -> Checked<Shape> {
    let (first, second) = (operands.first().map(|x| &**x), operands.get(1).map(|x| &**x));
    Ok(match (op, first, second) {
        (Native::SwiGlu, Some(gate), Some(up)) if gate == up => operands[0],
        (Native::Folded { shape, .. }, None, None) => shape,
        (Native::Panels { height }, Some(&[matrices, rows, columns]), None) => {
            [matrices, rows.div_ceil(height), columns, height].into()
        }
        (Native::WinogradFilters, Some(&[1, panels, columns, height]), None)
            if columns % 9 == 0 =>
        {
            [1, panels, 4 * columns, height].into()
        }
        (Native::Conv(conv), Some(&[n, h, w, c]), Some(&[groups, panels, columns, height])) => {
            let Convolution { windows, repeats, filters, method } = conv;
            let [down, across] = windows.map(|window| window.size);
            let has_rows = panels == (filters / groups).div_ceil(height);
            let fits = match method {
                Method::Patches => has_rows && groups * columns == down * across * c,
                Method::Winograd => {
                    has_rows && [groups, columns, down, across] == [1, 36 * c, 3, 3]
                }
                Method::Depthwise => {
                    [groups, panels, columns, height, filters] == [1, down, across, c, c]
                }
            };
            require!(fits, "the filters must be in the form that {method:?} takes");
            let slid = windows::slide(windows, [n, c, h * repeats[0], w * repeats[1]].into())?;
            [n, slid[2], slid[3], filters].into()
        }
        (Native::Pool(_, windows), Some(&[n, h, w, c]), None) => {
            let slid = windows::pool(windows, [n, c, h, w].into())?;
            [n, slid[2], slid[3], c].into()
        }
        (Native::GroupMoments { groups, .. }, Some(&[n, ref sides @ .., c]), None)
            if c % groups == 0 =>
        {
            [2 * n].into_iter().chain(sides.iter().map(|_| 1)).chain([c]).collect()
        }
        _ => return Err("it does not take these operands".into()),
    })
}
