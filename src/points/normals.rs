//! Normals and local frames of point clouds, by principal component analysis of each point's nearest neighbours.

use std::array;

use crate::array::{Array, Data, argument_group, checked_len, differentiable, forward_only};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::spatial::{PointSets, Points, Rule, Search};
use crate::{Pointclouds, Result};

/// The number of neighbours that one element sums by itself, before it adds to the sums of its point.
const RUN: usize = 5;
/// The sweeps of Jacobi's eigenvalue method, which are enough for the precision of `f32` in three dimensions.
const SWEEPS: usize = 4;
/// Two axes whose variances differ by less than this fraction of the total variance are arbitrary, and their
/// rotation into each other has no gradient.
const LEAST_GAP: f32 = 1e-6;
/// The row and the column of each of the six distinct entries of a symmetric 3 by 3 matrix.
const UPPER: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

// A point's moments are ten sums over the offsets to its neighbours: the six products that `UPPER` lists, the three
// coordinates, and the number of neighbours.
const FIRST_COORDINATE: usize = 6;
const NEIGHBOR_COUNT: usize = 9;

/// The number of neighbours that PyTorch3D uses by default.
const DEFAULT_NEIGHBORHOOD_SIZE: usize = 50;

/// The arguments of a formula with one element for each run of [`RUN`] neighbours. Each point's `k` neighbours,
/// which `indices` lists, make `runs` runs.
#[apply(argument_group!)]
struct Neighborhoods {
    indices: Table<Int, 1>,
    points: Table<Float, 3>,
    #[uniform]
    k: Int,
    #[uniform]
    runs: Int,
}

impl Neighborhoods {
    /// Returns this element's point and, for each neighbour in its run, the offset to the neighbour and a count. The
    /// count is 1, or 0 where the point has no more neighbours.
    fn get(self) -> (Int, [(Vector3<Float>, Float); RUN]) {
        let Self { indices, points, k, runs } = self;
        let (point, run) = element_index().div_rem(runs);
        let offsets = array::from_fn(|step| {
            let rank = run * RUN as i32 + step as i32;
            let index = indices.at(point * k + rank);
            let is_real = rank.less(k) & !index.less(0);
            let offset = Vector3::from(points.row(is_real.select(index, point))) - points.row(point).into();
            (offset, Float::from(1.0).keep_if(is_real, 0.0))
        });
        (point, offsets)
    }
}

/// Sums each point's moments. Offsets from the point keep their precision far from the origin, as positions would
/// not.
#[apply(differentiable!)]
fn neighborhood_moments(out: &mut Outputs, neighborhoods: Neighborhoods) {
    let (point, offsets) = neighborhoods.get();
    let mut moments = [Float::from(0.0); 10];
    for (offset, count) in offsets {
        let offset = offset.to_array();
        let terms = [&UPPER.map(|[i, j]| offset[i] * offset[j])[..], &offset, &[count]].concat();
        moments = array::from_fn(|at| moments[at] + terms[at]);
    }
    out.accumulate("moments", &[(point, moments)]);
}

/// Returns the eigenvectors of a symmetric matrix with a trace of 1, by ascending eigenvalue. It uses the cyclic
/// Jacobi method.
fn eigenvectors(mut matrix: [[Float; 3]; 3]) -> [Vector3<Float>; 3] {
    let mut axes =
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(|axis| Vector3::from(axis.map(Float::from)));

    // Each Jacobi rotation zeroes the entry in row `p` and column `q`. The third axis is `r`.
    for [p, q, r] in [[0, 1, 2], [0, 2, 1], [1, 2, 0]].repeat(SWEEPS) {
        let half_gap = (matrix[q][q] - matrix[p][p]) * 0.5;
        let off_diagonal = matrix[p][q];
        let root = (half_gap * half_gap + off_diagonal * off_diagonal).sqrt();
        let divisor = half_gap + half_gap.less(0.0.into()).select(-root, root);
        let tangent = off_diagonal.div_or_zero(divisor).clamp(-1.0, 1.0);
        let cosine = (tangent * tangent + 1.0).sqrt().recip();
        let sine = tangent * cosine;

        let (with_p, with_q) = (matrix[r][p], matrix[r][q]);
        matrix[p][p] = matrix[p][p] - tangent * off_diagonal;
        matrix[q][q] = matrix[q][q] + tangent * off_diagonal;
        for (i, j, value) in [
            (p, q, 0.0.into()),
            (r, p, with_p * cosine - with_q * sine),
            (r, q, with_p * sine + with_q * cosine),
        ] {
            (matrix[i][j], matrix[j][i]) = (value, value);
        }
        (axes[p], axes[q]) = (axes[p] * cosine - axes[q] * sine, axes[p] * sine + axes[q] * cosine);
    }

    // A sorting network of three exchanges orders the axes by eigenvalue.
    let mut values = [0, 1, 2].map(|axis| matrix[axis][axis]);
    for [i, j] in [[0, 1], [1, 2], [0, 1]] {
        let swaps = values[j].less(values[i]);
        (values[i], values[j]) = (values[i].min(values[j]), values[i].max(values[j]));
        (axes[i], axes[j]) =
            (Vector3::select(swaps, axes[j], axes[i]), Vector3::select(swaps, axes[i], axes[j]));
    }
    axes
}

/// Expands the entries that [`UPPER`] lists into the whole symmetric matrix.
fn symmetric(upper: [Float; 6]) -> [[Float; 3]; 3] {
    [[0, 3, 4], [3, 1, 5], [4, 5, 2]].map(|row| row.map(|at| upper[at]))
}

/// Stores each point's covariance matrix, its eigenvalues, and the axes of least and of greatest variance.
#[apply(differentiable!)]
fn principal_axes(out: &mut Outputs, moments: [Float; 10]) {
    let means = moments.map(|sum| sum.div_or_zero(moments[NEIGHBOR_COUNT].detach()));
    let covariance = array::from_fn(|at| {
        let [i, j] = UPPER[at];
        means[at] - means[FIRST_COORDINATE + i] * means[FIRST_COORDINATE + j]
    });
    let trace = (covariance[0] + covariance[1] + covariance[2]).detach();
    let axes = eigenvectors(symmetric(covariance.map(|value| value.div_or_zero(trace))));
    let axes = axes.map(|axis| Vector3::from(axis.to_array().map(Real::detach)));

    // The axes are detached from the Jacobi sweeps, and get their gradient from first-order perturbation theory
    // instead. Each `change` is 0 in value, but has the gradient of the covariance between two axes.
    let rows = symmetric(covariance).map(Vector3::from);
    let form = |i: usize, j: usize| axes[i].dot(rows.map(|row| row.dot(axes[j])).into());
    let values = [0, 1, 2].map(|axis| form(axis, axis));
    let perturbed = |i: usize| {
        let mut axis = axes[i];
        for j in [(i + 1) % 3, (i + 2) % 3] {
            let gap = (values[i] - values[j]).detach();
            let change = form(i, j) - form(i, j).detach();
            let is_distinct = (trace * LEAST_GAP).less(gap.abs());
            axis = axis + axes[j] * change.div_or_zero(gap.keep_if(is_distinct, 0.0));
        }
        axis
    };

    out.store("curvatures", values);
    out.store("normals", perturbed(0).to_array());
    out.store("tangents", perturbed(2).to_array());
    out.store::<_, 9>("covariances", array::from_fn(|at| rows[at / 3].to_array()[at % 3]));
}

/// Counts, for the normal and for the tangent, the neighbours on the axis's positive side minus half of all
/// neighbours. A negative result means that most neighbours are on the other side.
#[apply(forward_only!)]
fn vote_on_axes(
    out: &mut Outputs,
    neighborhoods: Neighborhoods,
    normals: Table<Float, 3>,
    tangents: Table<Float, 3>,
) {
    let (point, offsets) = neighborhoods.get();
    let votes = [normals, tangents].map(|axes| {
        let axis = Vector3::from(axes.row(point));
        offsets.iter().fold(Float::from(0.0), |sum, &(offset, count)| {
            sum + count.keep_if(axis.dot(offset).is_positive(), 0.0) - count * 0.5
        })
    });
    out.accumulate("votes", &[(point, votes)]);
}

/// Flips each axis whose vote is negative, and completes the frame with the cross product of the two.
#[apply(differentiable!)]
fn orient_axes(
    out: &mut Outputs,
    normals: [Float; 3],
    tangents: [Float; 3],
    #[optional]
    #[constant]
    votes: [Float; 2],
) {
    let signs = votes.map(|votes| Float::from(-1.0).keep_if(votes.less(0.0.into()), 1.0));
    let normal = Vector3::from(normals) * signs[0];
    let tangent = Vector3::from(tangents) * signs[1];
    let columns = [normal, normal.cross(tangent), tangent].map(Vector3::to_array);
    out.store("oriented", normal.to_array());
    out.store::<_, 9>("frames", array::from_fn(|at| columns[at % 3][at / 3]));
}

/// The options of [`estimate_pointcloud_normals`]. A number converts to them, as the neighbourhood's size.
#[derive(Clone, Copy, Debug)]
pub struct NormalsOptions {
    neighborhood_size: usize,
    disambiguate_directions: bool,
}

impl Default for NormalsOptions {
    fn default() -> Self {
        DEFAULT_NEIGHBORHOOD_SIZE.into()
    }
}

impl From<usize> for NormalsOptions {
    fn from(neighborhood_size: usize) -> Self {
        Self { neighborhood_size, disambiguate_directions: true }
    }
}

impl NormalsOptions {
    /// Sets whether each axis is turned to the side that has most neighbours. The default is true.
    pub fn with_disambiguate_directions(self, disambiguate_directions: bool) -> Self {
        Self { disambiguate_directions, ..self }
    }
}

/// The shape of each point's neighbourhood, padded with zeros.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LocalFrames<A: Data = Array> {
    /// `[N, P, 3]`: the variances along the axes, in ascending order.
    pub curvatures: A,
    /// `[N, P, 3, 3]`, with the axes as columns. The first is the normal, and the second is the cross product of the
    /// first and the third.
    pub frames: A,
    /// `[N, P, 3, 3]`: the covariance matrix of each neighbourhood.
    pub covariances: A,
}

/// Returns the normals and the local frames. Both are packed, and are padded by the callers.
fn estimate<A: Data>(points: &Points<A>, options: NormalsOptions) -> Result<(A, LocalFrames<A>)> {
    let shapes = &points.shapes;
    let dims = shapes.dims();
    ensure!(dims == 3, "points", "expected 3 dimensions, got {dims}");
    ensure!(
        options.neighborhood_size >= 3,
        "neighborhood_size",
        "must be at least 3, got {}",
        options.neighborhood_size
    );

    let device = shapes.device();
    let len = points.layout().total();
    let k = options.neighborhood_size.min(points.layout().max_len()).max(1);
    let indices = Search { queries: shapes, targets: shapes, k, rule: Rule::default() }.run()?.indices;
    let runs = k.div_ceil(RUN);
    let count = checked_len(&[len, runs], device)?;

    let neighborhoods = NeighborhoodsArgs { indices: &indices, points: &points.packed, k, runs };
    let moments = NeighborhoodMomentsArgs { neighborhoods }.call(device, count).run(&[len, 10])?;
    let [curvatures, normals, tangents, covariances] = PrincipalAxesArgs { moments: &moments }
        .call(device, len)
        .run_all([&[len, 3], &[len, 3], &[len, 3], &[len, 3, 3]])?;

    let mut votes = None;
    if options.disambiguate_directions {
        let neighborhoods = NeighborhoodsArgs { indices: &indices, points: &shapes.coordinates, k, runs };
        let (normals, tangents) = (&normals.as_array()?, &tangents.as_array()?);
        votes = Some(VoteOnAxesArgs { neighborhoods, normals, tangents }.call(device, count).run(&[len, 2])?);
    }
    let args = OrientAxesArgs { normals: &normals, tangents: &tangents, votes: votes.as_ref() };
    let [normals, frames] = args.call(device, len).run_all([&[len, 3], &[len, 3, 3]])?;
    Ok((normals, LocalFrames { curvatures, frames, covariances }))
}

/// Estimates normals `[N, P, 3]`: for each point, the direction in which its nearest neighbours spread least.
///
/// A point counts among its own neighbours, and a cloud that is smaller than the neighbourhood is used whole. If the
/// neighbours lie on a line or in one place, the normal is some unit vector perpendicular to them.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let floor = (0..25).map(|at| [(at % 5) as f32, 0.0, (at / 5) as f32]);
/// let normals = ferro3d::estimate_pointcloud_normals(&Array::from_points(floor, &Device::cpu())?, 8)?;
/// assert!(normals.to_rows::<f32, 3>()?.iter().all(|normal| normal[1].abs() > 0.999));
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the points are not three-dimensional or not finite, or if the neighbourhood's size is below 3.
pub fn estimate_pointcloud_normals<'a, A: Data>(
    points: impl Into<PointSets<'a, A>>,
    options: impl Into<NormalsOptions>,
) -> Result<A> {
    let points = Points::new("points", points.into())?;
    let (normals, _) = estimate(&points, options.into())?;
    points.pad(&normals)
}

/// As [`estimate_pointcloud_normals`], with all three axes.
pub fn estimate_pointcloud_local_coord_frames<'a, A: Data>(
    points: impl Into<PointSets<'a, A>>,
    options: impl Into<NormalsOptions>,
) -> Result<LocalFrames<A>> {
    let points = Points::new("points", points.into())?;
    let (_, LocalFrames { curvatures, frames, covariances }) = estimate(&points, options.into())?;
    Ok(LocalFrames {
        curvatures: points.pad(&curvatures)?,
        frames: points.pad(&frames)?,
        covariances: points.pad(&covariances)?,
    })
}

impl<A: Data> Pointclouds<A> {
    /// These clouds, with the normals of [`estimate_pointcloud_normals`].
    pub fn with_estimated_normals(&self, options: impl Into<NormalsOptions>) -> Result<Self> {
        let (normals, _) = estimate(&Points::new("points", self.into())?, options.into())?;
        self.with_normals(&normals)
    }
}
