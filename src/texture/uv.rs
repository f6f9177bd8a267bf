//! Reading UV textures at points on faces.

use std::array;

use super::by_channels;
use super::mipmaps::with_mipmaps;
use super::srgb;
use super::taps::Sampler;
use crate::array::{Array, Data, Mirrored, argument_group, differentiable};
use crate::formula::{Bool, Float, Int, Outputs, Table};
use crate::math::{Real, Vector2};
use crate::structures::MapStyle;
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
/// its width, its height and its sampler code, which packs its [`MapStyle`].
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
    #[uniform] all_are_nearest: Bool,
    #[uniform] some_are_nearest: Bool,
    #[uniform] align_corners: Bool,
) {
    let [a, b, c, map] = faces.row(pix_to_face);
    let [a, b, c] = [a, b, c].map(|corner| Vector2::from(verts_uvs.row(corner)));
    let uv = a * bary_coords[0] + b * bary_coords[1] + c * bary_coords[2];

    let mipmapped = mip.is_mipmapped;
    let (level, level_weight) = mip.get();
    let [_, full_width, full_height, _] = maps.row(map);
    let [start, width, height, code] = maps.row(mipmapped.select(map + level * mip.maps_per_level, map));
    let [u_padding, v_padding, filter] = fields_of(code);
    // A map's own filter is for magnification, so it applies only to the first mipmap level.
    let nearest = all_are_nearest | (some_are_nearest & filter.equals(1) & (!mipmapped | level.equals(0)));
    let [along_u, along_v] = [u_padding, v_padding].map(|padding| {
        let [zeros, reflect, repeat] =
            array::from_fn(|at| uses_padding[at] & padding.equals(PADDINGS[at] as i32));
        Sampler { zeros, reflect, repeat, mipmapped, nearest, align_corners }
    });

    let mut color = [Float::from(0.0); C];
    for (row, row_weight) in along_v.taps(uv.y, height, full_height) {
        let row_weight = mipmapped.select(row_weight * level_weight, row_weight);
        // Maps are stored from the top, and v counts from the bottom.
        let first = start + (height - 1 - row) * width;
        for (column, column_weight) in along_u.taps(uv.x, width, full_width) {
            let texel = texels.row(first + column);
            color = array::from_fn(|channel| color[channel] + texel[channel] * (row_weight * column_weight));
        }
    }
    out.store("colors", color);
}

/// Unpacks a sampler code.
fn fields_of(code: Int) -> [Int; 3] {
    let above = |fields: i32| code >> (fields * MapStyle::FIELD_BITS);
    [0, 1, 2].map(|field| above(field) - above(field + 1) * (1 << MapStyle::FIELD_BITS))
}

/// The tint at a point of a face, whose row of `faces` is `face`.
fn tint_at(tints: Table<Float, 4>, face: [Int; 4], [u, v, w]: [Float; 3]) -> [Float; 4] {
    let [a, b, c] = [0, 1, 2].map(|corner| tints.row(face[corner]));
    array::from_fn(|channel| a[channel] * u + b[channel] * v + c[channel] * w)
}

/// Multiplies each fragment's sRGB colour by its tint, in linear light.
#[apply(differentiable!)]
fn tint_colors(
    out: &mut Outputs,
    #[guard] pix_to_face: Int,
    bary_coords: [Float; 3],
    #[mirrored] faces: Table<Int, 4>,
    tints: Table<Float, 4>,
    colors: [Float; 3],
) {
    let tint = tint_at(tints, faces.row(pix_to_face), bary_coords);
    out.store("tinted", [0, 1, 2].map(|at| srgb::from_linear(srgb::to_linear(colors[at]) * tint[at])));
}

/// The fraction of light that passes each fragment, given the opacity of its texel and the alpha mode of its map.
#[apply(differentiable!)]
fn apply_alpha_modes(
    out: &mut Outputs,
    #[guard] pix_to_face: Int,
    bary_coords: [Float; 3],
    #[mirrored] faces: Table<Int, 4>,
    #[mirrored] alpha_codes: Table<Float, 1>,
    #[optional] tints: Table<Float, 4>,
    opacities: Float,
    #[uniform] is_tinted: Bool,
) {
    let face = faces.row(pix_to_face);
    let opacity = (opacities * tint_at(tints, face, bary_coords)[3].keep_if(is_tinted, 1.0)).clamp(0.0, 1.0);
    let cutoff = alpha_codes.at(face[3]);
    // The weights of a bilinear sample are rounded, so texels that are exactly at the cutoff need some slack.
    let is_cut_away = opacity.less(cutoff * (1.0 - 1e-6));
    let blends = cutoff.less(0.0.into());
    out.store("transparency", [blends.select(-opacity + 1.0, Float::from(1.0).keep_if(is_cut_away, 0.0))]);
}

/// The colour at a point on each of `faces`. The indices are not checked. With `mip_levels`, the filter is trilinear.
pub(super) fn sample_uv<A: Data>(
    faces: &Array,
    bary_coords: &A,
    textures: &TexturesUv<A>,
    mip_levels: Option<&A>,
) -> Result<A> {
    let colors = sample_texels(faces, bary_coords, textures, textures.texels(), mip_levels)?;
    let Some(tints) = textures.tints().filter(|_| textures.texels().shape()[1] == 3) else {
        return Ok(colors);
    };
    let args =
        TintColorsArgs { pix_to_face: faces, bary_coords, faces: &textures.faces, tints, colors: &colors };
    args.call(faces.device(), faces.len()).run(&colors.shape())
}

/// The fraction of light that passes a point on each of `faces`, or `None` if the textures have no opacities.
///
/// Opacities are never read from mipmaps, where averaging would erode a mask as it recedes.
pub(super) fn sample_uv_transparency<A: Data>(
    faces: &Array,
    bary_coords: &A,
    textures: &TexturesUv<A>,
) -> Result<Option<A>> {
    let Some(opacities) = textures.opacities() else { return Ok(None) };
    let args = ApplyAlphaModesArgs {
        pix_to_face: faces,
        bary_coords,
        faces: &textures.faces,
        alpha_codes: &textures.maps.alpha_codes,
        tints: textures.tints(),
        opacities: &sample_texels(faces, bary_coords, textures, opacities, None)?,
        is_tinted: textures.tints().is_some(),
    };
    args.call(faces.device(), faces.len()).run(faces.shape()).map(Some)
}

/// Samples `texels`, which are laid out as the maps of `textures` are.
fn sample_texels<A: Data>(
    faces: &Array,
    bary_coords: &A,
    textures: &TexturesUv<A>,
    texels: &A,
    mip_levels: Option<&A>,
) -> Result<A> {
    let device = faces.device();
    let maps_per_level = textures.maps.len();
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
                uses_padding: PADDINGS.map(|padding| textures.maps.uses(padding)),
                all_are_nearest: textures.sampling == SamplingMode::Nearest,
                some_are_nearest: textures.has_nearest_maps(),
                align_corners: textures.align_corners,
            };
            args.call(channels, device, faces.len()).run(&[faces.shape(), &[channels]].concat())
        })
    };
    if mip_levels.is_none() {
        return sample(texels, &textures.maps.rows, false);
    }

    let pyramid = textures.maps.pyramid()?;
    let texels = with_mipmaps(texels, pyramid)?;
    let finer = sample(&texels, &pyramid.maps, false)?;
    let coarser = sample(&texels, &pyramid.maps, true)?;
    finer.add(&coarser)
}
