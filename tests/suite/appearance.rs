//! Any number of channels, and scenes of meshes whose textures differ.

use ferro3d::*;

use crate::checks::*;
use crate::scenes::on_black;
use crate::{Outcome, harness};

/// A lit sphere, from rows of colours: twelve for its vertices, and then those of the light, material and background.
fn lit(colors: &Array, shading: &str) -> Result<Array> {
    let (device, row) = (colors.device(), |at: usize| colors.narrow(0, 12 + at, 1));
    let mesh = ico_sphere(0, device)?.with_textures(TexturesVertex::new(&colors.narrow(0, 0, 12)?)?)?;
    let lights = Lights::point([1.0, 2.0, 3.0]).with_ambient_color(&row(0)?).with_diffuse_color(&row(1)?);
    let materials = Materials::default().with_specular_color(&row(2)?).with_shininess(4.0);
    let blend = BlendParams::default().with_background_color(&row(3)?);
    macro_rules! boxed {
        ($shader:ident) => {
            Box::new(
                $shader::default().with_lights(lights).with_materials(materials).with_blend_params(blend),
            )
        };
    }
    let shader: Box<dyn Shader> = match shading {
        "flat" => boxed!(HardFlatShader),
        "Gouraud" => boxed!(SoftGouraudShader),
        _ => boxed!(SoftPhongShader),
    };
    MeshRenderer::new(10, shader).render(&mesh, &Cameras::orbit(2.5, 10.0, 20.0, device)?)
}

#[apply(device_test!)]
fn each_of_any_number_of_channels_is_lit_as_one_of_rgb(device: &Device) -> Outcome {
    for (shading, channels) in [("Phong", 5), ("Gouraud", 5), ("flat", 1), ("Phong", 7)] {
        harness::at_case(format_args!("{shading}, with {channels} channels"));
        let colors = random(&mut seeded(0), &[16, channels], 0.1, 0.9, device)?;
        let image = lit(&colors, shading)?;
        assert_eq!(image.shape(), [1, 10, 10, channels + 1]);
        for channel in 0..channels {
            let grey = colors.narrow(1, channel, 1)?.add(&Array::zeros(&[3], device)?)?;
            assert_close(
                &image.narrow(3, channel, 1)?,
                &lit(&grey, shading)?.narrow(3, 0, 1)?.to_vec()?,
                1e-6,
            );
        }
    }
    check_gradient(&random(&mut seeded(1), &[16, 5], 0.1, 0.9, device)?, 1e-2, |colors| lit(colors, "Phong"))
}

/// Spheres side by side: a bare one, and one for each kind of texture, coloured from `colors [80, 3]`.
fn spheres(colors: &Array) -> Result<Vec<Meshes>> {
    let sphere = ico_sphere(0, colors.device())?.scale_verts(0.4)?;
    let uvs = sphere.verts_packed().narrow(1, 0, 2)?.affine(1.0, 0.5)?;
    let map = TexturesUv::new(&colors.reshape(&[1, 8, 10, 3])?, &[uvs], &[sphere.faces_packed()?])?;
    let textured = [
        sphere.with_textures(map.clone())?,
        sphere.with_textures(TexturesVertex::new(&colors.narrow(0, 0, 12)?)?)?,
        sphere.with_textures(TexturesAtlas::new(&colors.reshape(&[20, 2, 2, 3])?)?)?,
        sphere.with_textures(map.with_sampling(SamplingMode::Nearest))?,
    ];
    let place = |(at, mesh): (usize, Meshes)| mesh.offset_verts([at as f32 - 2.0, 0.0, 0.0]);
    [sphere].into_iter().chain(textured).enumerate().map(place).collect()
}

fn unlit(meshes: &Meshes) -> Result<Array> {
    let cameras = Cameras::orbit(5.0, 10.0, 0.0, meshes.device())?;
    let renderer = MeshRenderer::new(40, HardUnlitShader::default().with_blend_params(on_black()));
    renderer.render(meshes, &cameras)
}

#[apply(device_test!)]
fn any_meshes_join_and_keep_their_looks(device: &Device) -> Outcome {
    let colors = random(&mut seeded(2), &[80, 3], 0.1, 0.9, device)?;
    let parts = spheres(&colors)?;
    let alone = parts.iter().map(unlit).collect::<Result<Vec<_>>>()?;
    let bare = alone[0].to_rows::<f32, 4>()?;
    assert!(bare.contains(&[1.0; 4]) && bare.iter().all(|&pixel| pixel == [1.0; 4] || pixel == [0.0; 4]));

    for chosen in [&[0, 1][..], &[2, 0], &[1, 2], &[0, 1, 2, 3, 4]] {
        harness::at_case(format_args!("{chosen:?}"));
        let meshes = Vec::from_iter(chosen.iter().map(|&at| parts[at].clone()));
        let images = Array::concat(&Vec::from_iter(chosen.iter().map(|&at| &alone[at])), 0)?;
        assert_close(&unlit(&join_meshes_as_scene(&meshes)?)?, &images.sum_axis(0)?.to_vec()?, 1e-5);
        let batch = join_meshes_as_batch(&meshes)?;
        let regrouped = join_meshes_as_batch(&batch.split(&vec![1; chosen.len()])?)?;
        assert_close(&unlit(&regrouped)?, &images.to_vec()?, 1e-5);
        assert_close(&unlit(&batch.get(1)?)?, &alone[chosen[1]].to_vec()?, 1e-5);
    }
    check_gradient(&colors, 1e-2, |colors| unlit(&join_meshes_as_scene(&spheres(colors)?)?))
}

#[apply(host_test!)]
fn a_mixed_scene_is_subdivided_sampled_and_saved() -> Outcome {
    let (cpu, folder) = (&Device::cpu(), tempfile::tempdir()?);
    let scene = join_meshes_as_scene(&spheres(&Array::full(&[80, 3], 0.2, cpu)?)?)?;
    let want = unlit(&scene)?.to_vec()?;
    assert_close(&unlit(&SubdivideMeshes::new(&scene)?.apply(&scene)?)?, &want, 1e-5);

    let samples =
        sample_points_from_meshes(&scene, SampleOptions::new(200).with_textures(true), &mut Rng::new(0))?;
    let color_at = |[x, ..]: [f32; 3]| [if x < -1.5 { 1.0 } else { 0.2 }; 3];
    let colors = Vec::from_iter(samples.points_packed().to_rows()?.into_iter().flat_map(color_at));
    assert_close(samples.features_packed().ok_or("no colours")?, &colors, 1e-5);

    let path = folder.path().join("scene.obj");
    assert!(io::save(&path, &scene)?.concat().contains("detail"));
    assert_close(&unlit(&io::load_mesh(&path, cpu)?)?, &want, 1e-2);
    Ok(())
}
