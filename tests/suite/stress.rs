//! Many threads, and extreme scales. `benches/stress.rs` has the checks that take long or need a memory cap.

use ferro3d::sparse::{Kernel, Pooling, Voxelization};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

/// A loss through the renderer, the searches and a sparse convolution, and its gradient.
fn busy_step(mesh: &Meshes, cameras: &Cameras, seed: u64) -> Result<Vec<f32>> {
    let (rng, device) = (&mut Rng::new(seed), mesh.device());
    let verts =
        mesh.verts_packed().add_scaled(&rng.normal(mesh.verts_packed().shape(), device)?, 0.05)?.tracked();
    let mesh = mesh.with_verts(&verts)?;
    let points = sample_points_from_meshes(&mesh, 100, rng)?;
    let voxels = Voxelization::from_points(&points, 0.5)?.merge(points.points_packed(), Pooling::Average)?;
    let loss = chamfer_distance(&points, &verts)?
        .add(&SilhouetteRenderer::new(16).render(&mesh, cameras)?.mean()?)?
        .add(&MeshRenderer::new(16, HardPhongShader::default()).render(&mesh, cameras)?.mean()?)?
        .add(
            &voxels.convolve(&Kernel::cube(3), &rng.normal(&[27, 3, 2], device)?, None)?.features().mean()?,
        )?;
    loss.backward()?.of(&verts)?.to_vec()
}

/// Results with the power of the scene's scale that each grows by.
fn measures(scale: f32, device: &Device) -> Result<Vec<(&'static str, i32, Array)>> {
    let (rng, shape) = (&mut Rng::new(0), torus(0.3, 0.9, 7, 11, device)?);
    let verts =
        shape.verts_packed().add_scaled(&rng.normal(&[77, 3], device)?, 0.02)?.affine(scale, 0.0)?.tracked();
    let mesh = shape.with_verts(&verts)?;
    let (x, y) = (sample_points_from_meshes(&mesh, 150, rng)?, sample_points_from_meshes(&mesh, 150, rng)?);
    let cameras = Cameras::orbit(3.0 * scale, 30.0, 20.0, device)?
        .with_lens(FovPerspective::default().with_planes(scale, 100.0 * scale))?;
    let voxels = Voxelization::from_points(&x, 0.4 * scale)?.merge(x.points_packed(), Pooling::Average)?;
    let smoothing = |method| mesh_laplacian_smoothing(&mesh, method);
    let losses = [
        ("chamfer", 2, chamfer_distance(&x, &y)?),
        ("edges", 2, mesh_edge_loss(&mesh)?),
        ("uniform Laplacian", 1, smoothing(LaplacianMethod::Uniform)?),
        ("cotangent Laplacian", 1, smoothing(LaplacianMethod::Cot)?),
        ("curvature", -1, smoothing(LaplacianMethod::CotCurv)?),
        ("normal consistency", 0, mesh_normal_consistency(&mesh)?),
        ("point to mesh", 2, point_mesh_face_distance(&mesh, &x.scale(1.1)?)?),
        ("silhouette", 0, SilhouetteRenderer::new(24).with_sigma(1e-3).render(&mesh, &cameras)?.mean()?),
    ];
    let mut measures = vec![
        ("samples", 1, x.points_packed().clone()),
        ("neighbours", 2, knn_points(&x, &y, 3)?.dists),
        ("balls", 2, ball_query(&x, &y, 3, 0.3 * scale)?.dists),
        ("farthest points", 1, sample_farthest_points(&x, 20)?.points),
        ("Hausdorff", 1, hausdorff_distance(&x, &y)?),
        ("ICP", 1, iterative_closest_point(&x.offset([0.02 * scale; 3])?, &x)?.points),
        ("voxels", 1, voxels.features().clone()),
    ];
    for (name, power, loss) in losses {
        measures.extend([(name, power - 1, loss.backward()?.of(&verts)?.clone()), (name, power, loss)]);
    }
    Ok(measures)
}

#[apply(device_test!)]
fn threads_that_share_a_device_get_the_results_of_one(device: &Device) -> Outcome {
    // The caches of this mesh are still empty, so threads race to fill them.
    let (mesh, cameras) = (ico_sphere(1, device)?, Cameras::orbit(2.7, 10.0, 20.0, device)?);
    let (mesh, cameras) = (&mesh, &cameras);
    let results = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..12).map(|thread| {
            scope.spawn(move || [thread, thread + 1].map(|seed| busy_step(mesh, cameras, seed % 4)))
        }));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().expect("no thread panics")))
    });
    let alone = (0..4).map(|seed| busy_step(mesh, cameras, seed)).collect::<Result<Vec<_>>>()?;
    for (thread, steps) in results.into_iter().enumerate() {
        for (step, got) in steps.into_iter().enumerate() {
            assert_close(
                &Array::from_slice(&got?, &[42, 3], &Device::cpu())?,
                &alone[(thread + step) % 4],
                1e-5,
            );
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn losses_and_searches_follow_the_scale_of_their_scene(device: &Device) -> Outcome {
    let plain = measures(1.0, device)?;
    // Powers of two near a millionth and a million, so that rounding breaks no tie another way.
    for scale in [2f32.powi(-20), 2f32.powi(20)] {
        for ((name, power, got), (.., want)) in measures(scale, device)?.into_iter().zip(&plain) {
            let (got, want) = (got.affine(scale.powi(-power), 0.0)?.to_vec::<f32>()?, want.to_vec::<f32>()?);
            let size = want.iter().fold(0.0, |size, value| value.abs().max(size));
            let is_close = got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= 1e-4 * size);
            assert!(
                size > 0.0 && got.len() == want.len() && is_close,
                "{name}, growing by the power {power}, at {scale}"
            );
        }
    }
    Ok(())
}
