//! Work that is too large for one binding or too long for one launch, and so is split.
//!
//! Each large array here is over 128 MiB, which is the limit of lavapipe and of many GPUs.

use ferro3d::sparse::{Kernel, Pooling, SparseTensor};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::{at_origin, triangles};

/// Compares each result with the CPU's, relative to the largest of its values.
fn assert_as_on_cpu(
    device: &Device,
    tolerance: f32,
    results: impl Fn(&Device) -> Result<Vec<Array>>,
) -> Outcome {
    for (index, (got, want)) in results(device)?.iter().zip(results(&Device::cpu())?).enumerate() {
        assert_eq!(got.shape(), want.shape());
        if want.dtype() == DType::I32 {
            assert!(got.values::<i32>()? == want.values::<i32>()?, "result {index} differs");
            continue;
        }
        let (got, want) = (got.values::<f32>()?, want.values::<f32>()?);
        let size = want.iter().fold(0.0, |size, value| value.abs().max(size));
        let is_close = |at: &usize| (got[*at] - want[*at]).abs() <= tolerance * size;
        let wrong = (0..want.len()).find(|at| !is_close(at)).map(|at| (at, got[at], want[at]));
        assert!(size > 0.0 && wrong.is_none(), "result {index} of size {size}: {wrong:?}");
    }
    Ok(())
}

/// The same numbers on every device.
fn uniform(seed: u64, shape: &[usize], device: &Device) -> Result<Array> {
    Rng::new(seeded(seed).u64(..)).uniform::<Array>(shape, &Device::cpu())?.to_device(device)
}

/// The output, and the gradient of a weighted sum of it to each variable.
fn with_gradients(output: &Array, variables: &[&Array]) -> Result<Vec<Array>> {
    let gradients = output.mul(&uniform(1, output.shape(), output.device())?)?.sum()?.backward()?;
    let gradients = variables.iter().map(|variable| gradients.of(variable).cloned());
    [Ok(output.clone())].into_iter().chain(gradients).collect()
}

#[apply(wgpu_test!)]
fn a_texture_may_be_larger_than_one_binding(device: &Device) -> Outcome {
    // Exact sums take three times the room, and the small corners' gradient shares their launches.
    let device = &device.to_string().parse::<Device>()?;
    for is_deterministic in [false, true] {
        device.set_deterministic(is_deterministic);
        assert_as_on_cpu(device, 2e-3, |device| {
            let map = uniform(2, &[1, 4096, 4096, 3], device)?.tracked();
            let uvs = Array::from_rows(&[[0.0, 0.0], [1.0, 0.0], [0.5, 1.0]], device)?;
            let textures = TexturesUv::new(&map, &[uvs], &[Array::from_rows(&[[0, 1, 2]], device)?])?;
            let mesh = triangles(&[[-1.0, -1.0, 2.0], [1.0, -1.0, 2.0], [0.0, 1.0, 2.0]], device)?;
            let cameras = at_origin(FovOrthographic::default(), device)?;
            let renderer = MeshRenderer::new(64, HardPhongShader::default().with_lights(Lights::ambient()));
            with_gradients(&renderer.render(&mesh.with_textures(textures)?, &cameras)?, &[&map])
        })?;
    }
    Ok(())
}

#[apply(wgpu_test!)]
fn the_layers_of_a_cloud_may_be_larger_than_one_binding(device: &Device) -> Outcome {
    assert_as_on_cpu(device, 1e-3, |device| {
        let points = uniform(3, &[1, 300, 3], device)?
            .affine(2.0, -1.0)?
            .add(&Array::from_rows(&[[0.0, 0.0, 3.0]], device)?)?;
        let colors = uniform(4, &[300, 3], device)?.tracked();
        let cloud = Pointclouds::from_padded(&points, None)?.with_features(&colors)?;
        let settings = PointsRasterizationSettings::new(2100).with_radius(0.02).with_points_per_pixel(8);
        let renderer = PointsRenderer::new(settings, Compositor::Alpha);
        with_gradients(&renderer.render(&cloud, &at_origin(FovOrthographic::default(), device)?)?, &[&colors])
    })
}

#[apply(wgpu_test!)]
fn the_steps_of_a_volume_may_be_larger_than_one_binding(device: &Device) -> Outcome {
    assert_as_on_cpu(device, 1e-3, |device| {
        let densities = uniform(5, &[1, 1, 16, 16, 16], device)?.affine(0.05, 0.0)?.tracked();
        let volumes = Volumes::new(&densities)?.with_features(&uniform(6, &[1, 3, 16, 16, 16], device)?)?;
        let rays = Raysampler::ndc_grid(256).with_steps(192, 2.0, 4.0);
        let renderer = VolumeRenderer::new(rays, Raymarcher::emission_absorption());
        let cameras = Cameras::orbit(3.0, 20.0, 30.0, device)?;
        let (image, _) = renderer.render(&volumes.with_voxel_size(0.125)?, &cameras, &mut Rng::new(0))?;
        with_gradients(&image, &[&densities])
    })
}

#[apply(wgpu_test!)]
fn a_grid_of_marching_cubes_may_be_larger_than_one_binding(device: &Device) -> Outcome {
    const SIDE: usize = 330;
    assert_as_on_cpu(device, 1e-4, |device| {
        let squares = Vec::from_iter((0..SIDE).map(|at| (at as f32 - 164.3).powi(2)));
        let along = |shape: [usize; 4]| Array::from_slice(&squares, &shape, device);
        let grid =
            along([1, SIDE, 1, 1])?.add(&along([1, 1, SIDE, 1])?)?.add(&along([1, 1, 1, SIDE])?)?.tracked();
        let sphere = marching_cubes(&grid, 160.0 * 160.0)?;
        Ok([with_gradients(sphere.verts_packed(), &[&grid])?, vec![sphere.faces_packed()?]].concat())
    })
}

#[apply(wgpu_test!)]
fn neighbours_may_be_larger_than_one_binding(device: &Device) -> Outcome {
    // The second has so few targets that every pair is compared.
    for targets in [2000, 60] {
        assert_as_on_cpu(device, 1e-4, |device| {
            // On a grid of whole numbers, every device computes the same distances.
            let on_grid = |seed, count| {
                let rng = &mut seeded(seed);
                Array::from_rows(
                    &Vec::from_iter((0..count).map(|_| [(); 3].map(|()| rng.u8(..).into()))) as &[[f32; 3]],
                    device,
                )
            };
            let queries = on_grid(7, 700_000)?.tracked();
            let found = knn_points(&queries, &on_grid(8, targets)?, 50)?;
            Ok([with_gradients(&found.dists, &[&queries])?, vec![found.idx]].concat())
        })?;
    }
    Ok(())
}

#[apply(wgpu_test!)]
fn sparse_features_may_be_larger_than_one_binding(device: &Device) -> Outcome {
    assert_as_on_cpu(device, 1e-4, |device| {
        let cells = Array::from_rows(&Vec::from_iter((0..270_000).map(|at| [0, at + at / 3])), device)?;
        let features = uniform(9, &[270_000, 128], device)?.tracked();
        let [scales, weights, bias] =
            [&[3, 128][..], &[3, 128, 4], &[4]].map(|shape| uniform(10, shape, device));
        let (scales, weights) = (scales?.tracked(), weights?.tracked());
        let kernel = &Kernel::cube(3);
        let x = SparseTensor::new(&cells, &features)?.convolve_channelwise(kernel, &scales, None)?;
        let y = x.pool(kernel, Pooling::Max)?.convolve(kernel, &weights, Some(&bias?))?;
        with_gradients(y.features(), &[&features, &scales, &weights])
    })
}

#[apply(wgpu_test!)]
fn the_vertices_and_edges_of_many_views_may_be_larger_than_one_binding(device: &Device) -> Outcome {
    // Each view is compared with the same one drawn alone, as a GPU may break a tie between faces another way.
    let unused_vertices = vec![[0.0; 3]; 170_000];
    let corners = [[-1.0, -0.5, 0.0], [1.0, -0.4, 0.1], [0.1, 0.9, 0.0]];
    let mesh = Meshes::from_triangles(corners.into_iter().chain(unused_vertices), &[[0, 1, 2]], device)?;
    let azimuths = Vec::from_iter((0..66).map(|view| view as f32 - 33.0));
    let renderer = MeshRenderer::new(512, HardFlatShader::default()).with_antialiasing(true);
    let images = renderer.render(&mesh, &Cameras::orbit(3.0, 10.0, &azimuths[..], device)?)?;
    for view in [0, 40, 65] {
        let alone = renderer.render(&mesh, &Cameras::orbit(3.0, 10.0, azimuths[view], device)?)?;
        assert_close(&images.narrow(0, view, 1)?, &alone.to_vec()?, 1e-5);
    }
    Ok(())
}

/// Small faces, all within one tile of an image of 16 pixels.
fn crowd(count: usize, device: &Device) -> Result<Meshes> {
    let rng = &mut seeded(11);
    let mut face = |index: usize| {
        let (x, y) = (between(rng, -1.0, 0.8), between(rng, -1.0, 0.8));
        // Each is nearer than those before, which is the most work for a sorted list.
        let depth = 9.0 - 7.0 * index as f32 / count as f32;
        [[x, y, depth], [x + 0.2, y, depth], [x, y + 0.2, depth]]
    };
    triangles(&(0..count).flat_map(&mut face).collect::<Vec<_>>(), device)
}

#[apply(gpu_test!)]
fn a_crowded_tile_is_drawn_in_several_launches(shared: &Device) -> Outcome {
    // Other tests are launching on the shared one.
    let device = &shared.to_string().parse::<Device>()?;
    let settings = RasterizationSettings::new(16).with_blur_radius(1e-3).with_faces_per_pixel(50);
    let draw = |count, device: &Device| -> Result<Vec<Array>> {
        let (mesh, cameras) = (crowd(count, device)?, at_origin(FovOrthographic::default(), device)?);
        let depths = MeshRasterizer::new(settings.clone()).rasterize(&mesh, &cameras)?.zbuf().clone();
        Ok(vec![depths, SilhouetteRenderer::new(settings.clone()).with_sigma(10.0).render(&mesh, &cameras)?])
    };
    assert_as_on_cpu(device, 1e-4, |device| draw(40_000, device))?;

    let launches = |count| {
        let before = device.activity();
        draw(count, device).map(|_| (device.activity() - before).launches)
    };
    assert!(launches(40_000)? >= launches(400)? + 7);
    Ok(())
}
