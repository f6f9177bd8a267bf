//! K-nearest-neighbour and ball queries. A search finds the indices, and a formula gives the distances their
//! gradients.

use super::search::{Rule, Search};
use super::{PointSets, Points};
use crate::Result;
use crate::array::{
    Array, Call, Data, axes, checked_len, differentiable, ensure_shape, forward_only, gather_rows,
};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::structures::Ragged;

/// How the distance between two points is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// The sum of the absolute differences.
    L1,
    /// The *squared* Euclidean distance.
    #[default]
    L2,
}

/// The options of [`knn_points`]. A plain number converts to them, and sets K.
#[derive(Clone, Debug)]
pub struct KnnOptions {
    k: usize,
    norm: Norm,
}

impl KnnOptions {
    /// Asks for the `k` nearest points by [`Norm::L2`].
    pub fn new(k: usize) -> Self {
        Self { k, norm: Norm::default() }
    }

    /// Sets how distances are measured.
    pub fn with_norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }
}

impl From<usize> for KnnOptions {
    fn from(k: usize) -> Self {
        Self::new(k)
    }
}

/// The result of [`knn_points`] or [`ball_query`]: K neighbours for each of P queries in each of N batch elements.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Neighbors<A: Data = Array> {
    /// `[N, P, K]` distances, padded with 0. They have gradients to both sets of points.
    pub dists: A,
    /// `[N, P, K]` indices into each element's targets. [`knn_points`] pads them with 0, as PyTorch3D
    /// does, and [`ball_query`] with -1.
    pub idx: A,
    /// For each element, the lesser of K and its number of targets. For [`knn_points`], that many
    /// neighbours of each query are real.
    pub counts: Vec<usize>,
}

/// One axis's term in a distance.
fn axis_distance(gap: Float, manhattan: Bool) -> Float {
    manhattan.select(gap.abs(), gap * gap)
}

/// The distance from each 3D query to each of its neighbours. `has_several` is false if `k` is 1, which saves a
/// division.
#[apply(differentiable!)]
fn pair_distances_3d(
    out: &mut Outputs,
    #[guard] indices: Int,
    queries: Table<Float, 3>,
    targets: Table<Float, 3>,
    #[uniform] k: Int,
    #[uniform] manhattan: Bool,
    #[uniform] has_several: Bool,
) {
    let query = queries.row(has_several.select(element_index() / k, element_index()));
    let target = targets.row(indices);
    let [x, y, z] = [0, 1, 2].map(|axis| axis_distance(query[axis] - target[axis], manhattan));
    out.store("distances", [x + y + z]);
}

/// As [`pair_distances_3d`], in any number of dimensions. It has one element for each axis of each pair.
#[apply(differentiable!)]
fn pair_distances(
    out: &mut Outputs,
    indices: Table<Int, 1>,
    queries: Table<Float, 1>,
    targets: Table<Float, 1>,
    #[uniform] dims: Int,
    #[uniform] k: Int,
    #[uniform] manhattan: Bool,
) {
    let (pair, axis) = element_index().div_rem(dims);
    let query = pair / k;
    let target = indices.at(pair);
    let gap = queries.at(query * dims + axis) - targets.at(target * dims + axis);
    let term = axis_distance(gap.keep_if(!target.less(0), 0.0), manhattan);
    out.accumulate("distances", &[(pair, [term])]);
}

/// Turns the indices of [`knn_gather`] into rows of the flattened batch, with -1 for padding.
#[apply(forward_only!)]
fn knn_gather_indices(
    out: &mut Outputs,
    idx: Int,
    lengths: Table<Int, 1>,
    #[uniform] per_element: Int,
    #[uniform] k: Int,
    #[uniform] stride: Int,
) {
    let element = element_index() / per_element;
    let (_, rank) = element_index().div_rem(k);
    let is_real = !idx.less(0) & rank.less(lengths.at(element));
    out.store("packed", [is_real.select(element * stride + idx, (-1).into())]);
}

impl<A: Data> Points<A> {
    /// The packed indices `[total, K]` of each point's nearest `targets`, and the distances to them.
    pub(crate) fn nearest(&self, targets: &Self, k: usize, norm: Norm) -> Result<(Array, A)> {
        let rule = Rule { manhattan: norm == Norm::L1, ..Rule::default() };
        let found = Search { queries: &self.shapes, targets: &targets.shapes, k, rule }.run()?;
        // The search has computed the distances already, so the formula supplies only their gradients.
        let distances = self.distances(targets, &found.indices, norm)?.attach(&found.distances)?;
        Ok((found.indices, distances))
    }

    /// Prepares the formula for the distance from each point to the `targets` in its row of `indices`.
    fn distances<'a>(&'a self, targets: &'a Self, indices: &'a Array, norm: Norm) -> Result<Call<'a, A>> {
        distances_of_pairs(&self.packed, &targets.packed, indices, norm)
    }

    /// Turns the packed results of a search into padded ones. `padding` is the index of an absent neighbour.
    fn neighbors(
        &self,
        targets: &Self,
        indices: &Array,
        distances: &A,
        padding: i32,
    ) -> Result<Neighbors<A>> {
        let dists = self.pad(distances)?;
        let idx = targets.local_indices(indices, Some(self), &dists.shape(), padding)?;

        // Cycling lets a batch of one target serve every element.
        let k = indices.shape()[1];
        let lens = Vec::from_iter(targets.layout().lens());
        let counts = lens.iter().cycle().take(self.layout().len()).map(|&len| len.min(k)).collect();
        Ok(Neighbors { dists, idx, counts })
    }
}

/// Prepares the formula for the distance from each of `queries [P, D]` to the `targets` in its row of `indices [P, K]`.
fn distances_of_pairs<'a, A: Data>(
    queries: &'a A,
    targets: &'a A,
    indices: &'a Array,
    norm: Norm,
) -> Result<Call<'a, A>> {
    let device = indices.device();
    let k = indices.shape()[1];
    let manhattan = norm == Norm::L1;
    Ok(match queries.shape()[1] {
        3 => PairDistances3dArgs { indices, queries, targets, k, manhattan, has_several: k > 1 }
            .call(device, indices.len()),
        dims => {
            let count = checked_len(&[indices.len(), dims], device)?;
            PairDistancesArgs { indices, queries, targets, dims, k, manhattan }.call(device, count)
        }
    })
}

/// Checks the arguments of a search, and returns its queries and its targets.
fn check_search<A: Data>(
    p1: PointSets<'_, A>,
    p2: PointSets<'_, A>,
    k: usize,
) -> Result<(Points<A>, Points<A>)> {
    ensure!(k > 0, "k", "expected at least 1");
    let [queries, targets] = Points::pair(["p1", "p2"], p1, p2)?;
    queries.ensure_comparable("p2", &targets)?;
    Ok((queries, targets))
}

/// Finds the K nearest points of `p2` to each point of `p1`, nearest first. The search is exact, and ties go to
/// the lowest index. A `p2` with a batch size of one serves every element of `p1`.
///
/// Up to three dimensions it uses a tree, on GPUs too, and beyond that it compares all pairs.
///
/// ```
/// use ferro3d::{Array, Device, knn_points};
///
/// let points = |rows: &[[f32; 2]]| Array::from_rows(rows, &Device::cpu());
/// let found = knn_points(&points(&[[0.0, 0.0]])?, &points(&[[3.0, 4.0], [9.0, 9.0], [0.0, 1.0]])?, 2)?;
/// assert_eq!(found.idx.to_vec::<i32>()?, [2, 0]);
/// assert_eq!(found.dists.to_vec::<f32>()?, [1.0, 25.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if K is 0, if either set is invalid as [`PointSets`] describes, if the two differ in device or
/// dimensions, if the batch size of `p2` is neither 1 nor that of `p1`, or if memory runs out.
pub fn knn_points<'a, A: Data>(
    p1: impl Into<PointSets<'a, A>>,
    p2: impl Into<PointSets<'a, A>>,
    options: impl Into<KnnOptions>,
) -> Result<Neighbors<A>> {
    let KnnOptions { k, norm } = options.into();
    let (queries, targets) = check_search(p1.into(), p2.into(), k)?;
    let (indices, distances) = queries.nearest(&targets, k, norm)?;
    queries.neighbors(&targets, &indices, &distances, 0)
}

/// For each point of `p1`, finds the first `k` points of `p2` *by index* that are nearer than `radius`, with
/// their squared distances. [`knn_gather`] gives the points themselves.
///
/// ```
/// use ferro3d::ball_query;
/// use ferro3d::prelude::*;
///
/// let points = |rows: &[[f32; 2]]| Array::from_rows(rows, &Device::cpu());
/// let targets = points(&[[0.0, 1.0], [9.0, 9.0], [0.5, 0.0]])?;
/// let found = ball_query(&points(&[[0.0, 0.0]])?, &targets, 3, 2.0)?;
/// assert_eq!(found.idx.to_vec::<i32>()?, [0, 2, -1]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `radius` is negative or NaN, and otherwise as [`knn_points`] does.
pub fn ball_query<'a, A: Data>(
    p1: impl Into<PointSets<'a, A>>,
    p2: impl Into<PointSets<'a, A>>,
    k: usize,
    radius: f32,
) -> Result<Neighbors<A>> {
    ensure!(radius >= 0.0, "radius", "must be at least 0, got {radius}");
    let (queries, targets) = check_search(p1.into(), p2.into(), k)?;
    let rule = Rule { ball: Some(radius * radius), ..Rule::default() };
    let indices = Search { queries: &queries.shapes, targets: &targets.shapes, k, rule }.run()?.indices;
    let distances = queries.distances(&targets, &indices, Norm::L2)?.run(indices.shape())?;
    queries.neighbors(&targets, &indices, &distances, -1)
}

/// Gathers `[N, L, K, C]` from the rows of `x [N, P, C]` that `idx [N, L, K]` names. The result is 0 where the
/// index is -1, and for the neighbours beyond an element's length. An `x` with a batch size of one serves all
/// elements.
///
/// Checking the indices makes the host wait for the device.
///
/// ```
/// use ferro3d::knn_gather;
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let features = Array::from_slice(&[10.0f32, 20.0, 30.0], &[1, 3, 1], &device)?;
/// let idx = Array::from_slice(&[2i32, 0, -1], &[1, 1, 3], &device)?;
/// assert_eq!(knn_gather(&features, &idx, None)?.to_vec::<f32>()?, [30.0, 10.0, 0.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `x` or `idx` has the wrong shape or batch size, if they are on different devices, if an index is not
/// an integer from -1 to `P - 1`, or if `lengths` are not one for each element of `x` and at most `P`.
pub fn knn_gather<A: Data>(x: &A, idx: &A, lengths: Option<&[usize]>) -> Result<A> {
    let [sets, width, channels] = ensure_shape("x", x, axes!["N", "P", "C"])?;
    gather_rows(&x.reshape(&[sets * width, channels])?, &flat_rows(x, idx, lengths)?)
}

/// `[N, L, K]`: the distance from each of `p1 [N, L, D]` to the points of `p2 [N, P, D]` that `idx [N, L, K]` names. It
/// is the step of [`knn_points`] that follows the search, and gives gradients for neighbours that were found earlier.
/// The result is 0 wherever that of [`knn_gather`] is.
///
/// # Errors
///
/// Fails if the points differ in dimensions or device, if `idx` lacks a row for each of `p1`, or as [`knn_gather`] does.
pub fn knn_distances<A: Data>(p1: &A, p2: &A, idx: &A, lengths: Option<&[usize]>, norm: Norm) -> Result<A> {
    let [batch, queries, dims] = ensure_shape("p1", p1, axes!["N", "L", "D"])?;
    let [sets, width, _] = ensure_shape("p2", p2, axes!["N", "P", dims])?;
    let [.., k] = ensure_shape("idx", idx, axes![batch, queries, "K"])?;
    let indices = flat_rows(p2, idx, lengths)?.view(&[batch * queries, k]);
    let (p1, p2) = (p1.reshape(&[batch * queries, dims])?, p2.reshape(&[sets * width, dims])?);
    distances_of_pairs(&p1, &p2, &indices, norm)?.run(&[batch, queries, k])
}

/// Checks the indices of [`knn_gather`], and turns them into rows of the flattened `x`, with -1 for padding.
fn flat_rows<A: Data>(x: &A, idx: &A, lengths: Option<&[usize]>) -> Result<Array> {
    let [sets, width] = [0, 1].map(|axis| x.shape()[axis]);
    let [batch, queries, k] = ensure_shape("idx", idx, axes!["N", "L", "K"])?;
    ensure!(sets == batch || sets == 1, "idx", "has batch size {batch}, but x has {sets}");
    let device = x.location()?;
    let idx = idx.as_array()?;
    // If `x` has no rows, the 0 that pads the result of `knn_points` must still be accepted.
    idx.ensure_indices("idx", width.max(1))?;

    // Without lengths, all K neighbours are real.
    let layout = Ragged::of_padded("lengths", lengths, sets, width)?;
    let lengths: Vec<i32> = layout.lens().map(|len| if lengths.is_some() { len } else { k } as i32).collect();
    let args = KnnGatherIndicesArgs {
        idx: &idx,
        lengths: &Array::from_slice(&lengths, &[sets], &device)?,
        per_element: queries * k,
        k,
        stride: if sets == 1 { 0 } else { width },
    };
    args.call(&device, idx.len()).run(idx.shape())
}
