//! Cleaning up meshes, and reports on their connectivity.

use ferro3d::io::Geometry;
use ferro3d::{Data, DecimateOptions, EditedMeshes, Meshes, Pointclouds, Result, WeldOptions};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;
use crate::models::{Fields, PyGeometry};

crate::exports!(weld, decimate, keep_faces, remove_faults, connected_components, report, fit_unit);

/// The fields of the new model, its warnings, and the two maps and the two sources of [`EditedMeshes`].
type Edited = (Fields, Vec<String>, [Values; 4]);

fn edit(
    py: Python<'_>,
    model: &PyGeometry,
    change: impl FnOnce(&Meshes) -> Result<EditedMeshes> + Send,
) -> PyResult<Edited> {
    run(py, || {
        let mut maps = None;
        let mut edited = model.0.edited(|mesh| {
            let edited = change(mesh)?;
            let EditedMeshes { vertex_map, face_map, vertex_sources, face_sources, .. } = edited.clone();
            maps = Some([vertex_map, face_map, vertex_sources, face_sources].map(Values));
            Ok(edited)
        })?;
        let Geometry::Mesh(mesh) = &edited.geometry else { unreachable!("an edit gives a mesh") };
        let fields = Fields::of_mesh(mesh, edited.uvs.as_ref(), &mut edited.warnings)?;
        Ok((fields, edited.warnings, maps.expect("the edit has run")))
    })
}

#[pyfunction]
fn weld(
    py: Python<'_>,
    model: &PyGeometry,
    tolerance: Option<f32>,
    color_seams: bool,
    cleans: bool,
) -> PyResult<Edited> {
    let options =
        tolerance.map_or_else(WeldOptions::default, WeldOptions::from).with_color_seams(color_seams);
    edit(py, model, |mesh| if cleans { mesh.clean(options) } else { mesh.weld(options) })
}

#[pyfunction]
fn decimate(
    py: Python<'_>,
    model: &PyGeometry,
    faces: usize,
    max_error: f32,
    fixed_boundary: bool,
) -> PyResult<Edited> {
    let options = DecimateOptions::from(faces).with_max_error(max_error).with_fixed_boundary(fixed_boundary);
    edit(py, model, |mesh| mesh.decimate(options))
}

#[pyfunction]
fn keep_faces(py: Python<'_>, model: &PyGeometry, mask: Values) -> PyResult<Edited> {
    edit(py, model, |mesh| mesh.keep_faces(&mask.0))
}

/// Runs the clean-up of this name, which takes no options.
#[pyfunction]
fn remove_faults(py: Python<'_>, model: &PyGeometry, name: &str) -> PyResult<Edited> {
    edit(py, model, |mesh| match name {
        "remove_unused_verts" => mesh.remove_unused_verts(),
        "remove_degenerate_faces" => mesh.remove_degenerate_faces(),
        "remove_repeated_faces" => mesh.remove_repeated_faces(),
        "keep_largest_component" => mesh.keep_largest_component(),
        "orient_faces" => mesh.orient_faces(),
        _ => Err(ferro3d::Error::invalid("name", format_args!("no clean-up is called {name}"))),
    })
}

#[pyfunction]
fn connected_components(py: Python<'_>, verts: Values, faces: Values) -> PyResult<(Values,)> {
    run(py, || Ok((Values(Meshes::new(&verts.0, &faces.0)?.connected_components()?.labels),)))
}

/// The fields of a mesh's report, in their order.
#[pyfunction]
fn report(
    py: Python<'_>,
    verts: Values,
    faces: Values,
) -> PyResult<(usize, Values, Values, Values, Values, Values, bool)> {
    run(py, || {
        let report = Meshes::new(&verts.0, &faces.0)?.report()?.remove(0);
        let upload = |indices: &[u32], shape: &[usize]| {
            let indices = Vec::from_iter(indices.iter().map(|&index| index as i32));
            ferro3d::Array::from_slice(&indices, shape, verts.0.device()).map(Values)
        };
        let edges = |edges: &[[u32; 2]]| upload(edges.as_flattened(), &[edges.len(), 2]);
        let list = |indices: &[u32]| upload(indices, &[indices.len()]);
        Ok((
            report.components,
            edges(&report.boundary_edges)?,
            edges(&report.non_manifold_edges)?,
            edges(&report.miswound_edges)?,
            list(&report.degenerate_faces)?,
            list(&report.unused_verts)?,
            report.is_watertight,
        ))
    })
}

/// The fitted points, and the `[4, 4]` matrix for row vectors that made them.
#[pyfunction]
fn fit_unit(py: Python<'_>, points: Values, is_ball: bool) -> PyResult<(Values, Values)> {
    run(py, || {
        let cloud = Pointclouds::new(&points.0)?;
        let (fitted, transform) = if is_ball { cloud.fit_unit_ball()? } else { cloud.fit_unit_cube()? };
        Ok((Values(fitted.points_packed().clone()), Values(transform.matrix().reshape(&[4, 4])?)))
    })
}
