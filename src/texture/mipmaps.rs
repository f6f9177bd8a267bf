//! Building the mipmaps of UV maps with a box filter.

use super::by_channels;
use crate::Result;
use crate::array::{Data, differentiable};
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::structures::Pyramid;

/// Computes one mipmap level from the one before. Each new texel is the mean of the area that it covers.
///
/// `owners` gives each new texel's map. `old_maps` and `new_maps` are the first rows of the two levels in `maps`. Unless
/// some old map `has_odd_sides`, a new texel covers only two by two old ones.
#[apply(differentiable!)]
fn halve_maps<const C: usize>(
    out: &mut Outputs,
    #[mirrored] owners: Int,
    #[mirrored] maps: Table<Int, 4>,
    texels: Table<Float, C>,
    #[uniform] old_maps: Int,
    #[uniform] new_maps: Int,
    #[uniform] has_odd_sides: Bool,
) {
    let in_level = |first_map: Int| {
        let [start, width, height, _] = maps.row(first_map + owners);
        [start - maps.row(first_map)[0], width, height]
    };
    let [old_start, old_width, old_height] = in_level(old_maps);
    let [new_start, new_width, new_height] = in_level(new_maps);
    let (row, column) = (element_index() - new_start).div_rem(new_width);

    let mut mean = [Float::from(0.0); C];
    let rows = box_filter_taps(row, old_height, new_height);
    let columns = box_filter_taps(column, old_width, new_width);
    for (down, (row, row_weight)) in rows.into_iter().enumerate() {
        for (across, (column, column_weight)) in columns.into_iter().enumerate() {
            let texel = texels.row(old_start + row * old_width + column);
            let counts = has_odd_sides | (down < 2 && across < 2);
            let weight = row_weight * column_weight;
            mean = std::array::from_fn(|at| counts.select(mean[at] + texel[at] * weight, mean[at]));
        }
    }
    out.store("halved", mean);
}

/// The old texels that new texel `index` covers, and their weights, along an axis that shrinks from `old_len` to
/// `new_len`. It covers two texels if the old length is even, and parts of three if that is odd.
fn box_filter_taps(index: Int, old_len: Int, new_len: Int) -> [(Int, Float); 3] {
    let is_odd = (new_len * 2).less(old_len);
    let is_single = old_len.equals(1);
    let position = index.to_float();
    let count = new_len.to_float();
    let odd_weights = [count - position, count, position + 1.0].map(|part| part / old_len.to_float());

    [0, 1, 2].map(|tap| {
        let texel = index * 2 + tap;
        let even_weight = if tap < 2 { 0.5 } else { 0.0 };
        let weight = odd_weights[tap as usize].keep_if(is_odd & !is_single, even_weight);
        (texel.less(old_len).select(texel, old_len - 1), weight)
    })
}

/// Returns `texels [rows, C]` followed by the texels of every smaller level.
pub(super) fn with_mipmaps<A: Data>(texels: &A, pyramid: &Pyramid) -> Result<A> {
    let device = &texels.location()?;
    by_channels(texels, |texels, channels| {
        let mut levels = vec![texels.share()];
        for (index, layout) in pyramid.levels.iter().enumerate() {
            let args = HalveMapsArgs {
                owners: layout.owners()?,
                maps: &pyramid.maps,
                texels: &levels[index],
                old_maps: index * layout.len(),
                new_maps: (index + 1) * layout.len(),
                has_odd_sides: pyramid.has_odd_sides(index),
            };
            let halved = args.call(channels, device, layout.total()).run(&[layout.total(), channels])?;
            levels.push(halved);
        }
        A::concat(&Vec::from_iter(&levels), 0)
    })
}
