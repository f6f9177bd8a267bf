//! Filtering and aligning clouds, and fusing depth images.

use std::sync::Mutex;

use ferro3d::{
    Array, Cameras, Data, Error, IcpOptions, ImageSize, MarchingCubesOptions, Meshes, PixelCenter,
    Pointclouds, Result, SimilarityTransform, Textures, Tsdf, iterative_closest_point_with,
    marching_cubes_masked,
};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::errors::run;

crate::exports!(
    voxel_downsample,
    statistical_inliers,
    radius_inliers,
    oriented_normals,
    points_of_depths,
    surface_of_grid,
    icp,
    tsdf;
    PyTsdf
);

/// The mean points, the mean features, and the map from the old points to the new.
#[pyfunction]
fn voxel_downsample(
    py: Python<'_>,
    points: Values,
    features: Values,
    voxel_size: f32,
) -> PyResult<(Values, Values, Values)> {
    let thinned =
        run(py, || Pointclouds::new(&points.0)?.with_features(&features.0)?.voxel_downsample(voxel_size))?;
    let features = thinned.clouds.features_packed().expect("the cloud has features");
    Ok((Values(thinned.clouds.points_packed().clone()), Values(features.clone()), Values(thinned.point_map)))
}

#[pyfunction]
fn statistical_inliers(
    py: Python<'_>,
    points: Values,
    neighbors: usize,
    std_ratio: f32,
) -> PyResult<(Values,)> {
    run(py, || {
        Ok((Values(
            Pointclouds::new(&points.0)?.remove_statistical_outliers(neighbors, std_ratio)?.point_sources,
        ),))
    })
}

#[pyfunction]
fn radius_inliers(py: Python<'_>, points: Values, neighbors: usize, radius: f32) -> PyResult<(Values,)> {
    run(py, || {
        Ok((Values(Pointclouds::new(&points.0)?.remove_radius_outliers(neighbors, radius)?.point_sources),))
    })
}

#[pyfunction]
fn oriented_normals(
    py: Python<'_>,
    points: Values,
    neighbors: usize,
    viewpoint: Option<[f32; 3]>,
) -> PyResult<(Values,)> {
    /// More links than this would only slow the orientation down.
    const MAX_LINKS: usize = 10;
    run(py, || {
        let cloud = Pointclouds::new(&points.0)?.with_estimated_normals(neighbors)?;
        let cloud = match viewpoint {
            Some(viewpoint) => cloud.orient_normals_toward(viewpoint)?,
            None => cloud.orient_normals(neighbors.min(MAX_LINKS))?,
        };
        Ok((Values(cloud.normals_packed().expect("they were estimated").clone()),))
    })
}

/// The cameras of `depths [N, H, W]`, from OpenCV's `intrinsics [N, 3, 3]` and world-to-camera `extrinsics [N, 4, 4]`.
fn cameras_of(depths: &Array, intrinsics: &Array, extrinsics: &Array) -> Result<Cameras> {
    let &[_, height, width] = depths.shape() else {
        return Err(Error::invalid(
            "depths",
            format_args!("expected shape [N, H, W], got {:?}", depths.shape()),
        ));
    };
    let &[count, 4, 4] = extrinsics.shape() else {
        return Err(Error::invalid(
            "extrinsics",
            format_args!("expected shape [N, 4, 4], got {:?}", extrinsics.shape()),
        ));
    };
    let rows = extrinsics.narrow(1, 0, 3)?;
    let tvec = rows.narrow(2, 3, 1)?.reshape(&[count, 3])?;
    Cameras::from_opencv(
        &rows.narrow(2, 0, 3)?,
        &tvec,
        intrinsics,
        &[ImageSize { width, height }],
        PixelCenter::Integer,
    )
}

#[pyfunction]
fn points_of_depths(
    py: Python<'_>,
    depths: Values,
    intrinsics: Values,
    extrinsics: Values,
) -> PyResult<(Values,)> {
    run(py, || {
        let cameras = cameras_of(&depths.0, &intrinsics.0, &extrinsics.0)?;
        Ok((Values(Pointclouds::from_depths(&depths.0, None, &cameras)?.points_packed().clone()),))
    })
}

fn verts_and_faces(mesh: &Meshes) -> Result<(Values, Values)> {
    Ok((Values(mesh.verts_packed().clone()), Values(mesh.faces_packed()?)))
}

/// The surface of the observed part of `volume [1, D, H, W]`, in units of cells.
#[pyfunction]
fn surface_of_grid(
    py: Python<'_>,
    volume: Values,
    mask: Values,
    isolevel: f32,
) -> PyResult<(Values, Values)> {
    let options = MarchingCubesOptions::from(isolevel).with_local_coords(false);
    run(py, || verts_and_faces(&marching_cubes_masked(&volume.0, &mask.0, options)?))
}

/// The motion, the moved points, the error, the share of inliers and whether ICP converged. Without any rows of
/// `normals`, it is from point to point. The motion and `start` are `[4, 4]` matrices for column vectors.
#[pyfunction]
fn icp(
    py: Python<'_>,
    x: Values,
    y: Values,
    normals: Values,
    start: Values,
    max_distance: f32,
    max_iterations: usize,
) -> PyResult<(Values, Values, Values, Values, bool)> {
    run(py, || {
        let device = x.0.device();
        let rows = start.0.reshape(&[1, 4, 4])?.narrow(1, 0, 3)?.transpose(1, 2)?;
        let translation = rows.narrow(1, 3, 1)?.reshape(&[1, 3])?;
        let start =
            SimilarityTransform::new(&rows.narrow(1, 0, 3)?, &translation, &Array::full(&[1], 1.0, device)?)?;
        let options = IcpOptions::default()
            .with_init_transform(&start)
            .with_max_distance(max_distance)
            .with_max_iterations(max_iterations)
            .with_point_to_plane(!normals.0.is_empty());

        let mut target = Pointclouds::new(&y.0)?;
        if !normals.0.is_empty() {
            target = target.with_normals(&normals.0)?;
        }
        let found = iterative_closest_point_with(&Pointclouds::new(&x.0)?, &target, &options)?;

        let SimilarityTransform { rotation, translation, .. } = &found.transform;
        let rows = Array::concat(&[&rotation.reshape(&[3, 3])?, translation], 0)?.transpose(0, 1)?;
        let matrix = Array::concat(&[&rows, &Array::from_rows(&[[0.0, 0.0, 0.0, 1.0]], device)?], 0)?;
        Ok((
            Values(matrix),
            Values(found.points.reshape(x.0.shape())?),
            Values(found.rmse.reshape(&[])?),
            Values(found.inlier_share.reshape(&[])?),
            found.converged,
        ))
    })
}

#[pyclass(name = "Tsdf", module = "ferro3d._native", frozen)]
struct PyTsdf(Mutex<Tsdf>);

/// A grid around the `[2, 3]` corners, on their device.
#[pyfunction]
fn tsdf(py: Python<'_>, bounds: Values, voxel_size: f32, truncation: Option<f32>) -> PyResult<(PyTsdf,)> {
    run(py, || {
        let [low, high] = bounds.0.to_rows::<f32, 3>()?[..] else {
            return Err(Error::invalid(
                "bounds",
                format_args!("expected shape [2, 3], got {:?}", bounds.0.shape()),
            ));
        };
        let mut grid = Tsdf::new(low, high, voxel_size, bounds.0.device())?;
        if let Some(truncation) = truncation {
            grid = grid.with_truncation(truncation)?;
        }
        Ok((PyTsdf(Mutex::new(grid)),))
    })
}

impl PyTsdf {
    /// A panic cannot leave the grid half changed, as each change replaces it whole.
    fn grid(&self) -> std::sync::MutexGuard<'_, Tsdf> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

/// Each method first takes the grid's bounds, which tell Python's bridge the device.
#[pymethods]
impl PyTsdf {
    #[pyo3(signature = (_bounds, depths, intrinsics, extrinsics, images = None))]
    fn integrate(
        &self,
        py: Python<'_>,
        _bounds: Values,
        depths: Values,
        intrinsics: Values,
        extrinsics: Values,
        images: Option<Values>,
    ) -> PyResult<(bool,)> {
        run(py, || {
            let cameras = cameras_of(&depths.0, &intrinsics.0, &extrinsics.0)?;
            self.grid().integrate(&depths.0, images.as_ref().map(|images| &images.0), &cameras)?;
            Ok((true,))
        })
    }

    /// The vertices, the faces and any colours.
    fn mesh(&self, py: Python<'_>, _bounds: Values) -> PyResult<(Values, Values, Option<Values>)> {
        run(py, || {
            let mesh = self.grid().mesh()?;
            let (verts, faces) = verts_and_faces(&mesh)?;
            let colors = match mesh.textures() {
                Some(Textures::Vertex(colors)) => Some(Values(colors.verts_features_packed().clone())),
                _ => None,
            };
            Ok((verts, faces, colors))
        })
    }
}
