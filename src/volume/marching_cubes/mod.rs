//! Marching cubes (Lorensen and Cline, 1987): the surface on which a grid of values crosses a level.
//!
//! [`cells`] finds the crossed cells, [`faces`] looks up their triangles in [`table`], and [`weld`] merges the
//! vertices that coincide. A formula then places each vertex on its edge, which gives the gradients.

mod cells;
mod faces;
mod table;
mod weld;

use std::sync::Arc;

use faces::{GridEdge, triangulate_cells};

pub use table::CubeCases;

use crate::array::{Array, Data, argument_group, axes, differentiable, ensure_shape, forward_only};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table};
use crate::math::Real;
use crate::structures::{Ragged, Topology};
use crate::{Meshes, Result};

/// Where the surface crosses an edge of the grid, inside a formula.
struct Crossing {
    /// The grid points at the edge's ends, in the whole batch.
    ends: [Int; 2],
    /// How far along the edge the crossing lies, from 0 at the first end to 1 at the second.
    fraction: Float,
    /// For each of x, y and z: the coordinate of the first end, whether the edge runs along that axis, and the grid's
    /// size.
    axes: Vec<(Float, Bool, Float)>,
}

/// The arguments of a formula with one element for each crossed edge.
#[apply(argument_group!)]
struct CrossedEdges {
    /// Each row is a [`GridEdge`].
    edges: [Int; 2],
    #[constant]
    levels: Table<Float, 1>,
    values: Table<Float, 1>,
    /// The depth, height and width.
    #[uniform]
    size: [Int; 3],
}

impl CrossedEdges {
    fn get(self) -> Crossing {
        let [at, axis] = self.edges;

        // Splitting the flat index into x, y and z leaves the batch element in `rest`. `step` is the offset from the
        // first end of the edge to the second.
        let mut rest = at;
        let mut stride = Int::from(1);
        let mut step = Int::from(0);
        let mut axes = Vec::new();
        for (index, len) in (0..).zip(self.size.into_iter().rev()) {
            let (outer, place) = rest.div_rem(len);
            axes.push((place.to_float(), axis.equals(index), len.to_float()));
            rest = outer;
            step = axis.equals(index).select(stride, step);
            stride = stride * len;
        }

        let level = self.levels.at(rest).detach();
        let ends = [at, at + step];
        let [first, second] = ends.map(|end| self.values.at(end));

        // Some fields mark inside and outside with the largest floats, whose difference would overflow.
        let is_moderate = first.abs().max(second.abs()).at_most(Float::from(1e30));
        let scale = is_moderate.select(Float::from(1.0), Float::from(1.0 / 256.0));
        let [level, first, second] = [level, first, second].map(|value| value * scale);
        Crossing { ends, fraction: (level - first).div_or_zero(second - first), axes }
    }
}

/// The position of each vertex, in grid points or, if `is_local`, from -1 to 1.
#[apply(differentiable!)]
fn place_crossings(out: &mut Outputs, crossed: CrossedEdges, #[uniform] is_local: Bool) {
    let Crossing { fraction, axes, .. } = crossed.get();
    let vertex = [0, 1, 2].map(|index| {
        let (place, is_along, len) = axes[index];
        let position = place + fraction.keep_if(is_along, 0.0);
        is_local.select(position * 2.0 / (len - 1.0) - 1.0, position)
    });
    out.store("verts", vertex);
}

/// The grid point that each vertex lies on, to within `margin` of an edge's length, or -1 if there is none.
#[apply(forward_only!)]
fn crossings_at_points(out: &mut Outputs, crossed: CrossedEdges, #[uniform] margin: Float) {
    let Crossing { ends, fraction, .. } = crossed.get();
    let at_second = (-fraction + 1.0).at_most(margin).select(ends[1], (-1).into());
    out.store("points", [fraction.at_most(margin).select(ends[0], at_second)]);
}

/// The options of [`marching_cubes`]. A number converts to them, as the level.
#[derive(Clone, Copy, Debug)]
pub struct MarchingCubesOptions {
    isolevel: Option<f32>,
    local_coords: bool,
}

/// The level is halfway between each grid's least and greatest value.
impl Default for MarchingCubesOptions {
    fn default() -> Self {
        Self { isolevel: None, local_coords: true }
    }
}

impl From<f32> for MarchingCubesOptions {
    fn from(isolevel: f32) -> Self {
        Self { isolevel: Some(isolevel), ..Self::default() }
    }
}

impl MarchingCubesOptions {
    /// Sets whether vertices go from -1 to 1 along each axis, which is the default, or count grid points.
    pub fn with_local_coords(self, local_coords: bool) -> Self {
        Self { local_coords, ..self }
    }
}

/// Extracts the isosurface of each grid in `[N, D, H, W]`, whose axes are z, y and x. Normals point to the greater
/// values, which is outward for a signed distance. Negate densities first.
///
/// Faces share their vertices, every face has area, and the mesh is watertight except where it leaves the grid. The
/// vertices have gradients to the values. A grid that never crosses the level gives an empty mesh.
///
/// The device finds the crossed cells and places the vertices. The host builds the faces.
///
/// ```
/// use ferro3d::{Array, Device, marching_cubes};
///
/// let values = Vec::from_iter((0..27).map(|at| f32::from(at == 13)));
/// let octahedron = marching_cubes(&Array::from_slice(&values, &[1, 3, 3, 3], &Device::cpu())?, 0.5)?;
/// assert_eq!((octahedron.num_verts_per_mesh(), octahedron.num_faces_per_mesh()), (vec![6], vec![8]));
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the grids have another shape or fewer than 2 points along an axis, or if a value or the level is not
/// finite.
pub fn marching_cubes<A: Data>(vol_batch: &A, options: impl Into<MarchingCubesOptions>) -> Result<Meshes<A>> {
    extract(vol_batch, options.into(), None, None)
}

/// As [`marching_cubes`], only in the cells whose eight corners were observed. `mask` has the shape of the grids, and is
/// 0 where a value is unknown. Such a value may be anything, even NaN, and does not count for the default level.
///
/// The mesh is open where it meets unobserved space.
///
/// ```
/// use ferro3d::{Array, Device, marching_cubes_masked};
///
/// let grid = |value: fn(usize) -> bool| {
///     let values = Vec::from_iter((0..27).map(|at| f32::from(value(at))));
///     Array::from_slice(&values, &[1, 3, 3, 3], &Device::cpu())
/// };
/// // One corner of the grid is unknown, so the octahedron around its centre loses one of its eight faces.
/// let mesh = marching_cubes_masked(&grid(|at| at == 13)?, &grid(|at| at != 0)?, 0.5)?;
/// assert_eq!(mesh.num_faces_per_mesh(), [7]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails as [`marching_cubes`] does, and if `mask` has another shape or device.
pub fn marching_cubes_masked<A: Data>(
    vol_batch: &A,
    mask: &A,
    options: impl Into<MarchingCubesOptions>,
) -> Result<Meshes<A>> {
    let [batch, depth, height, width] = ensure_shape("vol_batch", vol_batch, axes!["N", "D", "H", "W"])?;
    ensure_shape("mask", mask, axes![batch, depth, height, width])?;
    mask.ensure_on("mask", &vol_batch.location()?)?;
    let is_unobserved = mask.as_mask()?.equal(0.0)?;
    extract(&mask.select(vol_batch, 0.0)?, options.into(), None, Some(&is_unobserved))
}

/// As [`marching_cubes`], with the triangles of another table of cases, so that the faces are those of the program that
/// the table is from. They come cell by cell, in the table's order. No vertices are merged, so a value that equals the
/// level gives faces without area.
///
/// The whole op is [`marching_cubes`], which has a table of its own and suits most programs.
///
/// # Errors
///
/// Fails as [`marching_cubes`] does.
pub fn marching_cubes_by_cases<A: Data>(
    vol_batch: &A,
    cases: &CubeCases,
    options: impl Into<MarchingCubesOptions>,
) -> Result<Meshes<A>> {
    extract(vol_batch, options.into(), Some(cases), None)
}

/// `is_unobserved` is 1 at the grid points whose cells get no faces.
fn extract<A: Data>(
    vol_batch: &A,
    options: MarchingCubesOptions,
    cases: Option<&CubeCases>,
    is_unobserved: Option<&Array>,
) -> Result<Meshes<A>> {
    let [batch, size @ ..] = ensure_shape("vol_batch", vol_batch, axes!["N", "D", "H", "W"])?;
    ensure!(
        size.iter().all(|&len| len > 1),
        "vol_batch",
        "needs at least 2 points along each axis, got {size:?}"
    );
    let values = vol_batch.as_array()?;
    let len = size.iter().product::<usize>();
    let non_finite = values.first_non_finite()?;
    ensure!(non_finite.is_none(), "vol_batch", "element {} is not finite", non_finite.unwrap_or(0) / len);
    ensure!(options.isolevel.is_none_or(f32::is_finite), "isolevel", "must be finite");

    let device = values.device();
    let levels = match options.isolevel {
        Some(level) => Array::from_slice(&[level], &[1], device)?,
        None => midranges(&values.detach().view(&[batch, len]), is_unobserved)?,
    };
    let triangles = cases.map_or(&table::TRIANGLES[..], |cases| &cases.0);
    let unobserved = is_unobserved.map(Array::values::<f32>).transpose()?;
    let (mut edges, mut faces) =
        triangulate_cells(&cells::crossed(&values, &levels)?, triangles, size, unobserved.as_deref())?;
    if unobserved.is_some() {
        weld::drop_unused_vertices(&mut edges, &mut faces)?;
    }

    if cases.is_none() {
        // A vertex this close to a grid point could round to it, given the precision of the largest coordinate.
        let margin = f32::EPSILON * size.into_iter().max().unwrap_or(0) as f32;
        let crossed = CrossedEdgesArgs {
            edges: &Array::from_rows(&edges, device)?,
            levels: &levels,
            values: &values,
            size,
        };
        let grid_points =
            CrossingsAtPointsArgs { crossed, margin }.call(device, edges.len()).run(&[edges.len()])?;
        weld::at_grid_points(&grid_points.values()?, &mut edges, &mut faces)?;
    }

    let (num_verts, num_faces) = mesh_sizes(&edges, &faces, batch, len)?;

    let crossed = CrossedEdgesArgs {
        edges: &Array::from_rows(&edges, device)?,
        levels: &levels,
        values: vol_batch,
        size,
    };
    let verts = PlaceCrossingsArgs { crossed, is_local: options.local_coords }
        .call(device, edges.len())
        .run(&[edges.len(), 3])?;
    Meshes::assemble(verts, Arc::new(Topology::new(num_verts, num_faces, faces)), None)
}

/// The number of vertices and of faces in each of `batch` grids of `len` points. Both lists are ordered by grid.
fn mesh_sizes(edges: &[GridEdge], faces: &[[u32; 3]], batch: usize, len: usize) -> Result<(Ragged, Ragged)> {
    let mut vertex_starts = Vec::new();
    let mut face_starts = Vec::new();
    for element in 0..=batch {
        let first_vertex = edges.partition_point(|edge| (edge[0] as usize) < element * len);
        vertex_starts.push(first_vertex);
        face_starts.push(faces.partition_point(|face| (face[0] as usize) < first_vertex));
    }

    let sizes = |starts: &[usize]| Ragged::new("vol_batch", starts.windows(2).map(|pair| pair[1] - pair[0]));
    Ok((sizes(&vertex_starts)?, sizes(&face_starts)?))
}

/// The value halfway between the least and the greatest observed value of each row.
fn midranges(rows: &Array, is_unobserved: Option<&Array>) -> Result<Array> {
    let observed_or = |filler: f32| match is_unobserved {
        Some(is_unobserved) => is_unobserved.view(rows.shape()).select(filler, rows),
        None => Ok(rows.clone()),
    };
    let least = observed_or(f32::MAX)?.min_axis(1)?;
    let greatest = observed_or(f32::MIN)?.max_axis(1)?;
    // Each is halved first, so that their sum cannot overflow.
    least.affine(0.5, 0.0)?.add_scaled(&greatest, 0.5)
}
