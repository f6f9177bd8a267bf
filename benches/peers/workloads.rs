//! Single ops. Each does what its peer does or more, and times everything that depends on positions.

use ferro3d::*;

use crate::{Inputs, Outcome, Run, Workload};

pub(crate) const ALL: [Workload; 28] = [
    ("raster_cow", |inputs, device| raster(inputs, device, "cow", 512)),
    ("raster_bunny", |inputs, device| raster(inputs, device, "bunny", 512)),
    ("raster_dense", |inputs, device| raster(inputs, device, "dense", 1024)),
    ("raster_coarse", |inputs, device| raster(inputs, device, "coarse", 1024)),
    ("phong_frame", phong_frame),
    ("silhouette", silhouette),
    ("points", points),
    ("gaussians", gaussians),
    ("knn", |inputs, device| knn(inputs, device, ["queries", "cloud"])),
    ("knn_uniform", |inputs, device| knn(inputs, device, ["uniform"; 2])),
    ("knn_clustered", |inputs, device| knn(inputs, device, ["clustered"; 2])),
    ("knn_features", |inputs, device| knn(inputs, device, ["features"; 2])),
    ("chamfer", |inputs, device| chamfer(inputs, device, ["chamfer_x", "chamfer_y"])),
    ("chamfer_small", |inputs, device| chamfer(inputs, device, ["small_x", "small_y"])),
    ("fps", |inputs, device| fps(inputs, device, "cloud", 4096)),
    ("fps_small", |inputs, device| fps(inputs, device, "small_x", SMALL_SAMPLES)),
    ("point_mesh", point_mesh),
    ("rays_camera", |inputs, device| rays(inputs, device, ["camera_origins", "camera_directions"])),
    ("rays_random", |inputs, device| rays(inputs, device, ["box_points", "random_directions"])),
    ("signed_distance", signed_distance),
    ("decimate", decimate),
    ("sparse_conv", |inputs, device| sparse_conv(inputs, device, DType::F32)),
    ("sparse_conv_bf16", |inputs, device| sparse_conv(inputs, device, DType::BF16)),
    ("marching_cubes", surface),
    ("icp", icp),
    ("normals", normals),
    ("load_obj", |inputs, device| load(inputs, device, "dense.obj")),
    ("load_ply", |inputs, device| load(inputs, device, "dense.ply")),
];

pub(crate) const NEIGHBORS: usize = 8;
pub(crate) const SMALL_SAMPLES: usize = 512;
pub(crate) const CHANNELS: usize = 64;

/// A run whose result is dropped.
pub(crate) fn run_of<T>(mut work: impl FnMut() -> Result<T> + 'static) -> Outcome<Run> {
    Ok(Box::new(move || Ok(work().map(drop)?)))
}

fn front_view(device: &Device) -> Result<Cameras> {
    Cameras::orbit(2.7, 0.0, 0.0, device)
}

/// Projects and rasterizes. Beyond llvmpipe's face and depth, it gives barycentrics and distances.
fn raster(inputs: &Inputs, device: &Device, name: &str, side: usize) -> Outcome<Run> {
    let (mesh, cameras) = (inputs.mesh(name, device)?, front_view(device)?);
    let rasterizer = MeshRasterizer::new(inputs.side(side));
    run_of(move || rasterizer.rasterize(&mesh, &cameras))
}

/// In floats, and with the normals worked out anew. llvmpipe has 8 bits, and is given the normals.
fn phong_frame(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (mesh, cameras, map) =
        (inputs.mesh("cow", device)?, front_view(device)?, inputs.array("texture", device)?);
    let maps = map.reshape(&[&[1], map.shape()].concat())?;
    let mesh = mesh.with_textures(TexturesUv::new(
        &maps,
        &[inputs.array("cow_uvs", device)?],
        &[mesh.faces_packed()?],
    )?)?;
    let shader = HardPhongShader::default().with_lights(Lights::point([2.0, 2.0, 3.0]));
    let renderer = MeshRenderer::new(inputs.side(512), shader);
    run_of(move || renderer.render(&mesh, &cameras))
}

/// Forward and backward, over the nearest 50 faces.
fn silhouette(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (mesh, cameras) = (inputs.mesh("cow", device)?, front_view(device)?);
    let mesh = mesh.with_verts(&mesh.verts_packed().tracked())?;
    let renderer =
        SilhouetteRenderer::new(RasterizationSettings::new(inputs.side(256)).with_faces_per_pixel(50));
    run_of(move || renderer.render(&mesh, &cameras)?.square()?.mean()?.backward())
}

fn points(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (cloud, cameras) = (Pointclouds::new(&inputs.array("cloud", device)?)?, front_view(device)?);
    let settings =
        PointsRasterizationSettings::new(inputs.side(256)).with_radius(0.01).with_points_per_pixel(8);
    let rasterizer = PointsRasterizer::new(settings);
    run_of(move || rasterizer.rasterize(&cloud, &cameras))
}

fn knn(inputs: &Inputs, device: &Device, [queries, cloud]: [&str; 2]) -> Outcome<Run> {
    let (queries, cloud) = (inputs.array(queries, device)?, inputs.array(cloud, device)?);
    run_of(move || knn_points(&queries, &cloud, NEIGHBORS))
}

/// Forward and backward. The k-d trees among the peers have only the forward pass.
fn chamfer(inputs: &Inputs, device: &Device, [x, y]: [&str; 2]) -> Outcome<Run> {
    let (x, y) = (inputs.array(x, device)?.tracked(), inputs.array(y, device)?);
    run_of(move || chamfer_distance(&x, &y)?.backward())
}

fn fps(inputs: &Inputs, device: &Device, name: &str, count: usize) -> Outcome<Run> {
    let (cloud, count) = (inputs.array(name, device)?, inputs.count(count));
    run_of(move || sample_farthest_points(&cloud, count))
}

/// Each point's distance, face, barycentrics and closest point.
fn point_mesh(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (mesh, queries) =
        (inputs.mesh("bunny", device)?, Pointclouds::new(&inputs.array("queries", device)?)?);
    run_of(move || point_face_distance(&mesh, &queries))
}

/// Builds the index, and gives each ray's distance, face, barycentrics and point.
fn rays(inputs: &Inputs, device: &Device, [origins, directions]: [&str; 2]) -> Outcome<Run> {
    let mesh = inputs.mesh("cubed", device)?;
    let (origins, directions) = (inputs.array(origins, device)?, inputs.array(directions, device)?);
    run_of(move || MeshIndex::new(&mesh)?.cast_rays(&origins, &directions))
}

/// Builds the index, and takes the signs from winding numbers. Open3D takes them from one ray each.
fn signed_distance(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (mesh, points) = (inputs.mesh("cubed", device)?, inputs.array("box_points", device)?);
    run_of(move || MeshIndex::new(&mesh)?.signed_distances(&points))
}

/// To a tenth of the faces, with the maps between the old mesh and the new.
fn decimate(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let mesh = inputs.mesh("cubed", device)?;
    run_of(move || mesh.decimate(DecimateOptions::share(0.1)))
}

/// From unsorted coordinates, forward and backward to the features and the weights.
fn sparse_conv(inputs: &Inputs, device: &Device, dtype: DType) -> Outcome<Run> {
    let (cells, rng) = (sparse::batched_coordinates(&[inputs.array("voxels", device)?])?, &mut Rng::new(0));
    let features = rng.normal::<Array>(&[cells.shape()[0], CHANNELS], device)?.cast(dtype)?.tracked();
    let weights = rng.normal::<Array>(&[27, CHANNELS, CHANNELS], device)?.tracked();
    run_of(move || {
        let result = sparse::SparseTensor::new(&cells, &features)?.convolve(
            &sparse::Kernel::cube(3),
            &weights,
            None,
        )?;
        result.features().square()?.mean()?.backward()
    })
}

/// A welded mesh, with its values checked.
fn surface(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let field = inputs.array("field", device)?;
    let field = field.reshape(&[&[1], field.shape()].concat())?;
    run_of(move || marching_cubes(&field, 0.0))
}

/// Exactly 20 steps.
fn icp(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (moved, cloud) = (inputs.array("moved", device)?, inputs.array("cloud", device)?);
    let options = || IcpOptions::default().with_max_iterations(20).with_relative_rmse_threshold(-1.0);
    run_of(move || iterative_closest_point_with(&moved, &cloud, &options()))
}

/// With their directions chosen, which Open3D leaves out.
fn normals(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let cloud = inputs.array("cloud", device)?;
    run_of(move || estimate_pointcloud_normals(&cloud, 30))
}

/// From a file in the page cache to a checked mesh on the device.
fn load(inputs: &Inputs, device: &Device, name: &str) -> Outcome<Run> {
    let (path, device) = (inputs.folder.join(name), device.clone());
    run_of(move || io::load_mesh(&path, &device))
}

fn gaussians(inputs: &Inputs, device: &Device) -> Outcome<Run> {
    let (scene, cameras) = inputs.splats(device)?;
    let parts = [
        scene.means_packed(),
        scene.quaternions_packed(),
        scene.scales_packed(),
        scene.opacities_packed(),
        scene.colors_packed(),
    ];
    let [means, quaternions, scales, opacities, colors] = parts.map(Array::tracked);
    let scene = Gaussians::new(&means, &quaternions, &scales, &opacities, &colors)?;
    let renderer = GaussianRenderer::new(inputs.side(512));
    Ok(Box::new(move || Ok(renderer.render(&scene, &cameras)?.colors.mean()?.backward().map(drop)?)))
}
