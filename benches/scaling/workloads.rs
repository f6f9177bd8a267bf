//! One job for each family of ops, with its backward pass if it has one.

use ferro3d::sparse::{Kernel, Pooling, Voxelization};
use ferro3d::*;

use crate::scenes::Scene;

pub type Workload = fn(&Scene) -> Result<()>;

pub const WORKLOADS: &[(&str, Workload)] = &[
    ("knn", |scene| knn_points(&packed(&scene.points)?, &packed(&scene.targets)?, 8).map(drop)),
    ("ball_query", |scene| {
        ball_query(&packed(&scene.points)?, &packed(&scene.targets)?, 8, 8.0 / scene.side as f32).map(drop)
    }),
    ("chamfer", |scene| backward(chamfer_distance(&scene.points, &scene.targets)?)),
    ("hausdorff", |scene| backward(hausdorff_distance(&scene.points, &scene.targets)?)),
    ("fps", |scene| sample_farthest_points(&scene.points, 512).map(drop)),
    ("normals", |scene| estimate_pointcloud_normals(&packed(&scene.points)?, 16).map(drop)),
    ("alignment", |scene| {
        backward(corresponding_points_alignment(&scene.points, &scene.targets, None)?.translation)
    }),
    ("point_mesh", |scene| backward(point_face_distance(&scene.meshes, &scene.targets)?.dists)),
    ("mesh_point", |scene| backward(face_point_distance(&scene.meshes, &scene.targets)?.dists)),
    ("regularizers", |Scene { meshes, .. }| {
        let smoothing = mesh_laplacian_smoothing(meshes, LaplacianMethod::Cot)?;
        backward(smoothing.add(&mesh_edge_loss(meshes)?)?.add(&mesh_normal_consistency(meshes)?)?)
    }),
    ("subdivision", |Scene { meshes, .. }| {
        backward(SubdivideMeshes::new(meshes)?.apply(meshes)?.verts_normals_packed()?)
    }),
    ("sampling", |scene| {
        let count = scene.side.pow(2) / scene.meshes.len();
        backward(sample_points_from_meshes(&scene.meshes, count, &mut Rng::new(0))?.bounding_boxes()?)
    }),
    ("split_join", |Scene { meshes, .. }| {
        backward(join_meshes_as_batch(&meshes.split(&vec![1; meshes.len()])?)?.verts_packed().clone())
    }),
    ("raster", |scene| {
        MeshRasterizer::new(scene.side).rasterize(&one_mesh(scene)?, &cameras(scene)?).map(drop)
    }),
    ("silhouette", |scene| {
        let renderer = SilhouetteRenderer::new(scene.side).with_sigma(0.5 / scene.side.pow(2) as f32);
        backward(renderer.render(&one_mesh(scene)?, &cameras(scene)?)?)
    }),
    ("points", |scene| {
        let settings = PointsRasterizationSettings::new(scene.side).with_radius(2.0 / scene.side as f32);
        PointsRasterizer::new(settings).rasterize(&packed(&scene.points)?, &cameras(scene)?).map(drop)
    }),
    ("splatting", |Scene { points, side, .. }| {
        let side = (side.pow(2) as f32).cbrt() as usize;
        let volumes = Volumes::new(&Array::zeros(&[1, 1, side, side, side], points.device())?)?;
        let cloud = packed(points)?.with_features(points.points_packed())?;
        let filled = add_pointclouds_to_volumes(&cloud, &volumes.with_voxel_size(3.0 / side as f32)?)?;
        backward(filled.densities().square()?)
    }),
    ("sparse_conv", |Scene { points, side, .. }| {
        let voxels = Voxelization::from_points(points, 8.0 / *side as f32)?
            .merge(points.points_packed(), Pooling::Average)?;
        let weights = Array::full(&[27, 3, 16], 1.0, points.device())?.tracked();
        backward(voxels.convolve(&Kernel::cube(3), &weights, None)?.instance_norm(1e-5)?.features().clone())
    }),
];

fn backward(output: Array) -> Result<()> {
    output.sum()?.backward().map(drop)
}

/// All points as one cloud, for ops whose results are padded or are a picture for each cloud.
fn packed(clouds: &Pointclouds) -> Result<Pointclouds> {
    Pointclouds::new(clouds.points_packed())
}

fn one_mesh(scene: &Scene) -> Result<Meshes> {
    if scene.meshes.len() == 1 {
        Ok(scene.meshes.clone())
    } else {
        join_meshes_as_scene(std::slice::from_ref(&scene.meshes))
    }
}

fn cameras(scene: &Scene) -> Result<Cameras> {
    Cameras::orbit(2.7, 40.0, 0.0, scene.meshes.device())
}
