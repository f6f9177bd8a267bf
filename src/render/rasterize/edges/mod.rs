//! Antialiasing of hard images, which gives them gradients where visibility changes.
//!
//! For each two neighbouring pixels that show different faces, a search finds the edge between their
//! centres, and the pixel that it cuts takes a share of the other's colour (Malan, 2010; Laine et al.,
//! 2020). The search follows the surface from face to face, so a silhouette is found even where the
//! faces along it are thinner than a pixel. Surfaces that pass through each other have an edge too
//! (Pidhorskyi et al., 2024).

mod cpu;
mod gpu;

use super::face::Face;
use super::meshes::{Faces, ProjectedMeshes};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len, differentiable};
use crate::device::Buffer;
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector2};
use crate::texture::by_channels;

/// What the search finds for a pair of pixels, unless it is a silhouette: 3 times a face plus the
/// corner opposite its edge.
const NO_EDGE: i32 = -1;
const CROSSING: i32 = i32::MAX;
/// A surface is followed across at most this many faces.
const MAX_STEPS: usize = 64;
/// Surfaces whose depths part by less than this share over a pixel are one surface, drawn twice.
const LEAST_PARTING: f32 = 1e-5;

/// The corner opposite the edge where the way from `start` to `end` leaves a face, or 3 if it ends inside.
#[inline(always)]
fn exit<S: Real>(face: &Face<S>, start: Vector2<S>, end: Vector2<S>) -> S {
    let (mut corner, mut soonest) = (start.x.constant(3.0), start.x.constant(f32::MAX));
    for (index, (before, after)) in face.edges(start).into_iter().zip(face.edges(end)).enumerate() {
        let when = before.value.div_or_zero(before.value - after.value);
        let is_sooner = !after.is_within & when.less(soonest);
        corner = corner.keep_if(!is_sooner, index as f32);
        soonest = S::select(is_sooner, when, soonest);
    }
    corner
}

/// This element's two pixels: its own, and the next to the right or below.
fn pixel_pair(width: Int) -> [Int; 2] {
    let (pixel, axis) = element_index().div_rem(2.into());
    [pixel, pixel + axis.equals(0).select(1.into(), width)]
}

/// A positive share is of the second pixel, and the first pixel's surface covers it.
#[apply(differentiable!)]
fn edge_shares(
    out: &mut Outputs,
    #[guard] edges: Int,
    faces: Faces,
    pix_to_face: Table<Int, 1>,
    #[uniform] width: Int,
    #[uniform] height: Int,
) {
    let pixels = pixel_pair(width);
    let (line, column) = pixels[0].div_rem(width);
    let (image, row) = line.div_rem(height);
    let down = element_index().div_rem(2.into()).1.to_float();
    let right = -down + 1.0;
    let points = [[Float::from(0.0); 2], [right, down], [down, right]]
        .map(|[right, down]| faces.rules.pixel_center(column.to_float() + right, row.to_float() + down));

    let crosses = edges.equals(CROSSING);
    let (face, corner) = edges.div_rem(3.into());
    let [first, second] = pixels.map(|pixel| faces.get(image, crosses.select(pix_to_face.at(pixel), face)));
    // These are values of a function that is linear across the image, and zero on the edge.
    let [own, next, aside] = points.map(|point| {
        let [a, b, c] = first.edges(point).map(|edge| edge.value);
        let parting = first.nearness(point, &faces.rules) - second.nearness(point, &faces.rules);
        crosses.select(parting, corner.equals(0).select(a, corner.equals(1).select(b, c)))
    });
    let slope = Vector2::new(own - next, own - aside);
    let is_distinct =
        !crosses | (first.nearness(points[0], &faces.rules).abs() * LEAST_PARTING).less(slope.x);
    // Rows and columns each see the whole edge, so they divide it by its direction.
    let normal = slope * Float::from(1.0).div_or_zero(slope.x.abs().max(slope.y.abs()).detach());
    let weight = (normal.x * normal.x).div_or_zero(normal.dot(normal));
    let share = ((own.div_or_zero(slope.x).clamp(0.0, 1.0) - 0.5) * weight).keep_if(is_distinct, 0.0);
    out.store("shares", [share]);
    out.accumulate("totals", &[(share.is_positive().select(pixels[1], pixels[0]), [share.abs()])]);
}

#[apply(differentiable!)]
fn mix_across_edges<const C: usize>(
    out: &mut Outputs,
    #[guard] edges: Int,
    shares: Float,
    colors: Table<Float, C>,
    totals: Table<Float, 1>,
    #[uniform] width: Int,
) {
    let pixels = pixel_pair(width);
    let mixed = shares.is_positive().select(pixels[1], pixels[0]);
    let [first, second] = pixels.map(|pixel| colors.row(pixel));
    // A pixel with edges on every side gives up no more than all of its colour.
    let share = shares / totals.at(mixed).max(1.0.into());
    out.accumulate::<C>("changes", &[(mixed, std::array::from_fn(|at| (first[at] - second[at]) * share))]);
}

/// `images [N, H, W, C]` with their edges antialiased, given the nearest layer's faces and depths.
pub(in crate::render) fn antialias<A: Data>(
    images: &A,
    meshes: &ProjectedMeshes<A>,
    shown: &Array,
    depths: &Array,
) -> Result<A> {
    ensure!(
        meshes.settings.blur_radius == 0.0,
        "blur_radius",
        "must be 0 for antialiasing, which needs hard edges"
    );
    let (device, shape, pixels) = (&meshes.views.device, images.shape(), shown.len());
    if pixels == 0 {
        return Ok(images.share());
    }
    let (positions, neighbors) = (meshes.verts.as_array()?, meshes.topology.neighbors()?.on(device)?);
    let mut edges = Buffer::new(device, checked_len(&[pixels, 2], device)?)?;
    let (scene, tables) = (meshes.scene(&positions), [shown, depths, &neighbors]);
    match device.gpu() {
        Some(gpu) => gpu::search(gpu, scene, tables, &edges)?,
        None => cpu::search(scene, &meshes.topology, tables, bytemuck::cast_slice_mut(edges.host_mut())),
    }

    let edges = Array::new(edges, &[pixels, 2], DType::I32);
    let args = EdgeSharesArgs {
        edges: &edges,
        faces: meshes.args(),
        pix_to_face: shown,
        width: shape[2],
        height: shape[1],
    };
    let [shares, totals] = args.call(device, edges.len()).run_all([edges.shape(), &[pixels]])?;
    let colors = images.reshape(&[pixels, shape[3]])?;
    let changes = by_channels(&colors, |colors, channels| {
        let args =
            MixAcrossEdgesArgs { edges: &edges, shares: &shares, colors, totals: &totals, width: shape[2] };
        args.call(channels, device, edges.len()).run(&colors.shape())
    })?;
    colors.add(&changes)?.reshape(&shape)
}
