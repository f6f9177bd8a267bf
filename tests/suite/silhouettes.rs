//! The fused soft silhouette, against the shader that blends fragments.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::{at_origin, covering, soup, triangles};

fn through_fragments(
    mesh: &Meshes,
    cameras: &Cameras,
    settings: RasterizationSettings,
    sigma: f32,
) -> Result<Array> {
    let blend = BlendParams::default().with_sigma(sigma);
    let settings = settings.with_blur_radius(blend.blur_radius());
    let images = MeshRenderer::new(settings, SoftSilhouetteShader::default().with_blend_params(blend))
        .render(mesh, cameras)?;
    images.narrow(3, 3, 1)?.reshape(&images.shape()[..3])
}

/// Compares values and gradients. Without a limit, no pixel may have more than 150 faces.
fn compare(
    mesh: &Meshes,
    cameras: &Cameras,
    settings: &RasterizationSettings,
    limit: Option<usize>,
    sigma: f32,
) -> Outcome {
    let verts = mesh.verts_packed().tracked();
    let mesh = mesh.with_verts(&verts)?;
    let limited = limit.into_iter().fold(settings.clone(), RasterizationSettings::with_faces_per_pixel);
    let got = SilhouetteRenderer::new(limited).with_sigma(sigma).render(&mesh, cameras)?;
    let want = through_fragments(
        &mesh,
        cameras,
        settings.clone().with_faces_per_pixel(limit.unwrap_or(150)),
        sigma,
    )?;
    assert_eq!(got.shape(), want.shape());
    assert!(want.to_vec::<f32>()?.iter().any(|alpha| (0.1..0.9).contains(alpha)));
    assert_close(&got, &want.to_vec()?, 2e-5);

    let weights = random(&mut seeded(5), got.shape(), -1.0, 1.0, mesh.device())?;
    let gradient =
        |alpha: &Array| -> Result<Array> { Ok(alpha.mul(&weights)?.sum()?.backward()?.of(&verts)?.clone()) };
    let (got, want) = (gradient(&got)?, gradient(&want)?);
    let scale = want.abs()?.mean()?.item()?.recip();
    assert_close(&got.affine(scale, 0.0)?, &want.affine(scale, 0.0)?.to_vec()?, 2e-3);
    Ok(())
}

#[apply(device_test!)]
fn matches_the_shader_for_any_limit(device: &Device) -> Outcome {
    let (rng, cameras) = (&mut seeded(1), at_origin(FovOrthographic::default(), device)?);
    let batch = join_meshes_as_batch(&[
        soup(rng, 120, 0.1, 1.0, device)?,
        triangles(&[], device)?,
        soup(rng, 9, 0.3, 1.0, device)?,
    ])?;
    for limit in [None, Some(1), Some(5), Some(16), Some(17)] {
        compare(&batch, &cameras, &ImageSize { width: 37, height: 21 }.into(), limit, 0.02)?;
    }
    Ok(())
}

#[apply(device_test!)]
fn follows_the_cut_the_culling_and_many_cameras(device: &Device) -> Outcome {
    let mesh = torus(0.3, 0.8, 6, 10, device)?;
    let cameras = Cameras::orbit(vec![2.5, 1.0], 30.0, vec![10.0, 75.0], device)?;
    let plain = RasterizationSettings::new(28);
    compare(&mesh, &cameras, &plain, None, 1e-3)?;
    compare(&mesh, &cameras, &plain.with_cull_backfaces(true).with_z_clip_value(0.8), None, 1e-3)?;
    Ok(())
}

#[apply(device_test!)]
fn has_the_gradient_of_finite_differences(device: &Device) -> Outcome {
    let (mesh, renderer) = (ico_sphere(1, device)?, SilhouetteRenderer::new(20).with_sigma(2e-3));
    let cameras: Cameras = Cameras::orbit(3.0, 20.0, vec![10.0, 75.0], device)?;
    check_gradient(mesh.verts_packed(), 2e-3, |verts| renderer.render(&mesh.with_verts(verts)?, &cameras))?;
    check_gradient(cameras.translation(), 2e-3, |translation| {
        renderer.render(&mesh, &cameras.with_pose(cameras.rotation(), translation)?)
    })?;
    Ok(())
}

#[apply(device_test!)]
fn two_hundred_stacked_faces_count_in_order_of_depth_and_index(device: &Device) -> Outcome {
    // Each face ends a little left of the last, so the pixels right of them see every one faintly.
    let face = |index: usize| {
        let (x, z) = (0.1 + index as f32 * 1e-4, 150.0 - (index / 2) as f32);
        [[x - 1.0, -9.0, z], [x + 1.0, 9.0, z], [9.0, 0.0, z]]
    };
    let (mesh, cameras) = (
        triangles(&Vec::from_iter((0..200).flat_map(face)), device)?,
        at_origin(FovOrthographic::default(), device)?,
    );
    for limit in [1, 51, 199, 200] {
        compare(&mesh, &cameras, &ImageSize { width: 33, height: 18 }.into(), Some(limit), 2e-3)?;
    }
    Ok(())
}

/// Fragments of this many layers would be over the limit of an array.
#[apply(device_test!)]
fn memory_does_not_grow_with_the_limit(device: &Device) -> Outcome {
    let mesh = triangles(
        &Vec::from_iter(
            (0..200)
                .flat_map(|index| covering(1.0 + index as f32).map(|[x, y, z]| [x / 100.0, y / 100.0, z])),
        ),
        device,
    )?;
    let (cameras, settings) = (
        at_origin(FovOrthographic::default(), device)?,
        RasterizationSettings::new(1024).with_faces_per_pixel(5000),
    );
    assert_fails(
        through_fragments(&mesh, &cameras, settings.clone(), 1e-6),
        "fragments of shape [1, 1024, 1024, 5000] take 117.2 GiB",
    );
    let alpha =
        SilhouetteRenderer::new(settings).with_sigma(1e-6).render(&mesh, &cameras)?.to_vec::<f32>()?;
    assert_eq!((alpha[0], alpha[512 * 1024 + 512]), (0.0, 1.0));
    Ok(())
}

#[apply(device_test!)]
fn nothing_to_draw_gives_zeros(device: &Device) -> Outcome {
    let cameras = Cameras::orbit(3.0, 0.0, vec![0.0, 90.0], device)?;
    for mesh in [triangles(&[], device)?, ico_sphere(0, device)?.offset_verts([9.0, 0.0, 9.0])?] {
        let verts = mesh.verts_packed().tracked();
        let alpha = SilhouetteRenderer::new(3).render(&mesh.with_verts(&verts)?, &cameras)?;
        assert_close(&alpha, &[0.0; 18], 0.0);
        assert_close(alpha.sum()?.backward()?.of(&verts)?, &vec![0.0; verts.len()], 0.0);
    }
    assert_eq!(
        SilhouetteRenderer::new(3).render(&ico_sphere(0, device)?, &cameras.select(&[])?)?.shape(),
        [0, 3, 3]
    );
    Ok(())
}

#[apply(device_test!)]
fn bad_arguments_are_named(device: &Device) -> Outcome {
    let (mesh, cameras) = (ico_sphere(0, device)?, Cameras::orbit(3.0, 0.0, vec![0.0; 3], device)?);
    assert_fails(
        SilhouetteRenderer::new(4).with_sigma(0.0).render(&mesh, &cameras),
        "sigma: must be finite and above 0, got 0",
    );
    assert_fails(
        SilhouetteRenderer::new(4).render(&mesh.extend(2)?, &cameras),
        "cameras: has batch size 3, but meshes has 2",
    );
    assert_fails(
        SilhouetteRenderer::new(RasterizationSettings::new(4).with_faces_per_pixel(0))
            .render(&mesh, &cameras),
        "faces_per_pixel",
    );
    Ok(())
}
