//! Each workload does what its peer does or more, and times everything that depends on positions.

use std::path::Path;

use ferro3d::*;
use safetensors::SafeTensors;

use crate::Outcome;

pub(crate) type Run = Box<dyn FnMut() -> ferro3d::Result<()>>;
type Setup = fn(&Inputs<'_>) -> Outcome<Run>;

pub(crate) const WORKLOADS: [(&str, Setup); 15] = [
    ("raster_cow", |inputs| raster(inputs, "cow", 512)),
    ("raster_bunny", |inputs| raster(inputs, "bunny", 512)),
    ("raster_dense", |inputs| raster(inputs, "dense", 1024)),
    ("silhouette", silhouette),
    ("points", points),
    ("knn", knn),
    ("chamfer", chamfer),
    ("fps", fps),
    ("point_mesh", point_mesh),
    ("sparse_conv", sparse_conv),
    ("marching_cubes", surface),
    ("icp", icp),
    ("normals", normals),
    ("load_obj", |inputs| load(inputs, "dense.obj")),
    ("load_ply", |inputs| load(inputs, "dense.ply")),
];

pub(crate) struct Inputs<'a> {
    folder: &'a Path,
    tensors: SafeTensors<'a>,
    device: Device,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(folder: &'a Path, file: &'a [u8], device: &Device) -> Outcome<Self> {
        Ok(Self { folder, tensors: SafeTensors::deserialize(file)?, device: device.clone() })
    }

    fn array<T: Element>(&self, name: &str) -> Outcome<Array> {
        let tensor = self.tensors.tensor(name)?;
        Ok(Array::from_slice(
            &bytemuck::pod_collect_to_vec::<_, T>(tensor.data()),
            tensor.shape(),
            &self.device,
        )?)
    }

    fn mesh(&self, name: &str) -> Outcome<Meshes> {
        Ok(Meshes::new(
            &self.array::<f32>(&format!("{name}_verts"))?,
            &self.array::<i32>(&format!("{name}_faces"))?,
        )?)
    }
}

/// Projects and rasterizes. Beyond llvmpipe's face and depth, it gives barycentrics and distances.
fn raster(inputs: &Inputs<'_>, name: &str, side: usize) -> Outcome<Run> {
    let (mesh, cameras) = (inputs.mesh(name)?, Cameras::orbit(2.7, 0.0, 0.0, &inputs.device)?);
    let rasterizer = MeshRasterizer::new(side);
    Ok(Box::new(move || rasterizer.rasterize(&mesh, &cameras).map(drop)))
}

/// Forward and backward, over the nearest 50 faces.
fn silhouette(inputs: &Inputs<'_>) -> Outcome<Run> {
    let (mesh, cameras) = (inputs.mesh("cow")?, Cameras::orbit(2.7, 0.0, 0.0, &inputs.device)?);
    let mesh = mesh.with_verts(&mesh.verts_packed().tracked())?;
    let renderer = SilhouetteRenderer::new(RasterizationSettings::new(256).with_faces_per_pixel(50));
    Ok(Box::new(move || renderer.render(&mesh, &cameras)?.square()?.mean()?.backward().map(drop)))
}

fn points(inputs: &Inputs<'_>) -> Outcome<Run> {
    let (cloud, cameras) =
        (Pointclouds::new(&inputs.array::<f32>("cloud")?)?, Cameras::orbit(2.7, 0.0, 0.0, &inputs.device)?);
    let rasterizer = PointsRasterizer::new(
        PointsRasterizationSettings::new(256).with_radius(0.01).with_points_per_pixel(8),
    );
    Ok(Box::new(move || rasterizer.rasterize(&cloud, &cameras).map(drop)))
}

fn knn(inputs: &Inputs<'_>) -> Outcome<Run> {
    let (queries, cloud) = (inputs.array::<f32>("queries")?, inputs.array::<f32>("cloud")?);
    Ok(Box::new(move || knn_points(&queries, &cloud, 8).map(drop)))
}

/// Forward and backward. pykdtree has only the forward pass.
fn chamfer(inputs: &Inputs<'_>) -> Outcome<Run> {
    let (x, y) = (inputs.array::<f32>("chamfer_x")?.tracked(), inputs.array::<f32>("chamfer_y")?);
    Ok(Box::new(move || chamfer_distance(&x, &y)?.backward().map(drop)))
}

fn fps(inputs: &Inputs<'_>) -> Outcome<Run> {
    let cloud = inputs.array::<f32>("cloud")?;
    Ok(Box::new(move || sample_farthest_points(&cloud, 4096).map(drop)))
}

/// Each point's distance, face, barycentrics and closest point.
fn point_mesh(inputs: &Inputs<'_>) -> Outcome<Run> {
    let (mesh, queries) = (inputs.mesh("bunny")?, Pointclouds::new(&inputs.array::<f32>("queries")?)?);
    Ok(Box::new(move || point_face_distance(&mesh, &queries, &PointMeshOptions::default()).map(drop)))
}

/// From unsorted coordinates, forward and backward to the features and the weights.
fn sparse_conv(inputs: &Inputs<'_>) -> Outcome<Run> {
    let (cells, rng) = (sparse::batched_coordinates(&[inputs.array::<i32>("voxels")?])?, &mut Rng::new(0));
    let features = rng.normal::<Array>(&[cells.shape()[0], 64], &inputs.device)?.tracked();
    let weights = rng.normal::<Array>(&[27, 64, 64], &inputs.device)?.tracked();
    Ok(Box::new(move || {
        let result = sparse::SparseTensor::new(&cells, &features)?.convolve(
            &sparse::Kernel::cube(3),
            &weights,
            None,
        )?;
        result.features().square()?.mean()?.backward().map(drop)
    }))
}

/// A welded mesh, with its values checked.
fn surface(inputs: &Inputs<'_>) -> Outcome<Run> {
    let field = inputs.array::<f32>("field")?.reshape(&[1, 256, 256, 256])?;
    Ok(Box::new(move || marching_cubes(&field, 0.0).map(drop)))
}

/// Exactly 20 steps.
fn icp(inputs: &Inputs<'_>) -> Outcome<Run> {
    let (moved, cloud) = (inputs.array::<f32>("moved")?, inputs.array::<f32>("cloud")?);
    let options = || IcpOptions::default().with_max_iterations(20).with_relative_rmse_threshold(-1.0);
    Ok(Box::new(move || iterative_closest_point(&moved, &cloud, options()).map(drop)))
}

/// With their directions chosen, which Open3D leaves out.
fn normals(inputs: &Inputs<'_>) -> Outcome<Run> {
    let cloud = inputs.array::<f32>("cloud")?;
    Ok(Box::new(move || estimate_pointcloud_normals(&cloud, 30).map(drop)))
}

/// From a file in the page cache to a checked mesh on the device.
fn load(inputs: &Inputs<'_>, name: &str) -> Outcome<Run> {
    let (path, device) = (inputs.folder.join(name), inputs.device.clone());
    Ok(Box::new(move || io::load_mesh(&path, &device).map(drop)))
}
