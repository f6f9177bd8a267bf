//! The intersection volume and the IoU of oriented 3D boxes.
//!
//! An affine map takes the smaller box of a pair to the unit cube. By the divergence theorem, the shared volume is
//! then the integral of `clamp(z, 0, 1)` over the larger box's surface, projected along z and clipped to the unit
//! square. Only one surface is clipped, so faces that are coplanar, or nearly so, are no special case.

use std::array;
use std::ops::Range;

use super::hexahedra::{self, Hexahedron, QUADS};
use crate::Result;
use crate::array::{Array, Data, axes, checked_len, ensure_shape, forward_only};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::primitives::positive_places;

type Triangle = [Vector3<Float>; 3];

/// The corners of the unit cube, in the order in which a box lists its corners.
const CORNERS: [[f32; 3]; 8] = [
    [0., 0., 0.],
    [1., 0., 0.],
    [1., 1., 0.],
    [0., 1., 0.],
    [0., 0., 1.],
    [1., 0., 1.],
    [1., 1., 1.],
    [0., 1., 1.],
];
/// Each of the [`QUADS`] is cut into two triangles.
const TRIANGLES_PER_BOX: usize = 12;
/// The most pieces that one triangle is clipped into. Each of the unit square's four sides can double their number.
const PIECES: usize = 16;
/// The number of pairs of boxes that are processed at once, which bounds the temporary memory.
const PAIRS_PER_BAND: usize = 1 << 20;
/// How far a corner may be from its expected position, as a fraction of the box's size.
const TOLERANCE: f32 = 1e-3;

/// Returns a box's first corner, the three edges that leave that corner, and the box's signed volume.
fn frame(corners: [Float; 24]) -> (Vector3<Float>, [Vector3<Float>; 3], Float) {
    let corner = |at: usize| Vector3::new(corners[3 * at], corners[3 * at + 1], corners[3 * at + 2]);
    let edges = [1, 3, 4].map(|at| corner(at) - corner(0));
    (corner(0), edges, edges[0].cross(edges[1]).dot(edges[2]))
}

/// Stores 1 for a box whose corners are not where its first corner and three edges put them, and 0 for a valid box.
#[apply(forward_only!)]
fn misplaced_corners(out: &mut Outputs, boxes: [Float; 24]) {
    let (origin, edges, _) = frame(boxes);
    let size = edges.iter().fold(Float::from(0.0), |size, edge| size + edge.largest_magnitude());
    // The second term allows for the rounding of coordinates that are far from the origin.
    let slack = size * TOLERANCE + origin.largest_magnitude() * (8.0 * f32::EPSILON);

    let mut error = Float::from(0.0);
    for (place, &corner) in CORNERS.iter().zip(boxes.as_chunks::<3>().0) {
        let miss = Vector3::from(corner) - origin - Vector3::blend(edges, place.map(Float::from));
        error = error.max(miss.largest_magnitude());
    }
    out.store("misplaced", [Float::from(1.0).keep_if(slack.less(error), 0.0)]);
}

/// Expresses the larger box of each pair in the coordinates in which the smaller box is the unit cube.
///
/// It stores that box as an origin and three edges, the volumes of both boxes, and whether they may intersect.
#[apply(forward_only!)]
fn place_box_pairs(
    out: &mut Outputs,
    boxes1: Table<Float, 24>,
    boxes2: Table<Float, 24>,
    #[uniform] first_pair: Int,
    #[uniform] columns: Int,
) {
    let (row, column) = (element_index() + first_pair).div_rem(columns);
    let (first, second) = (boxes1.row(row), boxes2.row(column));

    let swaps = frame(second).2.abs().less(frame(first).2.abs());
    let (origin, [x, y, z], volume) = frame(array::from_fn(|at| swaps.select(second[at], first[at])));
    let (other_origin, edges, other_volume) = frame(array::from_fn(|at| swaps.select(first[at], second[at])));

    // The rows of the inverse of the matrix whose columns are the smaller box's edges.
    let inverse = [y.cross(z), z.cross(x), x.cross(y)].map(|row| row * Float::from(1.0).div_or_zero(volume));
    let vectors = [other_origin - origin, edges[0], edges[1], edges[2]];
    let placed: [Float; 12] = array::from_fn(|at| inverse[at % 3].dot(vectors[at / 3]));
    out.store("placed", placed);
    out.store("volumes", [volume.abs(), other_volume.abs()]);

    // The boxes can only meet if the bounds of the larger overlap the unit cube along each axis.
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let reach = |pick: fn(Float, Float) -> Float| {
            (1..4).fold(placed[axis], |end, edge| end + pick(placed[3 * edge + axis], 0.0.into()))
        };
        reach(Real::min).less(1.0.into()) & reach(Real::max).is_positive()
    });
    out.store("may_meet", [Float::from(1.0).keep_if(x & y & z, 0.0)]);
}

/// Clips a triangle to the half-space where coordinate `axis` is at least 0 or, for `is_upper`, at most 1.
///
/// What remains is nothing, a triangle or a quad, so it fits in two triangles, and `takes_second` chooses which to
/// return. A triangle that is not needed collapses to a point, and so has no area.
fn clip(triangle: Triangle, axis: usize, is_upper: bool, takes_second: Bool) -> Triangle {
    // The signed distance from the clip plane, which is positive on the side that is kept.
    let height =
        |point: Vector3<Float>| if is_upper { -point.to_array()[axis] + 1.0 } else { point.to_array()[axis] };
    let inside = triangle.map(|point| Float::from(0.0).at_most(height(point)));
    let differs = |i: usize, j: usize| (inside[i] & !inside[j]) | (!inside[i] & inside[j]);

    // Rotate the corners so that `a` is the one that is alone on its side of the plane.
    let [a, b, c] = [0, 1, 2].map(|at| {
        let later = Vector3::select(differs(0, 1), triangle[(at + 1) % 3], triangle[(at + 2) % 3]);
        Vector3::select(differs(1, 2), later, triangle[at])
    });

    // Where the two edges from `a` cross the plane.
    let [ab, ac] = [b, c].map(|end| {
        let mut crossing = (a + (end - a) * height(a).div_or_zero(height(a) - height(end))).to_array();
        crossing[axis] = f32::from(is_upper).into();
        Vector3::from(crossing)
    });

    let is_cut = differs(0, 1) | differs(1, 2);
    let keeps_first = Float::from(0.0).at_most(height(a));
    let pick =
        |when: Bool, yes: Triangle, no: Triangle| [0, 1, 2].map(|at| Vector3::select(when, yes[at], no[at]));
    let collapsed = [a; 3];

    // If `a` is kept, one triangle remains: the tip at `a`, or the whole triangle if the plane misses it.
    let tip = pick(takes_second, collapsed, pick(is_cut, [a, ab, ac], [a, b, c]));
    // Otherwise the quad beyond the tip remains, or nothing does.
    let half_of_quad = pick(takes_second, [ab, c, ac], [ab, b, c]);
    pick(keeps_first, tip, pick(is_cut, half_of_quad, collapsed))
}

/// The mean of `max(z, 0)` over a triangle whose corners have these values of `z`, in ascending order.
fn mean_above([low, middle, high]: [Float; 3]) -> Float {
    // What the part between the corner `apex` and the line `z = 0` adds to the mean of `z`.
    let tip = |apex: Float, a: Float, b: Float| {
        apex * apex.div_or_zero(apex - a) * apex.div_or_zero(apex - b) * (1.0 / 3.0)
    };
    let mostly_above = (low + middle + high) * (1.0 / 3.0) - tip(low.min(0.0.into()), middle, high);
    middle.is_positive().select(mostly_above, tip(high.max(0.0.into()), low, middle))
}

/// Adds up the fraction of the unit cube that the larger box of each of `pairs` covers.
///
/// There is one element for each clipped piece of each of the unit cube's `triangles`, for each pair.
#[apply(forward_only!)]
fn integrate_box_pieces(
    out: &mut Outputs,
    pairs: Table<Int, 1>,
    placed: Table<Float, 12>,
    triangles: Table<Float, 9>,
) {
    let (face, piece) = element_index().div_rem((PIECES as i32).into());
    let (listed, face) = face.div_rem((TRIANGLES_PER_BOX as i32).into());
    let pair = pairs.at(listed);
    let placed = placed.row(pair);
    let places = triangles.row(face);
    let vector = |at: usize| Vector3::new(placed[3 * at], placed[3 * at + 1], placed[3 * at + 2]);
    let mut triangle = [0, 3, 6].map(|at| {
        vector(0) + Vector3::blend([1, 2, 3].map(vector), [places[at], places[at + 1], places[at + 2]])
    });

    // Each bit of the piece chooses one of the two triangles that a side of the unit square leaves.
    for side in 0..4 {
        let takes_second = (piece >> side as i32).div_rem(2.into()).1.equals(1);
        triangle = clip(triangle, side / 2, side % 2 == 1, takes_second);
    }

    // Integrate `clamp(z, 0, 1) = max(z, 0) - max(z - 1, 0)` over the piece's signed area in the xy plane.
    let [a, b, c] = triangle;
    let heights = [a.z.min(b.z).min(c.z), a.z.min(b.z).max(a.z.max(b.z).min(c.z)), a.z.max(b.z).max(c.z)];
    let mean = (mean_above(heights) - mean_above(heights.map(|z| z - 1.0)))
        .keep_if(heights[0].less(1.0.into()), 1.0);
    out.accumulate("shares", &[(pair, [(b - a).cross(c - a).z * mean * 0.5])]);
}

/// Turns the covered fraction of the smaller box into the intersection volume and the IoU.
#[apply(forward_only!)]
fn finish_box_overlap(out: &mut Outputs, shares: Float, volumes: [Float; 2]) {
    let [smaller, larger] = volumes;
    let common = shares.abs().min(1.0.into()) * smaller;
    out.store("vol", [common]);
    out.store("iou", [common.div_or_zero(smaller + larger - common)]);
}

/// The overlap of each of `N` boxes with each of `M`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BoxOverlap<A: Data = Array> {
    /// `[N, M]`: the volume of the intersection.
    pub vol: A,
    /// `[N, M]`: that volume over the volume of the union.
    pub iou: A,
}

/// Computes the intersection volume and the IoU of each of `boxes1 [N, 8, 3]` with each of `boxes2 [M, 8, 3]`. The
/// results have no gradient.
///
/// A box is any affine image of the unit cube, with its corners in the order of
/// `(0,0,0) (1,0,0) (1,1,0) (0,1,0) (0,0,1) (1,0,1) (1,1,1) (0,1,1)`. A flat box overlaps nothing. Any other convex
/// solid with those corners and flat faces, such as a frustum, serves too, but the call is then computed on the host.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let corners = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];
/// let corners = corners.map(|corner| corner.map(|value| value as f32));
/// let cube = Array::from_rows(&corners, &Device::cpu())?.reshape(&[1, 8, 3])?;
/// let shifted = cube.affine(1.0, 0.5)?;
///
/// let overlap = ferro3d::box3d_overlap(&cube, &shifted)?;
/// assert!((overlap.vol.item()? - 0.125).abs() < 1e-5);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if an argument has another shape or a value that is not finite, if the two are on different devices, or if
/// some corners do not form a box in the order above.
pub fn box3d_overlap<A: Data>(boxes1: &A, boxes2: &A) -> Result<BoxOverlap<A>> {
    let first = checked("boxes1", boxes1)?;
    let second = checked("boxes2", boxes2)?;
    let shape = [first.shape()[0], second.shape()[0]];
    let pairs = checked_len(&shape, first.device())?;

    if !(are_parallelepipeds(&first)? && are_parallelepipeds(&second)?) {
        let solids = |argument, boxes: &Array| {
            Hexahedron::list(argument, bytemuck::cast_slice(&boxes.values::<f32>()?))
        };
        let found = hexahedra::overlaps(&solids("boxes1", &first)?, &solids("boxes2", &second)?)?;
        let found = Array::from_rows(&found, first.device())?;
        let column = |index| A::from_array(&found.narrow(1, index, 1)?.view(&shape));
        return Ok(BoxOverlap { vol: column(0)?, iou: column(1)? });
    }

    // Even without pairs there is one band, so that there is something to concatenate.
    let mut volumes = Vec::new();
    let mut ious = Vec::new();
    for start in (0..pairs.max(1)).step_by(PAIRS_PER_BAND) {
        let [volume, iou] = overlaps(&first, &second, start..pairs.min(start + PAIRS_PER_BAND))?;
        volumes.push(volume);
        ious.push(iou);
    }

    let joined = |bands: &[Array]| A::from_array(&Array::concat(&Vec::from_iter(bands), 0)?.view(&shape));
    Ok(BoxOverlap { vol: joined(&volumes)?, iou: joined(&ious)? })
}

/// Returns the intersection volume and the IoU of a band of pairs, which are numbered in row-major order.
fn overlaps(first: &Array, second: &Array, band: Range<usize>) -> Result<[Array; 2]> {
    let device = first.device();
    let pairs = band.len();
    let args = PlaceBoxPairsArgs {
        boxes1: first,
        boxes2: second,
        first_pair: band.start,
        columns: second.shape()[0],
    };
    let [placed, volumes, may_meet] =
        args.call(device, pairs).run_all([&[pairs, 12], &[pairs, 2], &[pairs]])?;

    // Most pairs of a scene are far apart, and only the others are clipped.
    let near_pairs = positive_places(&may_meet)?;
    let triangles = QUADS.iter().flat_map(|&[a, b, c, d]| [a, b, c, a, c, d]).map(|corner| CORNERS[corner]);
    let triangles = Array::from_points(triangles, device)?;
    let args = IntegrateBoxPiecesArgs { pairs: &near_pairs, placed: &placed, triangles: &triangles };
    let shares = args.call(device, near_pairs.len() * TRIANGLES_PER_BOX * PIECES).run(&[pairs])?;
    FinishBoxOverlapArgs { shares: &shares, volumes: &volumes }.call(device, pairs).run_all([&[pairs]; 2])
}

/// Returns `boxes` as an array, after checking that each is finite.
fn checked(argument: &str, boxes: &impl Data) -> Result<Array> {
    ensure_shape(argument, boxes, axes!["N", 8, 3])?;
    let boxes = boxes.as_array()?;
    let non_finite = boxes.first_non_finite()?;
    ensure!(non_finite.is_none(), argument, "box {} is not finite", non_finite.unwrap_or(0) / 24);
    Ok(boxes)
}

fn are_parallelepipeds(boxes: &Array) -> Result<bool> {
    let count = boxes.shape()[0];
    let misplaced: Array = MisplacedCornersArgs { boxes }.call(boxes.device(), count).run(&[count])?;
    Ok(misplaced.values::<f32>()?.iter().all(|&misplaced| misplaced == 0.0))
}
