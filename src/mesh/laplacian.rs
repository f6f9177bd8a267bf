//! The Laplacians of meshes, as sparse matrices over the packed vertices.

use crate::array::{Array, Data, Mirrored, axes, checked_len, differentiable, ensure_shape};
use crate::device::host;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::{Meshes, Result};

/// Bounds the cotangents of a sliver: twice a face's area counts as at least this fraction of its squared edge lengths.
const SLIVER_RATIO: f32 = 1e-6;

/// A square sparse matrix in coordinate (COO) form. No two entries have the same row and column.
#[derive(Clone, Debug)]
pub struct SparseMatrix<A: Data = Array> {
    /// `[entries, 2]`: the row and the column of each entry.
    places: Mirrored,
    values: A,
    size: usize,
}

/// Multiplies a sparse matrix by a dense one, with one element for each channel of each entry.
#[apply(differentiable!)]
fn sparse_multiply(
    out: &mut Outputs,
    #[mirrored] places: Table<Int, 2>,
    values: Table<Float, 1>,
    dense: Table<Float, 1>,
    #[uniform] width: Int,
) {
    let (entry, channel) = element_index().div_rem(width);
    let [row, column] = places.row(entry);
    let term = values.at(entry) * dense.at(column * width + channel);
    out.accumulate("product", &[(row * width + channel, [term])]);
}

impl<A: Data> SparseMatrix<A> {
    /// The number of rows, and of columns.
    pub fn size(&self) -> usize {
        self.size
    }

    /// `[entries, 2]`: the row and the column of each entry.
    pub fn indices(&self) -> Result<A> {
        A::from_array(&self.places.on(&self.values.location()?)?)
    }

    /// `[entries]`: the value of each entry.
    pub fn values(&self) -> &A {
        &self.values
    }

    /// This matrix times `dense [size, C]`.
    ///
    /// # Errors
    ///
    /// Fails if `dense` has another number of rows, or is on another device.
    pub fn matmul(&self, dense: &A) -> Result<A> {
        let [_, width] = ensure_shape("dense", dense, axes![self.size, "C"])?;
        let device = self.values.location()?;
        let terms = checked_len(&[self.places.shape()[0], width], &device)?;
        let args = SparseMultiplyArgs { places: &self.places, values: &self.values, dense, width };
        args.call(&device, terms).run(&[self.size, width])
    }

    /// The matrix with each edge's weight on both sides of the diagonal.
    fn symmetric(meshes: &Meshes<A>, weights: &A) -> Result<Self> {
        let places = Mirrored::rows(host::all_of(both_ways(meshes)?)?);
        Ok(Self { places, values: A::concat(&[weights, weights], 0)?, size: meshes.topology().verts.total() })
    }
}

/// Lists every edge as `[a, b]`, and then every edge again as `[b, a]`.
fn both_ways<A: Data>(meshes: &Meshes<A>) -> Result<impl Iterator<Item = [u32; 2]>> {
    let ends = meshes.topology().edges()?.ends.host::<[u32; 2]>().iter().copied();
    Ok(ends.clone().chain(ends.map(|[a, b]| [b, a])))
}

/// The uniform Laplacian: -1 on the diagonal, and `1 / degree` for each neighbour in a vertex's row.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let sphere = ico_sphere(1, &Device::cpu())?;
/// let matrix = ferro3d::laplacian(&sphere)?;
///
/// // Each row sums to 0, so a constant has no Laplacian.
/// let ones = Array::full(&[matrix.size(), 1], 1.0, sphere.device())?;
/// assert!(matrix.matmul(&ones)?.abs()?.mean()?.item()? < 1e-6);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn laplacian<A: Data>(meshes: &Meshes<A>) -> Result<SparseMatrix<A>> {
    let size = meshes.topology().verts.total();
    let mut degrees = host::zeros::<f32>(size)?;
    for [row, _] in both_ways(meshes)? {
        degrees[row as usize] += 1.0;
    }

    let mut diagonal = host::generated(size, |_| -1.0f32)?;
    let (mut places, mut values) = (Vec::new(), Vec::new());
    let entries = size + 2 * meshes.topology().edges()?.layout.total();
    host::reserve(&mut places, entries)?;
    host::reserve(&mut values, entries)?;
    for [row, column] in both_ways(meshes)? {
        let weight = 1.0 / degrees[row as usize];
        // A face that repeats a vertex makes it its own neighbour.
        if row == column {
            diagonal[row as usize] += weight;
        } else {
            places.push([row, column]);
            values.push(weight);
        }
    }
    places.extend((0..size as u32).map(|vertex| [vertex; 2]));
    values.extend(diagonal);

    let values = A::from_array(&Array::from_slice(&values, &[values.len()], meshes.device())?)?;
    Ok(SparseMatrix { places: Mirrored::rows(places), values, size })
}

/// Returns the cotangent of a face's angle at each corner, and the face's area. A sliver's cotangents stay finite.
pub(crate) fn cotangents([a, b, c]: [Vector3<Float>; 3]) -> ([Float; 3], Float) {
    let (ab, bc, ca) = (b - a, c - b, a - c);
    let twice_area = ab.cross(bc).length();
    let divisor = twice_area.max((ab.dot(ab) + bc.dot(bc) + ca.dot(ca)) * SLIVER_RATIO);
    let cotangents = [ca.dot(ab), ab.dot(bc), bc.dot(ca)].map(|dot| (-dot).div_or_zero(divisor));
    (cotangents, twice_area * 0.5)
}

/// Adds the cotangent at each corner of a face to the opposite edge, which `edges` names, and the face's area to
/// each of its vertices.
#[apply(differentiable!)]
fn cotangent_weights(
    out: &mut Outputs,
    #[mirrored] faces: [Int; 3],
    #[mirrored] edges: [Int; 3],
    verts: Table<Float, 3>,
) {
    let (cotangents, area) = cotangents(faces.map(|corner| verts.row(corner).into()));
    out.accumulate("weights", &[0, 1, 2].map(|corner| (edges[corner], [cotangents[corner]])));
    out.accumulate("areas", &faces.map(|corner| (corner, [area])));
}

#[apply(differentiable!)]
fn invert_or_zero(out: &mut Outputs, values: Float) {
    out.store("inverses", [Float::from(1.0).div_or_zero(values)]);
}

/// Returns the cotangent Laplacian, and the inverse area `[ΣV, 1]` of each vertex. Both have gradients.
///
/// Each edge's entry is the sum of the cotangents of the angles opposite it, and there is no diagonal. A vertex's
/// area is that of all its faces.
pub fn cot_laplacian<A: Data>(meshes: &Meshes<A>) -> Result<(SparseMatrix<A>, A)> {
    let topology = meshes.topology();
    let device = meshes.device();
    let edges = topology.edges()?;
    let count = topology.verts.total();
    let args = CotangentWeightsArgs {
        faces: &topology.corners,
        edges: &edges.of_faces,
        verts: meshes.checked_verts()?,
    };
    let [weights, areas] =
        args.call(device, topology.faces.total()).run_all([&[edges.layout.total()], &[count, 1]])?;
    let inverse_areas = InvertOrZeroArgs { values: &areas }.call(device, count).run(&[count, 1])?;
    Ok((SparseMatrix::symmetric(meshes, &weights)?, inverse_areas))
}

/// The matrix whose entry for each edge is one over the edge's length, or 0 if that length is 0. It has a gradient.
pub fn norm_laplacian<A: Data>(meshes: &Meshes<A>) -> Result<SparseMatrix<A>> {
    let lengths = meshes.edges_lengths_packed()?;
    let shape = lengths.shape();
    let weights = InvertOrZeroArgs { values: &lengths }.call(meshes.device(), shape[0]).run(&shape)?;
    SparseMatrix::symmetric(meshes, &weights)
}
