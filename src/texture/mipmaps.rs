//! Halving maps again and again.

use super::by_channels;
use crate::Result;
use crate::array::Data;
use crate::formula::{Float, Int, Recorder, formula};
use crate::math::Real;
use crate::structures::Pyramid;

formula! { static HALVE_1 = differentiable("halve_maps_1", halving::<1>); }
formula! { static HALVE_2 = differentiable("halve_maps_2", halving::<2>); }
formula! { static HALVE_3 = differentiable("halve_maps_3", halving::<3>); }
formula! { static HALVE_4 = differentiable("halve_maps_4", halving::<4>); }

/// Each new texel is the mean of the area it covers, which along an odd side is parts of three.
fn halving<const C: usize>(f: &mut Recorder) {
    let ([map], maps, texels) =
        (f.input::<Int, 1>("owners"), f.table::<Int, 4>("maps"), f.table::<Float, C>("texels"));
    let [old, new] = ["old_maps", "new_maps"].map(|name| {
        let first = f.uniform::<Int>(name);
        let [start, width, height, _] = maps.row(first + map);
        [start - maps.row(first)[0], width, height]
    });
    let (row, column) = (f.element() - new[0]).div_rem(new[1]);
    let mut mean = [Float::from(0.0); C];
    for (row, row_weight) in taps(row, old[2], new[2]) {
        for (column, column_weight) in taps(column, old[1], new[1]) {
            let texel = texels.row(old[0] + row * old[1] + column);
            mean = std::array::from_fn(|at| mean[at] + texel[at] * (row_weight * column_weight));
        }
    }
    f.output("halved", mean);
}

fn taps(index: Int, old: Int, new: Int) -> [(Int, Float); 3] {
    let (is_odd, is_single) = ((new * 2).less(old), old.equals(1));
    let (at, count) = (index.to_float(), new.to_float());
    let odd = [count - at, count, at + 1.0].map(|part| part / old.to_float());
    [0, 1, 2].map(|tap| {
        let (own, even) = (index * 2 + tap, if tap < 2 { 0.5 } else { 0.0 });
        let weight = odd[tap as usize].keep_if(is_odd & !is_single, even);
        (own.less(old).select(own, old - 1), weight)
    })
}

/// `texels [rows, C]` followed by those of every smaller level.
pub(super) fn with_mipmaps<A: Data>(texels: &A, pyramid: &Pyramid) -> Result<A> {
    let device = &texels.location()?;
    by_channels(texels, [&HALVE_1, &HALVE_2, &HALVE_3, &HALVE_4], |formula, texels| {
        let mut levels = vec![texels.share()];
        for (index, layout) in pyramid.levels.iter().enumerate() {
            let halved = formula
                .call(device, layout.total())
                .constant("owners", &layout.owners()?.on(device)?)
                .constant("maps", &pyramid.maps.on(device)?)
                .int("old_maps", index * layout.len())
                .int("new_maps", (index + 1) * layout.len())
                .data("texels", &levels[index])
                .run(&[layout.total(), texels.shape()[1]])?;
            levels.push(halved);
        }
        A::concat(&Vec::from_iter(&levels), 0)
    })
}
