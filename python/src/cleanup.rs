//! Cleaning up meshes and clouds, and reports on the connectivity of meshes.

use ferro3d::io::Geometry;
use ferro3d::{Array, Data, DecimateOptions, EditedMeshes, Error, Meshes, Pointclouds, Result, WeldOptions};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;
use crate::fields::Fields;
use crate::models::PyGeometry;

crate::exports!(
    weld,
    decimate,
    keep_faces,
    keep_points,
    remove_faults,
    connected_components,
    report,
    fit_unit
);

/// The fields of the new model, and the two maps and the two sources of [`EditedMeshes`].
type Edited = (Fields, [Values; 4]);

fn edit(
    py: Python<'_>,
    model: &PyGeometry,
    change: impl FnOnce(&Meshes) -> Result<EditedMeshes> + Send,
) -> PyResult<Edited> {
    run(py, || {
        let mut maps = None;
        let edited = model.0.edited(|mesh| {
            let edited = change(mesh)?;
            let EditedMeshes { vertex_map, face_map, vertex_sources, face_sources, .. } = edited.clone();
            maps = Some([vertex_map, face_map, vertex_sources, face_sources].map(Values));
            Ok(edited)
        })?;
        Ok((Fields::of_model(edited)?, maps.expect("the edit has run")))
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

/// A `share` takes the place of `max_faces`.
#[pyfunction]
fn decimate(
    py: Python<'_>,
    model: &PyGeometry,
    max_faces: usize,
    share: Option<f32>,
    max_error: f32,
    fixed_boundary: bool,
) -> PyResult<Edited> {
    let target = share.map_or(DecimateOptions::from(max_faces), DecimateOptions::share);
    let options = target.with_max_error(max_error).with_fixed_boundary(fixed_boundary);
    edit(py, model, |mesh| mesh.decimate(options))
}

#[pyfunction]
fn keep_faces(py: Python<'_>, model: &PyGeometry, mask: Values) -> PyResult<Edited> {
    edit(py, model, |mesh| mesh.keep_faces(&mask.0))
}

/// The maps of the faces are empty.
#[pyfunction]
fn keep_points(py: Python<'_>, model: &PyGeometry, mask: Values) -> PyResult<Edited> {
    run(py, || {
        let Geometry::Cloud(cloud) = &model.0.geometry else {
            return Err(Error::invalid("model", "is a mesh, and not a point cloud; use keep_faces"));
        };
        let kept = cloud.keep_points(&mask.0)?;
        let edited = model.0.edited_cloud(|_| Ok(kept.clone()))?;
        let no_faces = Array::from_slice::<i32>(&[], &[0], cloud.device())?;
        let maps = [kept.point_map, no_faces.clone(), kept.point_sources, no_faces];
        Ok((Fields::of_model(edited)?, maps.map(Values)))
    })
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
        _ => Err(Error::invalid("name", format_args!("no clean-up is called {name}"))),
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
    welds: bool,
) -> PyResult<(usize, Values, Values, Values, Values, Values, bool)> {
    run(py, || {
        let mesh = Meshes::new(&verts.0, &faces.0)?;
        let report = if welds { Geometry::Mesh(mesh).report()? } else { mesh.report()?.pop() };
        let report = report.expect("one mesh has one report");
        let upload = |indices: &[u32], shape: &[usize]| {
            let indices = Vec::from_iter(indices.iter().map(|&index| index as i32));
            Array::from_slice(&indices, shape, verts.0.device()).map(Values)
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

/// The fitted points, and the `[4, 4]` matrix for column vectors that made them.
#[pyfunction]
fn fit_unit(py: Python<'_>, points: Values, is_ball: bool) -> PyResult<(Values, Values)> {
    run(py, || {
        let cloud = Pointclouds::new(&points.0)?;
        let (fitted, transform) = if is_ball { cloud.fit_unit_ball()? } else { cloud.fit_unit_cube()? };
        let matrix = transform.matrix().reshape(&[4, 4])?.transpose(0, 1)?;
        Ok((Values(fitted.points_packed().clone()), Values(matrix)))
    })
}
