//! Sums so long that plain floats would drift.
//!
//! Each case repeats a small problem many times over shared variables. The mean of its output, and the gradient of
//! that mean, then have a closed form: they are those of one copy.

use ferro3d::sparse::{Kernel, Pooling, SparseTensor, Voxelization};
use ferro3d::transforms::*;
use ferro3d::*;

use crate::checks::*;
use crate::{Outcome, harness};

/// Makes the inputs of one case.
struct Problem {
    copies: usize,
    device: Device,
    rng: fastrand::Rng,
    variables: Vec<Array>,
}

impl Problem {
    fn variable_in(&mut self, shape: &[usize], low: f32, high: f32) -> Result<Array> {
        let variable = random(&mut self.rng, shape, low, high, &self.device)?.tracked();
        self.variables.push(variable.clone());
        Ok(variable)
    }

    fn variable(&mut self, shape: &[usize]) -> Result<Array> {
        self.variable_in(shape, 0.2, 0.9)
    }

    /// All copies of `rows`, one after another.
    fn repeated(&self, rows: &Array) -> Result<Array> {
        let mut shape = rows.shape().to_vec();
        shape[0] *= self.copies;
        let places = Array::zeros(&[self.copies, 1], &self.device)?;
        places.add(&rows.reshape(&[1, rows.len()])?)?.reshape(&shape)
    }

    fn rows(&mut self, shape: &[usize]) -> Result<Array> {
        let variable = self.variable(shape)?;
        self.repeated(&variable)
    }

    /// One cloud that has every copy of its points.
    fn cloud(&mut self) -> Result<Pointclouds> {
        Pointclouds::new(&self.rows(&[8, 3])?)
    }

    fn small_mesh(&mut self) -> Result<Meshes> {
        let sphere = ico_sphere(0, &self.device)?;
        sphere.offset_verts(&self.variable_in(&[12, 3], -0.1, 0.1)?)
    }

    /// One mesh that has every copy of its faces.
    fn mesh(&mut self) -> Result<Meshes> {
        join_meshes_as_scene(&[self.small_mesh()?.extend(self.copies)?])
    }

    fn camera(&mut self, lens: impl Into<Lens>) -> Result<Cameras> {
        let eye = self.variable_in(&[1, 3], 1.5, 2.0)?;
        Cameras::look_at(&LookAt::from_eye(&eye), lens, &self.device)
    }

    fn views(&mut self) -> Result<Cameras> {
        self.camera(FovPerspective::default())?.select(&vec![0; self.copies])
    }

    fn painted_mesh(&mut self) -> Result<Meshes> {
        self.small_mesh()?.with_textures(TexturesVertex::new(&self.variable(&[12, 3])?)?)
    }

    fn lights(&mut self) -> Result<Lights> {
        Ok(Lights::point(&self.variable_in(&[1, 3], 2.0, 3.0)?).with_diffuse_color(&self.variable(&[1, 3])?))
    }

    fn shaded(&mut self, mesh: &Meshes, shader: impl Shader) -> Result<Array> {
        let settings = RasterizationSettings::new(8).with_blur_radius(1e-2).with_faces_per_pixel(2);
        MeshRenderer::new(settings, shader).render(mesh, &self.views()?)
    }

    fn painted_points(&mut self) -> Result<Pointclouds> {
        Pointclouds::new(&self.variable_in(&[8, 3], -0.5, 0.5)?)?.with_features(&self.variable(&[8, 3])?)
    }

    fn volumes(&mut self) -> Result<Volumes> {
        Volumes::new(&self.variable(&[1, 1, 2, 2, 2])?)?.with_features(&self.variable(&[1, 2, 2, 2, 2])?)
    }

    /// Short lines of voxels that are too far apart for any kernel to join them.
    fn voxels(&mut self) -> Result<SparseTensor> {
        let cells = Vec::from_iter((0..4 * self.copies as i32).map(|at| [0, at / 4 * 8 + at % 4]));
        SparseTensor::new(&Array::from_rows(&cells, &self.device)?, &self.rows(&[4, 8])?)
    }
}

/// A name, about how many terms one copy has, and the output.
type Case = (&'static str, usize, fn(&mut Problem) -> Result<Array>);

/// One case for each way in which the library adds many terms.
const MECHANISMS: &[Case] = &[
    ("a broadcast row", 4, |p| p.rows(&[4, 3])?.mul(&p.variable(&[3])?)),
    ("gather", 4, |p| {
        let indices = Vec::from_iter((0..4 * p.copies).map(|at| [0, 2, 1, 2][at % 4]));
        p.variable(&[3, 2])?.gather(&Array::from_slice(&indices, &[indices.len()], &p.device)?)
    }),
    ("a thin matmul", 4, |p| p.rows(&[4, 3])?.matmul(&p.variable(&[3, 2])?)),
    ("a tiled matmul", 16, |p| p.rows(&[4, 8])?.matmul(&p.variable(&[8, 8])?)),
    ("an uneven batch", 16, |p| {
        let target = Pointclouds::new(&p.variable(&[2, 3])?)?;
        let clouds = join_pointclouds_as_batch(&[p.cloud()?, target.scale(2.0)?])?;
        chamfer_distance(&clouds, &target.extend(2)?)
    }),
    ("the points of a voxel", 16, |p| {
        let cloud = p.cloud()?;
        Ok(Voxelization::from_points(&cloud, 1.0)?
            .merge(cloud.points_packed(), Pooling::Average)?
            .features()
            .clone())
    }),
    ("a convolution", 32, |p| {
        let (weights, bias) = (p.variable(&[3, 8, 2])?, p.variable(&[2])?);
        Ok(p.voxels()?.convolve(&Kernel::cube(3), &weights, Some(&bias))?.features().clone())
    }),
];

const ARRAYS: &[Case] = &[
    ("add", 4, |p| p.rows(&[4, 3])?.add(&p.variable(&[3])?)),
    ("sub", 4, |p| p.rows(&[4, 3])?.sub(&p.variable(&[1])?)),
    ("div", 4, |p| p.rows(&[4, 3])?.div(&p.variable(&[3])?)),
    ("add_scaled", 4, |p| p.rows(&[4, 3])?.add_scaled(&p.variable(&[3])?, 0.3)),
    ("unary functions", 8, |p| {
        let x = p.rows(&[4, 1])?.abs()?.sqrt()?.exp()?.log()?.sin()?.cos()?;
        x.sigmoid()?.tanh()?.relu()?.clamp(0.0, 1.0)?.affine(2.0, 1.0)
    }),
    ("sum_axis", 4, |p| p.rows(&[4, 3])?.sum_axis(0)?.affine(1.0 / p.copies as f32, 0.0)),
    ("concat and narrow", 4, |p| Array::concat(&[&p.rows(&[4, 2])?, &p.rows(&[4, 1])?], 1)?.narrow(1, 1, 2)),
    ("a long inner product", 16, |p| {
        let left = p.rows(&[1, 8])?.reshape(&[8 * p.copies])?;
        let left = Array::zeros(&[8, 1], &p.device)?.add(&left)?;
        left.matmul(&p.rows(&[8, 8])?)?.affine(1.0 / p.copies as f32, 0.0)
    }),
    ("mse and l1", 4, |p| {
        mse_loss(&p.rows(&[4, 3])?, &p.rows(&[4, 3])?)?.add(&l1_loss(&p.rows(&[4])?, &p.rows(&[4])?)?)
    }),
    ("rotations", 16, |p| {
        let quaternions = matrix_to_quaternion(&euler_angles_to_matrix(&p.rows(&[2, 3])?, "XYZ")?)?;
        let turned = quaternion_multiply(&quaternions, &axis_angle_to_quaternion(&p.variable(&[1, 3])?)?)?;
        let matrices = rotation_6d_to_matrix(&matrix_to_rotation_6d(&quaternion_to_matrix(&turned)?)?)?;
        quaternion_apply(&turned, &so3_log_map(&matrices)?)
    }),
    ("se3", 16, |p| se3_log_map(&se3_exp_map(&p.rows(&[2, 6])?)?)),
    ("Transform3d", 4, |p| {
        let transform = Transform3d::identity(&p.device)?
            .scale(&p.variable(&[1, 3])?)?
            .translate(&p.variable(&[1, 3])?)?;
        transform.transform_points(&p.rows(&[4, 3])?)?.add(&transform.transform_normals(&p.rows(&[4, 3])?)?)
    }),
    ("a pinhole", 4, |p| {
        let lens = Calibrated::perspective(&p.variable(&[1, 2])?, &p.variable(&[1, 2])?)
            .with_skew(&p.variable(&[1])?);
        let (cameras, points) = (p.camera(lens)?, p.rows(&[4, 3])?);
        cameras.transform_points(&points)?.add(&cameras.unproject_points(&points)?)
    }),
    ("a fisheye", 16, |p| {
        let lens = Fisheye::new(&p.variable(&[1, 2])?, [0.0; 2]).with_radial_params(&p.variable_in(
            &[1, 6],
            0.0,
            0.01,
        )?);
        p.camera(lens)?.transform_points(&p.rows(&[4, 3])?)
    }),
    ("harmonics", 16, |p| HarmonicEmbedding::new(2).forward(&p.rows(&[4, 3])?)),
];

const CLOUDS: &[Case] = &[
    ("offset and scale", 8, |p| {
        Ok(p.cloud()?.offset(&p.variable(&[3])?)?.scale(&p.variable(&[1])?)?.points_packed().clone())
    }),
    ("bounding boxes", 8, |p| p.cloud()?.bounding_boxes()),
    ("knn", 16, |p| Ok(knn_points(&p.cloud()?, &p.variable(&[5, 3])?, 2)?.dists)),
    ("ball_query", 16, |p| Ok(ball_query(&p.cloud()?, &p.variable(&[5, 3])?, 2, 2.0)?.dists)),
    ("knn_gather", 16, |p| {
        let targets = p.variable(&[1, 5, 3])?;
        knn_gather(&targets, &knn_points(&p.cloud()?, &targets, 2)?.idx, None)
    }),
    ("hausdorff", 16, |p| hausdorff_distance(&p.cloud()?, &p.variable(&[5, 3])?)),
    ("farthest points", 32, |p| Ok(sample_farthest_points(&p.cloud()?, 3)?.points)),
    ("normals", 256, |p| estimate_pointcloud_normals(&p.rows(&[1, 8, 3])?, 5)),
    ("alignment", 32, |p| {
        let (x, y) = (p.cloud()?, p.cloud()?);
        let options = AlignmentOptions::default().with_estimate_scale(true);
        Ok(corresponding_points_alignment_with(&x, &y, None, &options)?.translation)
    }),
    ("points to faces", 32, |p| Ok(point_face_distance(&p.small_mesh()?, &p.cloud()?)?.dists)),
    ("points to edges", 32, |p| Ok(point_edge_distance(&p.small_mesh()?, &p.cloud()?)?.dists)),
];

const MESHES: &[Case] = &[
    ("faces to points", 64, |p| {
        Ok(face_point_distance(&p.mesh()?, &Pointclouds::new(&p.variable(&[5, 3])?)?)?.dists)
    }),
    ("edges to points", 64, |p| {
        Ok(edge_point_distance(&p.mesh()?, &Pointclouds::new(&p.variable(&[5, 3])?)?)?.dists)
    }),
    ("areas", 32, |p| p.mesh()?.faces_areas_packed()),
    ("vertex normals", 32, |p| p.mesh()?.verts_normals_packed()?.add(&p.variable(&[3])?)?.exp()),
    ("edge loss", 32, |p| mesh_edge_loss(&p.mesh()?)),
    ("uniform smoothing", 32, |p| mesh_laplacian_smoothing(&p.mesh()?, LaplacianMethod::Uniform)),
    ("cotangent smoothing", 32, |p| mesh_laplacian_smoothing(&p.mesh()?, LaplacianMethod::Cot)),
    ("normal consistency", 32, |p| mesh_normal_consistency(&p.mesh()?)),
    ("a Laplacian's product", 64, |p| norm_laplacian(&p.mesh()?)?.matmul(&p.rows(&[12, 2])?)),
    ("subdivision", 128, |p| {
        let mesh = p.mesh()?;
        SubdivideMeshes::new(&mesh)?.apply(&mesh)?.faces_areas_packed()
    }),
    ("taubin", 128, |p| {
        taubin_smoothing_with(&p.mesh()?, &TaubinOptions::default().with_iterations(1))?.faces_areas_packed()
    }),
    ("graph convolution", 64, |p| {
        let (weights, bias, mesh) = (p.variable(&[2, 3])?, p.variable(&[2])?, p.mesh()?);
        GraphConv::new((&weights, &bias), (&weights, &bias))?
            .forward(mesh.verts_packed(), &mesh.edges_packed()?)
    }),
    ("vert_align", 32, |p| vert_align(&[&p.variable(&[1, 2, 3, 3])?], &p.mesh()?.scale_verts(0.5)?)),
    ("marching cubes", 64, |p| Ok(marching_cubes(&p.rows(&[1, 2, 2, 3])?, 0.55)?.verts_packed().clone())),
];

const IMAGES: &[Case] = &[
    ("soft Phong", 256, |p| {
        let (mesh, lights) = (p.painted_mesh()?, p.lights()?);
        let blend =
            BlendParams::default().with_sigma(1e-2).with_gamma(0.1).with_background_color(&p.variable(&[3])?);
        p.shaded(&mesh, SoftPhongShader::default().with_lights(lights).with_blend_params(blend))
    }),
    ("Gouraud", 256, |p| {
        let (mesh, lights) = (p.painted_mesh()?, p.lights()?);
        p.shaded(&mesh, HardGouraudShader::default().with_lights(lights))
    }),
    ("an atlas, flat", 256, |p| {
        let mesh = p.small_mesh()?.with_textures(TexturesAtlas::new(&p.variable(&[20, 2, 2, 3])?)?)?;
        p.shaded(&mesh, HardFlatShader::default())
    }),
    ("a map", 256, |p| {
        let mesh = p.small_mesh()?;
        let maps =
            TexturesUv::new(&p.variable(&[1, 4, 4, 3])?, &[p.variable(&[12, 2])?], &[mesh.faces_packed()?])?;
        p.shaded(
            &mesh.with_textures(maps.with_sampling(SamplingMode::Trilinear))?,
            HardUnlitShader::default(),
        )
    }),
    ("soft depth", 256, |p| {
        let mesh = p.small_mesh()?;
        p.shaded(&mesh, SoftDepthShader::default().with_blend_params(BlendParams::default().with_sigma(1e-2)))
    }),
    ("antialiasing", 256, |p| {
        MeshRenderer::new(8, HardUnlitShader::default())
            .with_antialiasing(true)
            .render(&p.painted_mesh()?, &p.views()?)
    }),
    ("silhouettes", 256, |p| {
        SilhouetteRenderer::new(8).with_sigma(1e-2).render(&p.small_mesh()?, &p.views()?)
    }),
    ("points", 256, |p| {
        let settings = PointsRasterizationSettings::new(8).with_radius(0.4).with_points_per_pixel(2);
        PointsRenderer::new(settings, Compositor::Alpha).render(&p.painted_points()?, &p.views()?)
    }),
    ("spheres", 256, |p| {
        let renderer = SphereRenderer::new(8).with_radius(0.4).with_points_per_pixel(2);
        renderer
            .with_blend_params(BlendParams::default().with_gamma(0.5))
            .render(&p.painted_points()?, &p.views()?)
    }),
    ("an image's samples", 4, |p| {
        let places = p.rows(&[4, 2])?;
        ndc_grid_sample(&p.variable(&[1, 2, 3, 3])?, &places.reshape(&[1, 4 * p.copies, 2])?)
    }),
    ("a volume's samples", 8, |p| {
        Ok(p.volumes()?.sample(&p.rows(&[4, 3])?.affine(0.5, 0.0)?.reshape(&[1, 4 * p.copies, 3])?)?.0)
    }),
    ("splatting", 32, |p| {
        let cloud = p.cloud()?.scale(0.5)?.with_features(&p.rows(&[8, 2])?)?;
        let empty = Volumes::new(&Array::zeros(&[1, 1, 2, 2, 2], &p.device)?)?;
        add_pointclouds_to_volumes(&cloud, &empty)?.densities().affine(1.0 / p.copies as f32, 0.0)
    }),
    ("marching rays", 16, |p| {
        Raymarcher::emission_absorption().march(&p.rows(&[2, 4, 1])?, Some(&p.rows(&[2, 4, 2])?))
    }),
];

const VOXELS: &[Case] = &[
    ("a channelwise convolution", 16, |p| {
        Ok(p.voxels()?
            .convolve_channelwise(&Kernel::cube(3), &p.variable(&[3, 8])?, None)?
            .features()
            .clone())
    }),
    ("pooling", 16, |p| {
        Ok(p.voxels()?.pool(&Kernel::cube(2).with_stride(2), Pooling::Max)?.features().clone())
    }),
    ("global pooling", 16, |p| Ok(p.voxels()?.global_pool(Pooling::Average)?.features().clone())),
    ("broadcasting", 16, |p| Ok(p.voxels()?.broadcast(&p.variable(&[1, 8])?)?.features().clone())),
    ("instance norm", 32, |p| p.voxels()?.instance_norm(1e-3)?.features().exp()),
    ("interpolation", 32, |p| {
        let corners = Array::from_rows(&[[0, 0, 0, 0], [0, 1, 1, 1]], &p.device)?;
        SparseTensor::new(&corners, &p.variable(&[2, 2])?)?.interpolate(&p.cloud()?)
    }),
];

/// The mean square of a case's output, and then its gradient to each variable that has one.
fn results(case: &Case, copies: usize, device: &Device) -> Result<Vec<Vec<f32>>> {
    let mut problem = Problem { copies, device: device.clone(), rng: seeded(0), variables: Vec::new() };
    let loss = case.2(&mut problem)?.square()?.mean()?;
    let gradients = loss.backward()?;
    let gradients = problem.variables.iter().filter_map(|variable| gradients.get(variable));
    [&loss].into_iter().chain(gradients).map(Array::to_vec).collect()
}

fn assert_no_drift(cases: &[Case], terms: usize, device: &Device) -> Outcome {
    let mut drifts = Vec::new();
    for case @ &(name, terms_per_copy, _) in cases {
        harness::at_case(name);
        let (one, many) = (results(case, 1, device)?, results(case, terms / terms_per_copy, device)?);
        assert!(one.len() > 1 && one.len() == many.len());
        let largest = |values: &[f32]| values.iter().fold(0.0, |size, value| value.abs().max(size));
        assert!(one[1..].iter().any(|gradient| largest(gradient) > 0.0), "no gradient is tested");
        for (index, (want, got)) in one.iter().zip(&many).enumerate() {
            let is_close = |(value, got): &(&f32, &f32)| (*got - *value).abs() <= 5e-5 * largest(want);
            if let Some((value, got)) = want.iter().zip(got).find(|pair| !is_close(pair)) {
                drifts.push(format!(
                    "{name}: result {index}, of size {}, has {got} for {value}",
                    largest(want)
                ));
            }
        }
        device.release_cached_memory();
    }
    assert!(drifts.is_empty(), "{drifts:#?}");
    Ok(())
}

/// The number of terms. Software GPUs take fewer, over which a plain float still drifts far beyond the tolerance.
fn terms_on(device: &Device) -> usize {
    if device.info().is_software && device.backend() != Backend::Cpu { 1 << 19 } else { 1 << 22 }
}

fn is_long_run() -> bool {
    std::env::var_os("FERRO3D_LONG").is_some()
}

#[apply(device_test!)]
fn no_way_of_adding_drifts(device: &Device) -> Outcome {
    assert_no_drift(MECHANISMS, terms_on(device), device)
}

#[apply(device_test!)]
fn no_op_drifts(device: &Device) -> Outcome {
    if !is_long_run() {
        return harness::skip("FERRO3D_LONG", "it takes minutes");
    }
    assert_no_drift(&[MECHANISMS, ARRAYS, CLOUDS, MESHES, IMAGES, VOXELS].concat(), terms_on(device), device)
}

#[apply(device_test!)]
fn a_bias_of_thirty_million_rows_has_a_gradient_of_a_third(device: &Device) -> Outcome {
    let rows = if is_long_run() || device.backend() == Backend::Cpu { 30_000_000 } else { 1_000_000 };
    let bias = Array::zeros(&[3], device)?.tracked();
    let mean = Array::full(&[rows, 3], 0.1, device)?.add(&bias)?.mean()?;
    assert_close(&mean.affine(10.0, -1.0)?, &[0.0], 1e-5);
    assert_close(&mean.backward()?.of(&bias)?.affine(3.0, -1.0)?, &[0.0; 3], 1e-5);

    let cloud = Pointclouds::new(&Array::zeros(&[1_000_000, 3], device)?)?.offset(&bias)?;
    assert_close(&cloud.points_packed().mean()?.backward()?.of(&bias)?.affine(3.0, -1.0)?, &[0.0; 3], 1e-5);
    Ok(())
}

#[apply(device_test!)]
fn the_mean_of_a_far_voxel_is_inside_it(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    let points = Vec::from_iter((0..10_000).map(|_| [1.0, 5e6 + between(rng, 0.0, 1.6), 1.0]));
    let want = points.iter().map(|point| f64::from(point[1])).sum::<f64>() / 1e4;
    let points = Array::from_rows(&points, device)?;
    let means = Voxelization::from_points(&points, 2.0)?
        .merge(&points, Pooling::Average)?
        .features()
        .to_vec::<f32>()?;
    assert!(means.len() == 3 && (f64::from(means[1]) - want).abs() <= 0.5, "{means:?}");
    Ok(())
}
