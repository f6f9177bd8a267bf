//! The rasterizer against the oracle and against finite differences.

mod edge_cases;
mod oracle;

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::{soup, triangles};
use oracle::Oracle;

fn all_values(fragments: &Fragments) -> Result<Array> {
    let flat = [fragments.zbuf(), fragments.bary_coords(), fragments.dists()]
        .map(|array| array.reshape(&[array.len()]));
    Array::concat(&flat.into_iter().collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>(), 0)
}

#[apply(device_test!)]
fn matches_the_oracle(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    for round in 0..12 {
        let (blurs, cuts) = (round % 3 == 1, round % 3 == 2);
        let oracle = Oracle {
            blur: if blurs { between(rng, 1e-4, 2e-3) } else { 0.0 },
            perspective: round % 2 == 1,
            clip: round >= 6,
            cull: rng.bool(),
            z_clip: cuts.then_some(0.7),
            ..Oracle::new(
                ImageSize { width: rng.usize(70..130), height: rng.usize(70..110) },
                [1, 1, 3, 40][round % 4],
            )
        };
        let (smallest, nearest) = (if blurs { 0.1 } else { 0.01 }, if blurs { 1.5 } else { -0.5 });
        let parts = [90, 0, 25].map(|count| soup(rng, count, smallest, nearest, device));
        oracle.check(&join_meshes_as_batch(&parts.into_iter().collect::<Result<Vec<_>>>()?)?)?;
    }
    Ok(())
}

#[apply(device_test!)]
fn images_of_one_row_or_column_work(device: &Device) -> Outcome {
    let face = triangles(&[[-9.0, -5.0, 1.0], [9.0, -4.0, 2.0], [0.3, 7.0, 3.0]], device)?;
    for (width, height, layers) in [(1, 1, 1), (37, 1, 1), (1, 37, 2)] {
        Oracle::new(ImageSize { width, height }, layers).check(&face)?;
    }
    Ok(())
}

/// Wider than any GPU path's medium faces, in pixels and in tiles.
#[apply(device_test!)]
fn faces_larger_than_the_image_work(device: &Device) -> Outcome {
    let faces = triangles(
        &[
            [-9.0, -5.0, 1.0],
            [9.0, -4.0, 2.0],
            [0.3, 0.9, 3.0],
            [-2.0, -2.0, 2.0],
            [2.0, 1.9, 2.0],
            [2.0, 2.0, 2.1],
        ],
        device,
    )?;
    for layers in [1, 2] {
        Oracle::new(1100, layers).check_where(&faces, |column, row| (column + 3 * row) % 37 == 0)?;
    }
    Ok(())
}

/// The recorded cases mask the z gradient of cut faces, where PyTorch3D is wrong.
#[apply(device_test!)]
fn gradients_match_finite_differences(device: &Device) -> Outcome {
    let rng = &mut seeded(2);
    for (perspective, z_clip, blur, clip) in [
        (true, Some(0.7), 0.0, false),
        (false, Some(0.7), 0.01, false),
        (true, Some(0.7), 0.01, true),
        (true, None, 0.01, false),
    ] {
        let oracle = Oracle { perspective, z_clip, blur, clip, ..Oracle::new(24, 2) };
        let mesh = soup(rng, 12, 0.7, if z_clip.is_some() { -1.0 } else { 2.0 }, device)?;
        check_gradient(mesh.verts_packed(), 3e-4, |verts| {
            all_values(&rasterize_meshes(&mesh.with_verts(verts)?, &oracle.settings())?)
        })?;
    }
    Ok(())
}

#[apply(device_test!)]
fn one_mesh_serves_many_cameras(device: &Device) -> Outcome {
    let mesh = torus(0.3, 0.8, 10, 20, device)?;
    let cameras = Cameras::orbit(vec![2.5, 1.0, 3.0], 30.0, vec![0.0, 70.0, 200.0], device)?;
    for layers in [1, 3] {
        let rasterizer = MeshRasterizer::new(RasterizationSettings::new(40).with_faces_per_pixel(layers));
        let (shared, copies) =
            (rasterizer.rasterize(&mesh, &cameras)?, rasterizer.rasterize(&mesh.extend(3)?, &cameras)?);
        let local: Vec<i32> =
            copies.pix_to_face()?.to_vec::<i32>()?.into_iter().map(|face| face % 400).collect();
        assert_eq!(shared.pix_to_face()?.to_vec::<i32>()?, local);
        assert_close(&all_values(&shared)?, &all_values(&copies)?.to_vec()?, 1e-4);
    }
    Ok(())
}

#[apply(device_test!)]
fn faces_that_are_not_finite_are_not_drawn(device: &Device) -> Outcome {
    let good = [[-2.0, -2.0, 2.0], [2.0, -2.0, 2.0], [0.0, 3.0, 2.0]];
    let mesh = triangles(&good.repeat(7), device)?;
    let mut corners = good.repeat(7);
    for (face, bad) in [f32::NAN, f32::INFINITY].into_iter().flat_map(|bad| [bad; 3]).enumerate() {
        corners[3 * face + 1][face % 3] = bad;
    }
    let verts = Array::from_rows(&corners, device)?.tracked();
    for settings in [
        RasterizationSettings::new(4),
        RasterizationSettings::new(4).with_blur_radius(0.01).with_z_clip_value(0.5),
    ] {
        let fragments = rasterize_meshes(&mesh.with_verts(&verts)?, &settings)?;
        assert_eq!(fragments.pix_to_face()?.to_vec::<i32>()?, [6; 16]);
        assert_finite(all_values(&fragments)?.sum()?.backward()?.of(&verts)?);
    }
    Ok(())
}

#[apply(device_test!)]
fn a_mesh_with_nothing_to_draw_gives_the_background(device: &Device) -> Outcome {
    let cameras = Cameras::orbit(3.0, 0.0, vec![0.0, 90.0], device)?;
    let (empty, behind) = (triangles(&[], device)?, ico_sphere(0, device)?.offset_verts([9.0, 0.0, 9.0])?);
    for (mesh, layers) in [(&empty, 1), (&empty, 2), (&behind, 1), (&behind, 2)] {
        let verts = mesh.verts_packed().tracked();
        let renderer = MeshRenderer::new(
            RasterizationSettings::new(3).with_faces_per_pixel(layers),
            HardPhongShader::default(),
        );
        let image = renderer.render(&mesh.with_verts(&verts)?, &cameras)?;
        assert_close(&image, &[1.0, 1.0, 1.0, 0.0].repeat(18), 0.0);
        assert_close(image.sum()?.backward()?.of(&verts)?, &vec![0.0; verts.len()], 0.0);
    }
    Ok(())
}

#[apply(device_test!)]
fn bad_settings_are_named(device: &Device) -> Outcome {
    let (mesh, plain) = (ico_sphere(0, device)?, RasterizationSettings::new(8));
    let attempt = |settings: RasterizationSettings| rasterize_meshes(&mesh, &settings);
    assert_fails(attempt(0.into()), "image_size");
    assert_fails(attempt(1_000_000.into()), "got 1000000x1000000");
    assert_fails(attempt(plain.clone().with_faces_per_pixel(0)), "faces_per_pixel");
    assert_fails(attempt(plain.clone().with_faces_per_pixel(usize::MAX)), "out of memory");
    assert_fails(attempt(plain.clone().with_blur_radius(f32::NAN)), "blur_radius");
    assert_fails(attempt(plain.clone().with_z_clip_value(0.0)), "z_clip_value");
    assert_fails(attempt(plain.clone().with_depth_range(2.0, 1.0)), "depth_range");
    let cameras = Cameras::orbit(3.0, 0.0, vec![0.0; 3], device)?;
    assert_fails(
        MeshRasterizer::new(plain).rasterize(&mesh.extend(2)?, &cameras),
        "cameras: has batch size 3, but meshes has 2",
    );
    Ok(())
}

#[apply(host_test!)]
fn the_cpu_gives_the_same_bits_at_any_thread_count() -> Outcome {
    let run = || -> Result<Vec<f32>> {
        let (device, shader) =
            (&Device::cpu(), HardPhongShader::default().with_lights(Lights::point([1.0, 2.0, 3.0])));
        let mesh = io::load_mesh("assets/knot.obj", device)?;
        let (verts, distance) = (mesh.verts_packed().tracked(), Array::full(&[], 2.0, device)?.tracked());
        let image = MeshRenderer::new(300, shader)
            .render(&mesh.with_verts(&verts)?, &Cameras::orbit(&distance, 10.0, 20.0, device)?)?;
        let gradients = image.mul(&image)?.sum()?.backward()?;
        Ok([image.to_vec()?, gradients.of(&verts)?.to_vec()?, gradients.of(&distance)?.to_vec()?].concat())
    };
    let on = |threads| -> Outcome<Vec<f32>> {
        Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(run)?)
    };
    let alone = on(1)?;
    assert!(on(2)? == alone && on(7)? == alone);
    Ok(())
}
