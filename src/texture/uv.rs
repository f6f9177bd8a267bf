//! Reading UV textures at points on faces.

use std::array;

use super::by_channels;
use super::mipmaps::with_mipmaps;
use super::taps::Sampler;
use crate::array::{Array, Data, Mirrored, argument_group, differentiable};
use crate::formula::{Bool, Float, Int, Outputs, Table};
use crate::math::{Real, Vector2};
use crate::{PaddingMode, Result, SamplingMode, TexturesUv};

/// The ways of padding that take more than a clamp. Only those that some map uses are computed.
const PADDINGS: [PaddingMode; 3] = [PaddingMode::Zeros, PaddingMode::Reflection, PaddingMode::Repeat];

/// Which level of the mipmaps each fragment reads.
#[apply(argument_group!)]
struct MipChoice {
    #[optional]
    mip_levels: Float,
    #[uniform]
    maps_per_level: Int,
    #[uniform]
    last_level: Float,
    #[uniform]
    is_mipmapped: Bool,
    /// Whether to read the smaller of the two levels around each fragment's.
    #[uniform]
    is_upper: Bool,
}

impl MipChoice {
    /// One of the two levels around this fragment's, and its weight in the trilinear blend.
    fn get(self) -> (Int, Float) {
        let level = self.mip_levels.min(self.last_level);
        let lower = level.floor();
        let upper = (lower + 1.0).min(self.last_level);
        let fraction = level - lower;
        (self.is_upper.select(upper, lower).to_int(), self.is_upper.select(fraction, -fraction + 1.0))
    }
}

/// Interpolates each fragment's UV coordinates, and reads its face's map there, at one mipmap level.
///
/// A row of `faces` is three indices into `verts_uvs` and the index of a map. A row of `maps` is a map's first texel,
/// its width, its height and its [`PaddingMode`].
#[apply(differentiable!)]
fn sample_maps<const C: usize>(
    out: &mut Outputs,
    #[guard] pix_to_face: Int,
    bary_coords: [Float; 3],
    #[mirrored] faces: Table<Int, 4>,
    verts_uvs: Table<Float, 2>,
    #[mirrored] maps: Table<Int, 4>,
    mip: MipChoice,
    texels: Table<Float, C>,
    #[uniform] uses_padding: [Bool; 3],
    #[uniform] nearest: Bool,
    #[uniform] align_corners: Bool,
) {
    let [a, b, c, map] = faces.row(pix_to_face);
    let [a, b, c] = [a, b, c].map(|corner| Vector2::from(verts_uvs.row(corner)));
    let uv = a * bary_coords[0] + b * bary_coords[1] + c * bary_coords[2];

    let mipmapped = mip.is_mipmapped;
    let (level, level_weight) = mip.get();
    let [_, full_width, full_height, _] = maps.row(map);
    let [start, width, height, padding] = maps.row(mipmapped.select(map + level * mip.maps_per_level, map));
    let [zeros, reflect, repeat] =
        array::from_fn(|at| uses_padding[at] & padding.equals(PADDINGS[at] as i32));
    let sampler = Sampler { zeros, reflect, repeat, mipmapped, nearest, align_corners };

    let mut color = [Float::from(0.0); C];
    for (row, row_weight) in sampler.taps(uv.y, height, full_height) {
        let row_weight = mipmapped.select(row_weight * level_weight, row_weight);
        // Maps are stored from the top, and v counts from the bottom.
        let first = start + (height - 1 - row) * width;
        for (column, column_weight) in sampler.taps(uv.x, width, full_width) {
            let texel = texels.row(first + column);
            color = array::from_fn(|channel| color[channel] + texel[channel] * (row_weight * column_weight));
        }
    }
    out.store("colors", color);
}

/// Samples the maps at a point on each of `faces`. The indices are not checked. With `mip_levels`, the filter is
/// trilinear.
pub(super) fn sample_uv<A: Data>(
    faces: &Array,
    bary_coords: &A,
    textures: &TexturesUv<A>,
    mip_levels: Option<&A>,
) -> Result<A> {
    let device = faces.device();
    let maps_per_level = textures.maps.shape()[0];
    let sample = |texels: &A, maps: &Mirrored, is_upper: bool| {
        by_channels(texels, |texels, channels| {
            let mip = MipChoiceArgs {
                mip_levels,
                maps_per_level,
                last_level: (maps.shape()[0] / maps_per_level.max(1)) as f32 - 1.0,
                is_mipmapped: mip_levels.is_some(),
                is_upper,
            };
            let args = SampleMapsArgs {
                pix_to_face: faces,
                bary_coords,
                faces: &textures.faces,
                verts_uvs: textures.verts_uvs(),
                maps,
                mip,
                texels,
                uses_padding: PADDINGS.map(|padding| textures.uses(padding)),
                nearest: textures.sampling == SamplingMode::Nearest,
                align_corners: textures.align_corners,
            };
            args.call(channels, device, faces.len()).run(&[faces.shape(), &[channels]].concat())
        })
    };
    if mip_levels.is_none() {
        return sample(textures.texels(), &textures.maps, false);
    }

    let pyramid = textures.pyramid()?;
    let texels = with_mipmaps(textures.texels(), pyramid)?;
    let finer = sample(&texels, &pyramid.maps, false)?;
    let coarser = sample(&texels, &pyramid.maps, true)?;
    finer.add(&coarser)
}
