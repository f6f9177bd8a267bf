//! The renderer leaves out work that cannot change a picture. Each such shortcut must agree with the long way.

use ferro3d::*;

use crate::checks::{assert_close, random, seeded};
use crate::{Outcome, harness};

/// Meshes of unlike sizes, of which the last is out of view.
fn uneven_batch(device: &Device) -> Result<Meshes> {
    let far_away = ico_sphere(0, device)?.offset_verts([50.0, 0.0, 0.0])?;
    join_meshes_as_batch(&[
        torus(0.3, 0.7, 6, 8, device)?,
        ico_sphere(1, device)?.scale_verts(0.4)?,
        far_away,
    ])
}

/// Compares values to within a small fraction of the largest.
fn assert_alike(got: &Array, want: &Array) -> Outcome {
    let largest = want.abs()?.reshape(&[want.len()])?.max_axis(0)?.item()?.max(1e-6);
    assert_eq!(got.shape(), want.shape());
    assert_close(&got.affine(largest.recip(), 0.0)?, &want.affine(largest.recip(), 0.0)?.to_vec()?, 1e-4);
    Ok(())
}

/// Compares two pictures, and the gradients that a random loss of each gives to `variables`.
fn assert_alike_with_gradients(got: &Array, want: &Array, variables: &[&Array]) -> Outcome {
    assert_alike(got, want)?;
    let weights = random(&mut seeded(2), want.shape(), -1.0, 1.0, want.device())?;
    let [ours, theirs] = [got, want].map(|picture| picture.mul(&weights)?.sum()?.backward());
    let (ours, theirs) = (ours?, theirs?);
    for variable in variables {
        match theirs.get(variable) {
            Some(want) => assert_alike(ours.of(variable)?, want)?,
            None => assert!(ours.get(variable).is_none()),
        }
    }
    Ok(())
}

/// Only `render_with_fragments` must compute every value of every layer.
#[apply(device_test!)]
fn shaders_need_only_the_fragments_that_they_read(device: &Device) -> Outcome {
    let meshes = uneven_batch(device)?;
    let cameras = Cameras::orbit(2.7, 30.0, 20.0, device)?;
    let verts = meshes.verts_packed().tracked();
    let params = BlendParams::default().with_sigma(2e-3).with_gamma(1e-2);
    let sharp = RasterizationSettings::new(ImageSize { width: 37, height: 18 });
    let soft = sharp.clone().with_blur_radius(params.blur_radius()).with_faces_per_pixel(11);

    let shaders: [(Box<dyn Shader>, &RasterizationSettings, usize); 7] = [
        (Box::new(HardPhongShader::default()), &sharp, 3),
        (Box::new(HardUnlitShader::default()), &soft, 2),
        (Box::new(HardDepthShader::default()), &sharp, 3),
        (Box::new(SoftPhongShader::default().with_blend_params(params.clone())), &soft, 3),
        (Box::new(SoftGouraudShader::default().with_blend_params(params.clone())), &soft, 3),
        (Box::new(SoftUnlitShader::default().with_blend_params(params.clone())), &soft, 5),
        (Box::new(SoftSilhouetteShader::default().with_blend_params(params)), &soft, 3),
    ];
    for (case, (shader, settings, channels)) in shaders.into_iter().enumerate() {
        harness::at_case(case);
        let colors = random(&mut seeded(3), &[verts.shape()[0], channels], 0.0, 1.0, device)?.tracked();
        let meshes = meshes.with_verts(&verts)?.with_textures(TexturesVertex::new(&colors)?)?;
        let renderer = MeshRenderer::new(settings.clone(), shader);
        let (want, _) = renderer.render_with_fragments(&meshes, &cameras)?;
        assert_alike_with_gradients(&renderer.render(&meshes, &cameras)?, &want, &[&verts, &colors])?;
    }
    Ok(())
}

#[apply(device_test!)]
fn packed_fragments_read_the_same_mipmaps(device: &Device) -> Outcome {
    let (sphere, rng) = (ico_sphere(1, device)?, &mut seeded(4));
    let map = random(rng, &[1, 64, 40, 3], 0.0, 1.0, device)?.tracked();
    let textures =
        TexturesUv::new(&map, &[random(rng, &[42, 2], 0.0, 1.0, device)?], &[sphere.faces_packed()?])?;
    let sphere = sphere.with_textures(textures.with_sampling(SamplingMode::Trilinear))?;
    let cameras = Cameras::orbit(2.7, 0.0, vec![0.0, 70.0], device)?;
    let settings = RasterizationSettings::new(20).with_blur_radius(1e-3).with_faces_per_pixel(5);
    let renderer = MeshRenderer::new(settings, SoftUnlitShader::default());
    let (want, _) = renderer.render_with_fragments(&sphere, &cameras)?;
    assert_alike_with_gradients(&renderer.render(&sphere, &cameras)?, &want, &[&map])
}

#[apply(device_test!)]
fn lights_that_share_a_pass_add_up(device: &Device) -> Outcome {
    let sphere = ico_sphere(1, device)?;
    let (verts, colors) = (sphere.verts_packed().tracked(), sphere.verts_packed().abs()?.tracked());
    let sphere = sphere.with_verts(&verts)?.with_textures(TexturesVertex::new(&colors)?)?;
    let cameras = Cameras::orbit(2.7, 0.0, vec![0.0, 70.0], device)?;
    let fragments = MeshRasterizer::new(12).rasterize(&sphere, &cameras)?;
    let shade = |lights: &Lights| phong_shading(&fragments, &sphere, &cameras, lights, &Materials::default());

    let position = Array::from_slice(&[-2.0, 1.0, 3.0], &[3], device)?.tracked();
    let mut together = Lights::point(&position);
    let mut apart = shade(&together)?;
    for light in [
        Lights::directional([0.0, 1.0, 1.0]),
        Lights::point(&position),
        Lights::ambient(),
        Lights::point([2.0; 3]),
    ] {
        apart = apart.add(&shade(&light)?)?;
        together = together.and(light);
        assert_alike_with_gradients(&shade(&together)?, &apart, &[&verts, &colors, &position])?;
    }
    Ok(())
}

/// A GPU sizes the lists of its tiles by an earlier picture of the same size.
#[apply(gpu_test!)]
fn a_picture_far_fuller_than_the_one_before_is_whole(gpu: &Device) -> Outcome {
    // Every face is as large as its mesh, so at full size it touches most tiles.
    let heap = |faces: usize| {
        let corners = random(&mut seeded(faces as u64), &[3 * faces, 3], -1.0, 1.0, gpu)?;
        Meshes::new(&corners, &Array::from_slice(&Vec::from_iter(0..3 * faces as i32), &[faces, 3], gpu)?)
    };
    let batches = [(heap(70)?, vec![0.0, 40.0]), (join_meshes_as_batch(&[heap(50)?, heap(31)?])?, vec![0.0])];
    for (meshes, azimuths) in batches {
        let cameras = Cameras::orbit(2.0, 0.0, azimuths, gpu)?;
        let settings = RasterizationSettings::new(96).with_faces_per_pixel(3);
        let draw = |scale: f32| -> Result<_> {
            let meshes = meshes.scale_verts(scale)?;
            let faces = MeshRasterizer::new(settings.clone()).rasterize(&meshes, &cameras)?.pix_to_face()?;
            let alpha = SilhouetteRenderer::new(settings.clone()).render(&meshes, &cameras)?;
            Ok((faces.to_vec::<i32>()?, alpha.to_vec::<f32>()?))
        };
        // Each thread has forecasts of its own, and a new one has none.
        let afresh = |scales: &[f32]| {
            let last =
                || Vec::from_iter(scales.iter().map(|&scale| draw(scale))).pop().expect("there is a scale");
            std::thread::scope(|scope| scope.spawn(last).join().expect("no panic"))
        };
        assert!(afresh(&[1e-3, 1.0])? == afresh(&[1.0])?);
    }
    Ok(())
}

/// If all faces came to lie in one tile, sorting them into that many layers would outlast a driver's watchdog.
#[apply(gpu_test!)]
fn a_picture_that_could_take_too_long_is_measured_every_time(shared: &Device) -> Outcome {
    // Other tests add to the counts of the shared device.
    let gpu: Device = shared.to_string().parse()?;
    let out_of_view = ico_sphere(4, &gpu)?.offset_verts([10.0, 10.0, 10.0])?;
    let read_backs = |layers: usize| -> Result<u64> {
        let settings = RasterizationSettings::new(2).with_faces_per_pixel(layers);
        rasterize_meshes(&out_of_view, &settings)?;
        let before = gpu.activity();
        rasterize_meshes(&out_of_view, &settings)?;
        Ok((gpu.activity() - before).read_backs)
    };
    assert_eq!([read_backs(2)?, read_backs(5000)?], [0, 1]);
    Ok(())
}
