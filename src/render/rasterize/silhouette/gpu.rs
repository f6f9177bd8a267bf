//! Soft silhouettes on wgpu and CUDA: forward by tiles, and backward by faces. Both give the same bits
//! on every run.

use std::array;

use super::coverage::{Coverage, MAX_OPTICAL_DEPTH};
use super::{OUTLINE_LEN, Pixels, Softness};
use crate::Result;
use crate::array::{Array, Data};
use crate::device::{Arg, Buffer, Gpu, WINDOW_ALIGNMENT};
use crate::formula::{Float, Int, Shared, kernel, kernel_module};
use crate::math::Real;
use crate::render::rasterize::face::{FACE_LEN, Face};
use crate::render::rasterize::gpu::{DEPTH_OPERATIONS, TILE, Viewport, for_each_part, share_faces};
use crate::render::rasterize::{Scene, Shape};

/// The number of workgroups that keeps a GPU busy. With fewer faces, the backward pass slices each among several.
const BUSY_GROUPS: usize = 8192;
/// The most workgroups that share one face.
const MAX_SLICES: usize = 256;
/// The number of faces that one round of `choose_faces` ranks at each pixel.
const CHOSEN: usize = 16;
/// About how many operations it takes to find a face's gradient at a pixel.
const GRADIENT_OPERATIONS: usize = 400;

/// The last three uniforms are for the backward pass, and `shaders/rasterize/gradients.wgsl` explains them.
#[apply(kernel_module!)]
fn soft_silhouette(
    shared: &mut Shared,
    viewport: Viewport,
    sharpness: Float,
    limit: Int,
    slices: Int,
    first_gradient: Int,
    item_step: Int,
) {
    let rules = viewport.rules;
    shared.int("TILE", TILE as i32);
    shared.int("CHOSEN", CHOSEN as i32);
    shared.int("OUTLINE", OUTLINE_LEN as i32);
    share_faces(shared, &rules);
    shared.function("max_optical_depth", [], |[]| [MAX_OPTICAL_DEPTH.into()]);

    let arguments = [("shape", FACE_LEN), ("pixel", 2)];
    let evaluate = |[face, pixel]: [Vec<Float>; 2]| {
        let face = Face::from_values(|at| face[at], &rules);
        let pixel = rules.pixel_center(pixel[0], pixel[1]);
        let coverage = Coverage::new(&face, pixel, sharpness, &rules);
        (
            coverage.depth.keep_if(coverage.is_kept, -1.0),
            -coverage.transmittance.ln(),
            coverage.gradients(&face, pixel, 1.0.into(), &rules),
        )
    };

    // The first result of each function is the depth, or -1 if the face is not kept.
    shared.function("face_depth", arguments, |arguments| [evaluate(arguments).0]);
    shared.function("face_optical_depth", arguments, |arguments| {
        let (depth, optical_depth, _) = evaluate(arguments);
        [depth, optical_depth]
    });
    shared.function("face_gradients", arguments, |arguments| -> [Float; 1 + OUTLINE_LEN] {
        let (depth, _, gradients) = evaluate(arguments);
        let gradients = gradients.map(|gradient| [gradient.x, gradient.y]);
        array::from_fn(|at| if at == 0 { depth } else { gradients.as_flattened()[at - 1] })
    });
}

kernel!(
    static CHOOSE_FACES = SoftSilhouetteArgs, "choose_faces", TILE * TILE,
    ["vote", "rasterize/faces", "rasterize/items", "rasterize/lists", "rasterize/tile", "rasterize/limits", "rasterize/choose"]
);
kernel!(
    static SUM_OPTICAL_DEPTH = SoftSilhouetteArgs, "sum_optical_depth", TILE * TILE,
    ["rasterize/faces", "rasterize/items", "rasterize/lists", "rasterize/tile", "rasterize/limits", "rasterize/optical_depth"]
);
kernel!(
    static SUM_GRADIENTS = SoftSilhouetteArgs, "sum_gradients", 32,
    ["rasterize/faces", "rasterize/items", "rasterize/gradients"]
);

/// Fills the three arrays of [`Pixels`], and returns [`Pixels::visits`].
pub(super) fn forward(
    gpu: &dyn Gpu,
    scene: Scene<'_>,
    softness: Softness,
    outputs: &[Buffer; 3],
) -> Result<usize> {
    let Softness { sharpness, limit } = softness;
    let params = |viewport| SoftSilhouetteArgs { viewport, sharpness, limit, ..Default::default() }.params();
    let mut visits = 0;
    for_each_part(gpu, scene, |part| {
        let threads = part.tiles() * TILE * TILE;
        let operations = DEPTH_OPERATIONS + 8 * CHOSEN;
        // The lengths of the lists size the launches of the backward pass too.
        let Some(tiles) = part.bin(threads, operations.max(GRADIENT_OPERATIONS))? else { return Ok(false) };
        let shares = tiles.shares(gpu, operations);

        // If no tile has more faces than the limit, all of them count and none need be chosen.
        let rounds = if tiles.bound > limit { limit.div_ceil(CHOSEN) } else { 0 };
        // A round's faces stay in registers, and need memory only to last from one share to the next.
        let chosen_words = if rounds > 0 && shares > 1 { 2 * CHOSEN * threads } else { 2 };
        if !part.fits(chosen_words) {
            return Ok(false);
        }

        let [transmittance, last_depths, last_faces] =
            outputs.each_ref().map(|output| Arg::write(output).window(part.words()));
        let args = |own| [&tiles.args()[..], &[last_depths.clone(), last_faces.clone(), own]].concat();

        let chosen = Buffer::new(&scene.views.device, chosen_words)?;
        for viewport in (0..rounds).flat_map(|round| part.viewports(round, shares)) {
            part.launch(&CHOOSE_FACES, threads, &args(Arg::write(&chosen)), &params(viewport))?;
        }
        for viewport in part.viewports(rounds, shares) {
            part.launch(&SUM_OPTICAL_DEPTH, threads, &args(transmittance.clone()), &params(viewport))?;
        }
        visits += tiles.visits();
        Ok(true)
    })?;
    Ok(visits)
}

/// `[items, 8]`: the gradient of each face's outline in each image. `weights` is the gradient of each pixel's
/// optical depth.
pub(super) fn backward(
    gpu: &dyn Gpu,
    scene: Scene<'_>,
    softness: Softness,
    pixels: &Pixels,
    weights: &Array,
    items: usize,
) -> Result<Array> {
    let Softness { sharpness, limit } = softness;
    let image_pixels = scene.settings.width * scene.settings.height;

    // A slice is worth having only if each of its threads could get several pixels.
    let useful_slices = (image_pixels / (8 * SUM_GRADIENTS.group_size)).clamp(1, MAX_SLICES);
    let slices = (BUSY_GROUPS / items.max(1)).clamp(1, useful_slices);
    let threads_per_item = slices * SUM_GRADIENTS.group_size;

    // To keep launches short, the items are divided among `item_step` phases, and each item's pixels among shares.
    let item_step = gpu.features().launches_for(pixels.visits * GRADIENT_OPERATIONS, 0);
    let shares = gpu.features().launches_for(0, image_pixels / threads_per_item * GRADIENT_OPERATIONS);

    let gradients = Array::zeros(&[items, slices, OUTLINE_LEN], &scene.views.device)?;
    for_each_part(gpu, scene, |part| {
        let words = part.items().start * slices * OUTLINE_LEN..part.items().end * slices * OUTLINE_LEN;
        if !part.fits(part.words().len()) || (part.images() > 1 && !part.fits(words.len())) {
            return Ok(false);
        }

        let first_gradient = words.start % WINDOW_ALIGNMENT;
        let [weights, last_depths, last_faces] = [weights, &pixels.last_depths, &pixels.last_faces]
            .map(|array| Arg::read(array.buffer()).window(part.words()));
        let args = [weights, last_depths, last_faces, Arg::write(gradients.buffer()).window(words)];
        for phase in 0..item_step.min(part.items().len()) {
            let threads = (part.items().len() - phase).div_ceil(item_step) * threads_per_item;
            for viewport in part.viewports(phase, shares) {
                let params =
                    SoftSilhouetteArgs { viewport, sharpness, limit, slices, first_gradient, item_step }
                        .params();
                part.launch(&SUM_GRADIENTS, threads, &args, &params)?;
            }
        }
        Ok(true)
    })?;
    if slices == 1 { gradients.reshape(&[items, OUTLINE_LEN]) } else { gradients.sum_axis(1) }
}
