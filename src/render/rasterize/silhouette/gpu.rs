//! Soft silhouettes on wgpu and CUDA: forward by tiles, and backward by faces. Both give the same bits
//! on every run.

use std::array;

use super::haze::{Haze, MOST_HAZE};
use super::{OUTLINE_LEN, Pixels, Softness};
use crate::Result;
use crate::array::{Array, Data};
use crate::device::{Arg, Buffer, Gpu, WINDOW_ALIGNMENT};
use crate::formula::{Float, Int, Params, kernel, kernel_module};
use crate::math::Real;
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::gpu::{
    DEPTH_OPERATIONS, Part, TILE, declare_faces, declare_window, for_each_part,
};
use crate::render::rasterize::{Scene, Shape};

/// A scene of few faces has large ones, so up to `MAX_SLICES` workgroups share each, to make this many.
const BUSY_GROUPS: usize = 8192;
const MAX_SLICES: usize = 256;
/// The faces that one round of `choose_faces` ranks at each pixel.
const CHOSEN: usize = 16;
/// About how many operations it takes to find a face's gradient at a pixel.
const PULL_OPERATIONS: usize = 400;

kernel_module! {
    static SILHOUETTE = ("soft_silhouette", |f| {
        let (rules, sharpness) = (declare_window(f), f.uniform::<Float>("sharpness"));
        for name in ["limit", "slices", "first_pull", "item_step"] {
            f.uniform::<Int>(name);
        }
        declare_faces(f, &rules);
        f.function("most_haze", [], |[]| [MOST_HAZE.into()]);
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

kernel!(
    static CHOOSE_FACES = SILHOUETTE, "choose_faces", TILE * TILE,
    ["vote", "rasterize/faces", "rasterize/items", "rasterize/tile", "rasterize/limits", "rasterize/choose"]
);
kernel!(
    static SUM_HAZE = SILHOUETTE, "sum_haze", TILE * TILE,
    ["rasterize/faces", "rasterize/items", "rasterize/tile", "rasterize/limits", "rasterize/haze"]
);
kernel!(static SUM_PULLS = SILHOUETTE, "sum_pulls", 32, ["rasterize/faces", "rasterize/items", "rasterize/pulls"]);

fn params(part: &Part<'_>, softness: Softness) -> Params {
    part.params(&SUM_HAZE).float("sharpness", softness.sharpness).int("limit", softness.limit)
}

/// Fills the arrays of [`Pixels`], and gives its `visits`.
pub(super) fn forward(
    gpu: &dyn Gpu,
    scene: Scene<'_>,
    softness: Softness,
    outputs: &[Buffer; 3],
) -> Result<usize> {
    let mut visits = 0;
    for_each_part(gpu, scene, |part| {
        let threads = part.tiles() * TILE * TILE;
        let Some(tiles) = part.bin(threads)? else { return Ok(false) };
        let shares = tiles.shares(gpu, DEPTH_OPERATIONS + 8 * CHOSEN);
        let rounds = if tiles.longest > softness.limit { softness.limit.div_ceil(CHOSEN) } else { 0 };
        // Only between shares do the faces of a round leave the registers.
        let chosen_words = if rounds > 0 && shares > 1 { 2 * CHOSEN * threads } else { 2 };
        if !part.fits(chosen_words) {
            return Ok(false);
        }

        let [clear, last_depths, last_faces] =
            outputs.each_ref().map(|output| Arg::write(output).window(part.words()));
        let args = |own| [&tiles.args()[..], &[last_depths.clone(), last_faces.clone(), own]].concat();
        let in_phase = |phase| params(part, softness).int("phase", phase);
        let chosen = Buffer::new(&scene.views.device, chosen_words)?;
        for round in 0..rounds {
            part.launch_in_shares(
                &CHOOSE_FACES,
                threads,
                &args(Arg::write(&chosen)),
                &in_phase(round),
                shares,
            )?;
        }
        part.launch_in_shares(&SUM_HAZE, threads, &args(clear), &in_phase(rounds), shares)?;
        visits += tiles.visits();
        Ok(true)
    })?;
    Ok(visits)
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
    let image_pixels = scene.settings.width * scene.settings.height;
    let useful = (image_pixels / (8 * SUM_PULLS.group_size)).clamp(1, MAX_SLICES);
    let slices = (BUSY_GROUPS / items.max(1)).clamp(1, useful);
    let threads_per_item = slices * SUM_PULLS.group_size;
    // Many items are dealt out among phases, and the pixels of a very large one among shares.
    let item_step = gpu.features().launches_for(pixels.visits * PULL_OPERATIONS, 0);
    let shares = gpu.features().launches_for(0, image_pixels / threads_per_item * PULL_OPERATIONS);

    let pulls = Array::zeros(&[items, slices, OUTLINE_LEN], &scene.views.device)?;
    for_each_part(gpu, scene, |part| {
        let words = part.items().start * slices * OUTLINE_LEN..part.items().end * slices * OUTLINE_LEN;
        if !part.fits(part.words().len()) || (part.images() > 1 && !part.fits(words.len())) {
            return Ok(false);
        }
        let params = params(part, softness)
            .int("slices", slices)
            .int("item_step", item_step)
            .int("first_pull", words.start % WINDOW_ALIGNMENT);
        let [weights, last_depths, last_faces] = [weights, &pixels.last_depths, &pixels.last_faces]
            .map(|array| Arg::read(array.buffer()).window(part.words()));
        let args = [weights, last_depths, last_faces, Arg::write(pulls.buffer()).window(words)];
        for phase in 0..item_step.min(part.items().len()) {
            let threads = (part.items().len() - phase).div_ceil(item_step) * threads_per_item;
            part.launch_in_shares(&SUM_PULLS, threads, &args, &params.clone().int("phase", phase), shares)?;
        }
        Ok(true)
    })?;
    if slices == 1 { pulls.reshape(&[items, OUTLINE_LEN]) } else { pulls.sum_axis(1) }
}
