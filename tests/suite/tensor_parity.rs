//! Ops whose gradients have no recorded case: on arrays they match differences, and on tensors, arrays.

use ferro3d::low_level::*;
use ferro3d::torch::cuda_is_available;
use ferro3d::*;
use tch::Tensor;

use crate::Outcome;
use crate::checks::*;

const POINTS: usize = 12;

/// Each is a function of `[1, POINTS, 3]`.
type Function<A> = fn(&A, &Device) -> Result<A>;

fn constant<A: Data>(shape: &[usize], device: &Device) -> Result<A> {
    A::from_array(&random(&mut seeded(131), shape, -1.0, 1.0, device)?)
}

fn row<A: Data>(values: &[f32], device: &Device) -> Result<A> {
    A::from_array(&Array::from_slice(values, &[1, values.len()], device)?)
}

fn cameras<A: Data>(offsets: &A, device: &Device) -> Result<Cameras<A>> {
    let orbit = Cameras::<A>::orbit(3.0, vec![0.0, 40.0, -30.0], vec![0.0, 100.0, 230.0], device)?;
    orbit.with_pose(orbit.rotation(), &orbit.translation().add(&offsets.narrow(1, 0, 3)?.reshape(&[3, 3])?)?)
}

fn bumpy_sphere<A: Data>(offsets: &A, device: &Device) -> Result<Meshes<A>> {
    ico_sphere(0, device)?.convert::<A>()?.offset_verts(&offsets.affine(0.1, 0.0)?.reshape(&[POINTS, 3])?)
}

fn functions<A: Data>() -> [(&'static str, Function<A>); 26] {
    [
        ("cameras alignment", |x, device| {
            let (source, target) = (cameras(x, device)?, cameras(&constant(&[1, 3, 3], device)?, device)?);
            corresponding_cameras_alignment(&source, &target)?.centers()
        }),
        ("pnp", |x, device| {
            let view = constant::<A>(&[1, POINTS, 3], device)?.affine(1.0, 4.0)?;
            let images = view.narrow(2, 0, 2)?.div(&view.narrow(2, 2, 1)?)?;
            Ok(efficient_pnp(&view.add_scaled(x, 0.05)?.affine(1.0, -4.0)?, &images, None)?.x_cam)
        }),
        ("icp", |x, device| {
            let target: A = constant(&[1, POINTS, 3], device)?;
            Ok(iterative_closest_point(&target.add_scaled(x, 0.05)?, &target)?.points)
        }),
        ("normals", |x, device| {
            // Flattened, as a round cloud has no normal.
            let sides = A::from_array(&Array::from_rows(&[[0.3, 0.2, 0.03]], device)?)?;
            let tilt = A::from_array(&transforms::so3_exp_map(&Array::from_slice(
                &[0.7, -0.6, 0.2],
                &[3],
                device,
            )?)?)?;
            estimate_pointcloud_normals(&x.mul(&sides)?.matmul(&tilt)?, POINTS)
        }),
        ("smoothing", |x, device| {
            let sphere = bumpy_sphere(x, device)?;
            Ok(taubin_smoothing_with(&sphere, &TaubinOptions::default().with_iterations(1))?
                .verts_packed()
                .share())
        }),
        ("marching cubes", |x, device| {
            let values = constant::<A>(&[1, 3, 3, 4], device)?.affine(1e3, 0.0)?.clamp(-1.0, 1.0)?;
            Ok(marching_cubes(&values.add_scaled(&x.reshape(&[1, 3, 3, 4])?, 0.3)?, 0.0)?
                .verts_packed()
                .share())
        }),
        ("cubify", |x, device| {
            let (voxels, colors) = (constant::<A>(&[1, 2, 2, 3], device)?, x.reshape(&[1, 3, 2, 2, 3])?);
            match cubify(&voxels, CubifyOptions::from(-0.9).with_features(&colors))?.textures() {
                Some(Textures::Atlas(atlas)) => Ok(atlas.atlas_packed().share()),
                _ => Err(Error::invalid("cubify", "gave no atlas")),
            }
        }),
        ("random rays", |x, device| {
            let sampler = Raysampler::monte_carlo(5, [-1.0; 2], [1.0; 2]).with_steps(3, 1.0, 2.0);
            sampler.with_stratified_sampling(true).sample(&cameras(x, device)?, &mut Rng::new(0))?.points()
        }),
        ("ndc_grid_sample", |x, _| ndc_grid_sample(&x.reshape(&[1, 3, 3, 4])?, &x.narrow(2, 0, 2)?)),
        ("vocabulary", |x, _| {
            let mixed = x.greater(0.0)?.select(&x.abs()?.powf(1.5)?, &x.cross(&x.narrow(1, 0, 1)?)?)?;
            A::concat(&[&mixed.transpose(1, 2)?.normalize()?.min_axis(1)?, &x.powf(3.0)?.max_axis(2)?], 1)
        }),
        ("mesh index", |x, device| {
            let index = MeshIndex::new(&bumpy_sphere(x, device)?)?;
            let (points, directions) = (x.affine(0.3, 0.0)?, constant::<A>(&[POINTS, 3], device)?);
            let masks = index.contains(&points)?.add(&index.occluded(&points, &directions)?)?;
            let lengths =
                index.cast_rays(&points, &directions)?.distances.add(&index.signed_distances(&points)?)?;
            lengths.mul(&masks)?.add(&index.closest_points(&points)?.dists)
        }),
        ("solids", |x, device| {
            let sphere = ico_sphere(0, device)?.convert::<A>()?;
            let iou = volumetric_iou(&sphere, &sphere.scale_verts(0.8)?, 50, &mut Rng::new(0))?;
            x.mul(&iou)?.add(&voxelize_meshes(&sphere, 3)?.densities().mean()?)
        }),
        ("clean-up", |x, device| {
            let sphere =
                bumpy_sphere(x, device)?.with_textures(TexturesVertex::new(&x.reshape(&[POINTS, 3])?)?)?;
            let doubled = join_meshes_as_scene(&[sphere.clone(), sphere])?.clean(0.0)?;
            let edited = doubled
                .then(Meshes::orient_faces)?
                .then(Meshes::keep_largest_component)?
                .then(|mesh| mesh.decimate(20))?;
            edited.meshes.fit_unit_cube()?.0.verts_packed().gather(&edited.vertex_map)
        }),
        ("clouds", |x, device| {
            let cloud = Pointclouds::new(bumpy_sphere(x, device)?.verts_packed())?;
            let cloud = cloud
                .with_normals(cloud.points_packed())?
                .orient_normals(4)?
                .orient_normals_toward([0.0; 3])?;
            let kept = cloud.remove_radius_outliers(2, 2.0)?;
            let kept = kept.then(|cloud| cloud.remove_statistical_outliers(4, 9.0))?.clouds;
            // This keeps the points off the voxels' sides, and near enough to zero for floats to resolve a step.
            Ok(kept.offset([0.25; 3])?.voxel_downsample(2.0)?.clouds.points_packed().share())
        }),
        ("transformed clouds", |x, device| {
            let points = x.reshape(&[POINTS, 3])?;
            let cloud = Pointclouds::new(&points)?.with_normals(&points.sin()?)?;
            let shift = points.narrow(0, 0, 1)?;
            let rotation = transforms::so3_exp_map(&shift)?;
            let transform = SimilarityTransform::new(&rotation, &shift, &constant(&[1], device)?)?;
            let moved = transform.transform_clouds(&cloud)?;
            moved.points_packed().add(moved.normals_packed().expect("the cloud has normals"))
        }),
        ("depths", |x, device| {
            let cameras = cameras(&constant(&[1, 3, 3], device)?, device)?;
            let depths = x.reshape(&[3, 3, 4])?.affine(0.5, 3.0)?;
            Tsdf::new([-1.0; 3], [1.0; 3], 0.5, device)?.integrate(&depths, None, &cameras)?;
            Ok(Pointclouds::from_depths(&depths, None, &cameras)?.points_packed().share())
        }),
        ("point to plane", |x, device| {
            let target = Pointclouds::new(&constant::<A>(&[POINTS, 3], device)?)?;
            let target = target.with_normals(&target.points_packed().affine(7.0, 0.0)?.sin()?)?;
            let options = IcpOptions::default().with_point_to_plane(true).with_max_distance(0.5);
            iterative_closest_point_with(&target.points_padded()?.add_scaled(x, 0.002)?, &target, &options)?
                .points
                .add(x)
        }),
        ("large steps", |x, device| {
            LargeSteps::new(&ico_sphere(0, device)?, 1.0)?.to_verts(&x.reshape(&[POINTS, 3])?)
        }),
        ("scores", |x, device| {
            let images = x
                .reshape(&[POINTS, 3])?
                .matmul(&constant(&[3, POINTS], device)?)?
                .reshape(&[1, POINTS, POINTS, 1])?
                .sigmoid()?;
            let targets = images.transpose(1, 2)?;
            let chamfer = chamfer_l1_distance(&x.narrow(1, 0, 2)?, &x.narrow(1, 2, 2)?)?.reshape(&[1])?;
            A::concat(&[&ssim(&images, &targets)?, &psnr(&images, &targets)?, &chamfer], 0)
        }),
        ("integrated embedding", |x, _| HarmonicEmbedding::new(2).forward_integrated(x, &x.square()?)),
        ("knn_distances", |x, device| {
            let targets: A = constant(&[1, POINTS, 3], device)?;
            knn_distances(x, &targets, &knn_points(&targets, &targets, 3)?.idx, None, Norm::L2)
        }),
        ("point_triangle_distance", |x, device| {
            let triangles: A = constant(&[POINTS, 3, 3], device)?;
            point_triangle_distance(&x.reshape(&[POINTS, 3])?, &triangles, &PointMeshOptions::default())
        }),
        ("sample_pdf_at", |x, device| {
            let bins: A = row(&[0.0, 1.0, 3.0], device)?;
            x.mul(&sample_pdf_at(&bins, &row(&[1.0, 3.0], device)?, &row(&[0.1, 0.4, 0.8], device)?, 0.0)?)
        }),
        ("marching_cubes_by_cases", |x, device| {
            let mut cases = vec![Vec::new(); 256];
            cases[1].push([[0, 4], [2, 0], [0, 1]]);
            let offsets = x.reshape(&[1, 3 * POINTS])?.narrow(1, 0, 8)?;
            let values =
                row::<A>(&[0.0, 1.0, 1.2, 9.0, 1.4, 9.0, 9.0, 9.0], device)?.add_scaled(&offsets, 0.3)?;
            let mesh =
                marching_cubes_by_cases(&values.reshape(&[1, 2, 2, 2])?, &CubeCases::new(&cases)?, 0.5)?;
            Ok(mesh.verts_packed().share())
        }),
        ("fragments from faces, and sigmoid_alpha", |x, device| {
            let verts = Array::from_rows(&[[-0.9, -0.8, 2.0], [0.9, -0.7, 2.5], [0.1, 0.9, 3.0]], device)?;
            let triangle = Meshes::new(&verts, &Array::from_rows(&[[0, 1, 2]], device)?)?.convert::<A>()?;
            let settings = RasterizationSettings::new(8);
            let faces = rasterize_meshes(&triangle, &settings)?.pix_to_face()?;

            let moved = triangle.offset_verts(&x.narrow(1, 0, 3)?.reshape(&[3, 3])?.affine(0.2, 0.0)?)?;
            let fragments = Fragments::from_faces(&moved, &faces, &settings)?;
            let alpha = sigmoid_alpha(&faces, fragments.dists(), &BlendParams::default().with_sigma(0.1))?;
            let weights = fragments.bary_coords().reshape(&[64, 3])?;
            A::concat(&[&weights, &fragments.zbuf().reshape(&[64, 1])?, &alpha.reshape(&[64, 1])?], 1)
        }),
        ("fragments from points", |x, device| {
            let in_view = |points: &A| {
                Pointclouds::new(&points.reshape(&[POINTS, 3])?.add(&row(&[0.0, 0.0, 2.0], device)?)?)
            };
            let settings = PointsRasterizationSettings::new(6).with_radius(0.5);
            let idx = rasterize_points(&in_view(&constant(&[POINTS, 3], device)?)?, &settings)?.idx()?;
            let fragments = PointFragments::from_points(&in_view(x)?, &idx)?;
            A::concat(&[fragments.zbuf(), fragments.dists()], 3)
        }),
    ]
}

/// Composites splats that have `x` as their probe. A probe changes no value, so differences cannot check its gradient.
fn probed_splats<A: Data>(x: &A, device: &Device) -> Result<A> {
    const SPLATS: usize = 3 * POINTS / 4;
    let probe = x.reshape(&[SPLATS, 4])?;
    let means = probe.narrow(1, 0, 2)?.affine(3.0, 4.0)?;
    let conics = A::from_array(&Array::from_rows(&[[0.5, 0.1, 0.4]; SPLATS], device)?)?;
    let opacities = constant::<A>(&[SPLATS], device)?.affine(0.3, 0.5)?;
    let depths = constant::<A>(&[SPLATS], device)?.affine(1.0, 3.0)?;
    let splats = ScreenGaussians::new(&means, &conics, &opacities, &depths, &[SPLATS])?.with_probe(&probe)?;
    Ok(GaussianRenderer::new(8).composite(&splats, &constant(&[SPLATS, 3], device)?)?.colors)
}

fn functions_and_probe<A: Data>() -> impl Iterator<Item = (&'static str, Function<A>)> {
    functions().into_iter().chain([("splat probe", probed_splats as Function<A>)])
}

fn input(device: &Device) -> Result<Array> {
    random(&mut seeded(130), &[1, POINTS, 3], -1.0, 1.0, device)
}

#[apply(device_test!)]
fn arrays_match_differences(device: &Device) -> Outcome {
    for (name, function) in functions::<Array>() {
        crate::harness::at_case(name);
        check_gradient(&input(device)?, 5e-3, |x| function(x, device))?;
    }
    Ok(())
}

#[apply(host_test!)]
fn tensors_match_arrays() -> Outcome {
    for place in [tch::Device::Cpu].into_iter().chain(cuda_is_available().then_some(tch::Device::Cuda(0))) {
        let device = &Device::from_tch(place)?;
        for ((name, on_arrays), (_, on_tensors)) in
            functions_and_probe::<Array>().zip(functions_and_probe::<Tensor>())
        {
            crate::harness::at_case(name);
            let (array, tensor) =
                (input(device)?.tracked(), Tensor::from_array(&input(device)?)?.set_requires_grad(true));
            let (want, got) = (on_arrays(&array, device)?, on_tensors(&tensor, device)?);
            assert_close(&got.to_array()?, &want.to_vec()?, 1e-4);
            let probe: Array = constant(want.shape(), device)?;
            (got * Tensor::from_array(&probe)?).sum(None).f_backward()?;
            assert_close(
                &tensor.grad().to_array()?,
                &want.mul(&probe)?.sum()?.backward()?.of(&array)?.to_vec()?,
                1e-3,
            );
        }
    }
    Ok(())
}
