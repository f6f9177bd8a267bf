//! Queries about the surface and the inside of a mesh.

use ferro3d::{
    Array, Data, MeshIndex, Meshes, RayOptions, Result, Rng, VoxelFill, VoxelizeOptions, interop,
    voxelize_meshes,
};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;

crate::exports!(mesh_index, voxelize, volumetric_iou; PyMeshIndex);

/// Each query takes the vertices that are to get its gradients. If none are wanted, it is given an array without rows.
#[pyclass(name = "MeshIndex", module = "ferro3d._native", frozen)]
struct PyMeshIndex(MeshIndex);

#[pyfunction]
fn mesh_index(py: Python<'_>, verts: Values, faces: Values, opening_angle: f32) -> PyResult<(PyMeshIndex,)> {
    run(py, || {
        // The index outlives the call, so it must not borrow Python's memory.
        let mesh = Meshes::new(&interop::exclusive(verts.0)?, &faces.0)?;
        Ok((PyMeshIndex(MeshIndex::new(&mesh)?.with_opening_angle(opening_angle)?),))
    })
}

impl PyMeshIndex {
    fn over(&self, verts: &Values) -> Result<MeshIndex> {
        if verts.0.is_empty() { Ok(self.0.clone()) } else { self.0.with_verts(&verts.0) }
    }
}

#[pymethods]
impl PyMeshIndex {
    fn closest_points(
        &self,
        py: Python<'_>,
        verts: Values,
        points: Values,
    ) -> PyResult<(Values, Values, Values, Values)> {
        let found = run(py, || self.over(&verts)?.closest_points(&points.0))?;
        Ok([found.dists, found.idx, found.points, found.bary_coords].map(Values).into())
    }

    fn cast_rays(
        &self,
        py: Python<'_>,
        verts: Values,
        origins: Values,
        directions: Values,
        range: [f32; 2],
    ) -> PyResult<(Values, Values, Values, Values)> {
        let options = RayOptions::default().with_range(range[0], range[1]);
        let hits = run(py, || self.over(&verts)?.cast_rays_with(&origins.0, &directions.0, &options))?;
        Ok([hits.distances, hits.idx, hits.points, hits.bary_coords].map(Values).into())
    }

    fn occluded(
        &self,
        py: Python<'_>,
        verts: Values,
        origins: Values,
        directions: Values,
        range: [f32; 2],
    ) -> PyResult<(Values,)> {
        let options = RayOptions::default().with_range(range[0], range[1]);
        run(py, || Ok((Values(self.over(&verts)?.occluded_with(&origins.0, &directions.0, &options)?),)))
    }

    fn winding_numbers(&self, py: Python<'_>, verts: Values, points: Values) -> PyResult<(Values,)> {
        run(py, || Ok((Values(self.over(&verts)?.winding_numbers(&points.0)?),)))
    }

    fn contains(&self, py: Python<'_>, verts: Values, points: Values) -> PyResult<(Values,)> {
        run(py, || Ok((Values(self.over(&verts)?.contains(&points.0)?),)))
    }

    fn signed_distances(&self, py: Python<'_>, verts: Values, points: Values) -> PyResult<(Values,)> {
        run(py, || Ok((Values(self.over(&verts)?.signed_distances(&points.0)?),)))
    }
}

/// The `[R, R, R]` occupancies, and the `[2, 3]` outer corners of the grid.
#[pyfunction]
fn voxelize(
    py: Python<'_>,
    verts: Values,
    faces: Values,
    resolution: usize,
    bounds: Option<[[f32; 3]; 2]>,
    is_surface: bool,
) -> PyResult<(Values, Values)> {
    let fill = if is_surface { VoxelFill::Surface } else { VoxelFill::Solid };
    let mut options = VoxelizeOptions::from(resolution).with_fill(fill);
    if let Some([low, high]) = bounds {
        options = options.with_bounds(low, high);
    }
    run(py, || {
        let volumes = voxelize_meshes(&Meshes::new(&verts.0, &faces.0)?, options)?;
        let ends = Array::from_rows(&[[-1.0; 3], [1.0; 3]], verts.0.device())?;
        let corners = volumes.with_align_corners(false).local_to_world_coords(&ends)?;
        Ok((Values(volumes.densities().reshape(&[resolution; 3])?), Values(corners.reshape(&[2, 3])?)))
    })
}

#[pyfunction]
fn volumetric_iou(
    py: Python<'_>,
    verts1: Values,
    faces1: Values,
    verts2: Values,
    faces2: Values,
    samples: usize,
    seed: u64,
) -> PyResult<(Values,)> {
    run(py, || {
        let (first, second) = (Meshes::new(&verts1.0, &faces1.0)?, Meshes::new(&verts2.0, &faces2.0)?);
        Ok((Values(ferro3d::volumetric_iou(&first, &second, samples, &mut Rng::new(seed))?.reshape(&[])?),))
    })
}
