//! Antialiasing of hard images, which gives them gradients where visibility changes.
//!
//! For each pair of neighbouring pixels that show different faces, a search finds the edge between their
//! centres. The pixel that the edge cuts is blended with the other's colour (Malan, 2010; Laine et al.,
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

// For each pair of pixels, the search gives a silhouette edge as `3 * face + corner`, where `corner` is opposite
// the edge, or else one of these two codes.

/// The two pixels show one continuous surface.
const NO_EDGE: i32 = -1;
/// The surfaces of the two pixels intersect between them.
const CROSSING: i32 = i32::MAX;

/// A surface is followed across at most this many faces.
const MAX_STEPS: usize = 64;
/// Two surfaces whose depths diverge by less than this fraction over one pixel count as coplanar. They are
/// z-fighting, and get no edge.
const MIN_DIVERGENCE: f32 = 1e-5;

/// The edge through which the segment from `start` to `end` leaves a face, as the index of the opposite corner.
/// It is 3 if the segment ends inside the face.
#[inline(always)]
fn exit_edge<S: Real>(face: &Face<S>, start: Vector2<S>, end: Vector2<S>) -> S {
    let mut corner = start.x.constant(3.0);
    let mut soonest = start.x.constant(f32::MAX);
    for (index, (before, after)) in face.edges(start).into_iter().zip(face.edges(end)).enumerate() {
        // The fraction of the segment at which this edge function is zero.
        let along = before.value.div_or_zero(before.value - after.value);
        let is_sooner = !after.is_within & along.less(soonest);
        corner = corner.keep_if(!is_sooner, index as f32);
        soonest = S::select(is_sooner, along, soonest);
    }
    corner
}

/// This element's two pixels. Each pixel has two elements: first with its right neighbour, then with its lower one.
fn pixel_pair(width: Int) -> [Int; 2] {
    let (pixel, axis) = element_index().div_rem(2.into());
    [pixel, pixel + axis.equals(0).select(1.into(), width)]
}

/// For each pair of pixels, the fraction of one pixel that the other's surface covers.
///
/// A positive share means that the first pixel's surface reaches into the second, and a negative one the reverse.
/// `totals` sums, for each pixel, the magnitudes of the shares that reach into it.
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

    // Take the centres of the first pixel, of the second, and of the first's neighbour along the other axis.
    let down = element_index().div_rem(2.into()).1.to_float();
    let right = -down + 1.0;
    let points = [[Float::from(0.0); 2], [right, down], [down, right]]
        .map(|[right, down]| faces.rules.pixel_center(column.to_float() + right, row.to_float() + down));

    // At a silhouette, both faces are the one that has the edge. At a crossing, each is its own pixel's face.
    let crosses = edges.equals(CROSSING);
    let (face, corner) = edges.div_rem(3.into());
    let [first, second] = pixels.map(|pixel| faces.get(image, crosses.select(pix_to_face.at(pixel), face)));

    // Evaluate a function that is linear across the image and zero on the edge: the face's edge function at a
    // silhouette, and the difference in nearness at a crossing.
    let [own, next, aside] = points.map(|point| {
        let [a, b, c] = first.edges(point).map(|edge| edge.value);
        let difference = first.nearness(point, &faces.rules) - second.nearness(point, &faces.rules);
        crosses.select(difference, corner.equals(0).select(a, corner.equals(1).select(b, c)))
    });
    let slope = Vector2::new(own - next, own - aside);
    let is_distinct =
        !crosses | (first.nearness(points[0], &faces.rules).abs() * MIN_DIVERGENCE).less(slope.x);

    // Horizontal and vertical pairs both find a slanted edge. Each is weighted by the squared component of
    // the edge's normal along its own axis, so that the two weights sum to 1.
    let normal = slope * Float::from(1.0).div_or_zero(slope.x.abs().max(slope.y.abs()).detach());
    let weight = (normal.x * normal.x).div_or_zero(normal.dot(normal));

    // The edge lies `own / slope.x` of the way to the second centre, and the pixels' border lies halfway.
    let share = ((own.div_or_zero(slope.x).clamp(0.0, 1.0) - 0.5) * weight).keep_if(is_distinct, 0.0);
    out.store("shares", [share]);
    out.accumulate("totals", &[(share.is_positive().select(pixels[1], pixels[0]), [share.abs()])]);
}

/// The change to each pixel's colour from blending with its neighbours, by the shares of [`edge_shares`].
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
    // Shares that sum to more than 1 are normalized, so that no pixel gives up more than all of its colour.
    let share = shares / totals.at(mixed).max(1.0.into());
    out.accumulate::<C>("changes", &[(mixed, std::array::from_fn(|at| (first[at] - second[at]) * share))]);
}

/// Antialiases the edges of `images [N, H, W, C]`. `shown` and `depths` are the faces and depths of the nearest
/// layer.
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
    let device = &meshes.views.device;
    let shape = images.shape();
    let pixels = shown.len();
    if pixels == 0 {
        return Ok(images.share());
    }

    let edges = find_edges(meshes, shown, depths)?;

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

/// `[pixels, 2]`: the edge between each pixel and its right neighbour, and between it and its lower one.
fn find_edges<A: Data>(meshes: &ProjectedMeshes<A>, shown: &Array, depths: &Array) -> Result<Array> {
    let device = &meshes.views.device;
    let positions = meshes.verts.as_array()?;
    let neighbors = meshes.topology.neighbors()?.on(device)?;
    let scene = meshes.scene(&positions);
    let tables = [shown, depths, &neighbors];

    let shape = [shown.len(), 2];
    let mut edges = Buffer::new(device, checked_len(&shape, device)?)?;
    match device.gpu() {
        Some(gpu) => gpu::search(gpu, scene, tables, &edges)?,
        None => cpu::search(scene, &meshes.topology, tables, bytemuck::cast_slice_mut(edges.host_mut())),
    }
    Ok(Array::new(edges, &shape, DType::I32))
}
