//! Soft silhouettes on wgpu and CUDA: forward by tiles, and backward by faces. Both give the same bits
//! on every run.

use std::array;

use super::haze::{Haze, MOST_HAZE};
use super::{OUTLINE_LEN, Pixels, Softness};
use crate::Result;
use crate::array::{Array, Data};
use crate::device::{Arg, Buffer, Gpu, WINDOW_ALIGNMENT};
use crate::formula::{Entry, Float, Int, Params, kernel_module};
use crate::math::Real;
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::gpu::{
    Part, TILE, TileLists, declare_faces, declare_window, for_each_part, shader,
};
use crate::render::rasterize::{Scene, Shape};

/// A scene of few faces has large ones, so up to `MAX_SLICES` workgroups share each, to make this many.
const BUSY_GROUPS: usize = 8192;
const MAX_SLICES: usize = 256;

kernel_module! {
    static SILHOUETTE = ("soft_silhouette", |f| {
        let (rules, sharpness) = (declare_window(f), f.uniform::<Float>("sharpness"));
        f.uniform::<Float>("most_haze");
        for name in ["limit", "slices", "first_pull"] {
            f.uniform::<Int>(name);
        }
        declare_faces(f, &rules);
        let arguments = [("shape", FACE_LEN), ("pixel", 2)];
        let haze = |[face, pixel]: [Vec<Float>; 2]| {
            let (face, pixel) = (Face::from_values(|at| face[at], &rules), rules.pixel_center(pixel[0], pixel[1]));
            let haze = Haze::new(&face, pixel, sharpness, &rules);
            (haze.depth.keep_if(haze.is_kept, -1.0), -haze.clear.ln(), haze.pulls(&face, pixel, 1.0.into(), &rules))
        };
        // Each gives first the depth, or -1 if the face is not kept.
        f.function("face_depth", arguments, |arguments| [haze(arguments).0]);
        f.function("face_haze", arguments, |arguments| {
            let (depth, haze, _) = haze(arguments);
            [depth, haze]
        });
        f.function("face_pulls", arguments, |arguments| -> [Float; 1 + OUTLINE_LEN] {
            let (depth, _, pulls) = haze(arguments);
            let pulls = pulls.map(|pull| [pull.x, pull.y]);
            array::from_fn(|at| if at == 0 { depth } else { pulls.as_flattened()[at - 1] })
        });
    });
}

const SUM_HAZE: Entry = Entry {
    name: "sum_haze",
    group_size: TILE * TILE,
    wgsl: |_| vec![shader!("faces"), shader!("items"), shader!("tile"), shader!("haze")],
};
const SUM_PULLS: Entry = Entry {
    name: "sum_pulls",
    group_size: 32,
    wgsl: |_| vec![shader!("faces"), shader!("items"), shader!("pulls")],
};

fn params(part: &Part<'_>, softness: Softness) -> Params {
    let params = part.params(&SILHOUETTE).float("most_haze", MOST_HAZE);
    params.float("sharpness", softness.sharpness).int("limit", softness.limit)
}

pub(super) fn forward(
    gpu: &dyn Gpu,
    scene: Scene<'_>,
    softness: Softness,
    outputs: &[Buffer; 3],
) -> Result<()> {
    for_each_part(gpu, scene, |part| {
        let threads = part.tiles() * TILE * TILE;
        let Some(TileLists { lists, entries }) = part.bin(threads)? else { return Ok(false) };
        let outputs = outputs.each_ref().map(|output| Arg::write(output).window(part.words()));
        let args = [&[Arg::read(&lists), Arg::read(&entries)][..], &outputs].concat();
        part.launch(&SILHOUETTE, SUM_HAZE, threads, &args, &params(part, softness))?;
        Ok(true)
    })
}

/// `[items, 8]`: the gradient of each face's outline in each image, from that of each pixel's haze.
pub(super) fn backward(
    gpu: &dyn Gpu,
    scene: Scene<'_>,
    softness: Softness,
    pixels: &Pixels,
    weights: &Array,
    items: usize,
) -> Result<Array> {
    let useful =
        (scene.settings.width * scene.settings.height / (8 * SUM_PULLS.group_size)).clamp(1, MAX_SLICES);
    let slices = (BUSY_GROUPS / items.max(1)).clamp(1, useful);
    let pulls = Array::zeros(&[items, slices, OUTLINE_LEN], &scene.views.device)?;
    for_each_part(gpu, scene, |part| {
        let words = part.items().start * slices * OUTLINE_LEN..part.items().end * slices * OUTLINE_LEN;
        if !part.fits(words.len().max(part.words().len())) {
            return Ok(false);
        }
        let params =
            params(part, softness).int("slices", slices).int("first_pull", words.start % WINDOW_ALIGNMENT);
        let [weights, last_depths, last_faces] = [weights, &pixels.last_depths, &pixels.last_faces]
            .map(|array| Arg::read(array.buffer()).window(part.words()));
        let args = [weights, last_depths, last_faces, Arg::write(pulls.buffer()).window(words)];
        part.launch(
            &SILHOUETTE,
            SUM_PULLS,
            part.items().len() * slices * SUM_PULLS.group_size,
            &args,
            &params,
        )?;
        Ok(true)
    })?;
    if slices == 1 { pulls.reshape(&[items, OUTLINE_LEN]) } else { pulls.sum_axis(1) }
}
