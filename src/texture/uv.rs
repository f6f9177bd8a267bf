//! Reading UV textures at points on faces.

use std::array;

use super::by_channels;
use super::mipmaps::with_mipmaps;
use super::taps::Sampler;
use crate::array::{Array, Data, Mirrored};
use crate::formula::{Float, Int, Recorder, formula};
use crate::math::{Real, Vector2};
use crate::{PaddingMode, Result, SamplingMode, TexturesUv};

formula! { static SAMPLE_UV_1 = differentiable("sample_uv_1", sampling::<1>); }
formula! { static SAMPLE_UV_2 = differentiable("sample_uv_2", sampling::<2>); }
formula! { static SAMPLE_UV_3 = differentiable("sample_uv_3", sampling::<3>); }
formula! { static SAMPLE_UV_4 = differentiable("sample_uv_4", sampling::<4>); }

const PADDING_FLAGS: [(PaddingMode, &str); 3] = [
    (PaddingMode::Zeros, "uses_zeros"),
    (PaddingMode::Reflection, "uses_reflection"),
    (PaddingMode::Repeat, "uses_repeat"),
];

fn sampling<const C: usize>(f: &mut Recorder) {
    let (face, weights) = (f.guard("pix_to_face"), f.input::<Float, 3>("bary_coords"));
    let ([a, b, c, map], uvs) = (f.table::<Int, 4>("faces").row(face), f.table::<Float, 2>("verts_uvs"));
    let [a, b, c] = [a, b, c].map(|corner| Vector2::from(uvs.row(corner)));
    let uv = a * weights[0] + b * weights[1] + c * weights[2];

    let (maps, mipmapped, (level, share)) = (f.table::<Int, 4>("maps"), f.flag("mipmapped"), mip_level(f));
    let [_, full_width, full_height, _] = maps.row(map);
    let [start, width, height, mode] =
        maps.row(mipmapped.select(map + level * f.uniform::<Int>("maps_per_level"), map));
    let [zeros, reflect, repeat] =
        PADDING_FLAGS.map(|(padding, flag)| f.flag(flag) & mode.equals(padding as i32));
    let sampler = Sampler {
        zeros,
        reflect,
        repeat,
        mipmapped,
        nearest: f.flag("nearest"),
        align_corners: f.flag("align_corners"),
    };
    let texels = f.table::<Float, C>("texels");
    let mut color = [Float::from(0.0); C];
    for (row, row_weight) in sampler.taps(uv.y, height, full_height) {
        let row_weight = mipmapped.select(row_weight * share, row_weight);
        // Maps are stored from the top, and v counts from the bottom.
        let first = start + (height - 1 - row) * width;
        for (column, column_weight) in sampler.taps(uv.x, width, full_width) {
            let texel = texels.row(first + column);
            color = array::from_fn(|channel| color[channel] + texel[channel] * (row_weight * column_weight));
        }
    }
    f.output("colors", color);
}

/// One of the two levels around this fragment's, and its share.
fn mip_level(f: &mut Recorder) -> (Int, Float) {
    let ([level], last, is_upper) =
        (f.input::<Float, 1>("mip_levels"), f.uniform::<Float>("last_level"), f.flag("is_upper"));
    let level = level.min(last);
    let fraction = level - level.floor();
    (
        is_upper.select((level.floor() + 1.0).min(last), level.floor()).to_int(),
        is_upper.select(fraction, -fraction + 1.0),
    )
}

/// The textures at each of `faces`, whose indices the caller vouches for.
pub(super) fn sample_uv<A: Data>(
    faces: &Array,
    bary_coords: &A,
    textures: &TexturesUv<A>,
    mip_levels: Option<&A>,
) -> Result<A> {
    let (device, maps_per_level) = (faces.device(), textures.maps.shape()[0]);
    let sample = |texels: &A, maps: &Mirrored, is_upper: bool| {
        by_channels(texels, [&SAMPLE_UV_1, &SAMPLE_UV_2, &SAMPLE_UV_3, &SAMPLE_UV_4], |formula, texels| {
            PADDING_FLAGS
                .into_iter()
                .fold(formula.call(device, faces.len()), |call, (padding, flag)| {
                    call.flag(flag, textures.uses(padding))
                })
                .flag("nearest", textures.sampling == SamplingMode::Nearest)
                .flag("align_corners", textures.align_corners)
                .flag("mipmapped", mip_levels.is_some())
                .flag("is_upper", is_upper)
                .int("maps_per_level", maps_per_level)
                .float("last_level", (maps.shape()[0] / maps_per_level.max(1)) as f32 - 1.0)
                .optional("mip_levels", mip_levels)
                .constant("pix_to_face", faces)
                .constant("faces", &textures.faces.on(device)?)
                .constant("maps", &maps.on(device)?)
                .data("bary_coords", bary_coords)
                .data("verts_uvs", textures.verts_uvs())
                .data("texels", texels)
                .run(&[faces.shape(), &texels.shape()[1..]].concat())
        })
    };
    if mip_levels.is_none() {
        return sample(textures.texels(), &textures.maps, false);
    }
    let pyramid = textures.pyramid()?;
    let texels = with_mipmaps(textures.texels(), pyramid)?;
    sample(&texels, &pyramid.maps, false)?.add(&sample(&texels, &pyramid.maps, true)?)
}
