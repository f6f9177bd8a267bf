//! Soft shaders, channels and several lights, beyond the recorded cases.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::{at_origin, on_black, quad};

fn blurred(side: usize, blend: &BlendParams) -> RasterizationSettings {
    RasterizationSettings::new(side).with_faces_per_pixel(20).with_blur_radius(blend.blur_radius())
}

fn colored_torus(channels: usize, device: &Device) -> Result<Meshes> {
    torus(0.3, 0.8, 5, 8, device)?.with_textures(TexturesVertex::new(&random(
        &mut seeded(1),
        &[40, channels],
        0.0,
        1.0,
        device,
    )?)?)
}

#[apply(device_test!)]
fn a_distant_face_keeps_its_color_at_any_scale(device: &Device) -> Outcome {
    for scale in [1.0, 1e-6, 1e6] {
        let corners = [[-9.0, -5.0], [5.0, -5.0], [5.0, 9.0], [-9.0, 9.0]]
            .map(|[x, y]| [x, y, 5.0].map(|value| value * 100.0 * scale));
        let (red, planes) = (quad(corners, [1.0, 0.0, 0.0], device)?, [scale, 1000.0 * scale]);
        let own_planes = (
            at_origin(FovPerspective::default().with_planes(planes[0], planes[1]), device)?,
            BlendParams::default(),
        );
        let given_planes = (
            at_origin(Calibrated::perspective(2.0, [0.0; 2]), device)?,
            BlendParams::default().with_planes(planes[0], planes[1]),
        );
        for (cameras, blend) in [own_planes, given_planes] {
            let shader =
                SoftPhongShader::default().with_lights(Lights::ambient()).with_blend_params(blend.clone());
            assert_close(
                &MeshRenderer::new(blurred(1, &blend), shader).render(&red, &cameras)?,
                &[1.0, 0.0, 0.0, 1.0],
                1e-5,
            );
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn each_channel_is_blended_like_a_color(device: &Device) -> Outcome {
    let (mesh, cameras) = (colored_torus(7, device)?, Cameras::orbit(2.5, 40.0, vec![0.0, 50.0], device)?);
    let background = random(&mut seeded(2), &[2, 7], 0.0, 1.0, device)?;
    let Some(Textures::Vertex(features)) = mesh.textures() else { panic!("the textures were lost") };
    let colors =
        mesh.with_textures(TexturesVertex::new(&features.verts_features_packed().narrow(1, 3, 3)?)?)?;
    let blend = BlendParams::default().with_sigma(1e-3).with_gamma(0.01);
    let (wide, narrow) = (
        blend.clone().with_background_color(&background),
        blend.clone().with_background_color(&background.narrow(1, 3, 3)?),
    );
    let pairs: [[Box<dyn Shader>; 2]; 2] = [
        [
            Box::new(HardUnlitShader::default().with_blend_params(wide.clone())),
            Box::new(
                HardPhongShader::default().with_lights(Lights::ambient()).with_blend_params(narrow.clone()),
            ),
        ],
        [
            Box::new(SoftUnlitShader::default().with_blend_params(wide)),
            Box::new(SoftPhongShader::default().with_lights(Lights::ambient()).with_blend_params(narrow)),
        ],
    ];
    for [unlit, lit] in pairs {
        let got = MeshRenderer::new(blurred(16, &blend), unlit).render(&mesh, &cameras)?;
        let want = MeshRenderer::new(blurred(16, &blend), lit).render(&colors, &cameras)?;
        assert_close(
            &Array::concat(&[&got.narrow(3, 3, 3)?, &got.narrow(3, 7, 1)?], 3)?,
            &want.to_vec()?,
            1e-5,
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn sigmoid_blending_keeps_the_nearest_colors(device: &Device) -> Outcome {
    let (mesh, cameras, blend) = (
        colored_torus(2, device)?,
        Cameras::orbit(2.5, 40.0, 0.0, device)?,
        BlendParams::default().with_sigma(1e-3),
    );
    let (silhouette, fragments) = MeshRenderer::new(
        blurred(12, &blend),
        SoftSilhouetteShader::default().with_blend_params(blend.clone()),
    )
    .render_with_fragments(&mesh, &cameras)?;
    let colors = fragments.sample_textures(&mesh)?;
    let blended = sigmoid_alpha_blend(&colors, &fragments, &blend)?;
    assert_close(&blended.narrow(3, 0, 2)?, &colors.narrow(3, 0, 1)?.to_vec()?, 0.0);
    assert_close(&blended.narrow(3, 2, 1)?, &silhouette.narrow(3, 3, 1)?.to_vec()?, 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn planes_backgrounds_and_materials_have_gradients(device: &Device) -> Outcome {
    let (mesh, cameras) = (colored_torus(3, device)?, Cameras::orbit(2.5, 40.0, vec![0.0, 50.0], device)?);
    let values = random(&mut seeded(3), &[2, 8], 0.4, 1.0, device)?;
    let blend = |values: &Array| -> Result<BlendParams> {
        let blend = BlendParams::default()
            .with_sigma(2e-3)
            .with_gamma(0.3)
            .with_background_color(&values.narrow(1, 0, 3)?);
        Ok(blend.with_planes(&values.narrow(1, 3, 1)?, &values.narrow(1, 4, 1)?.affine(1.0, 4.0)?))
    };
    check_gradient(&values, 1e-2, |values| {
        let materials = Materials::default().with_diffuse_color(&values.narrow(1, 5, 3)?);
        let shader = SoftGouraudShader::default().with_materials(materials).with_blend_params(blend(values)?);
        MeshRenderer::new(blurred(12, &blend(values)?), shader).render(&mesh, &cameras)
    })?;
    check_gradient(&values, 1e-2, |values| {
        MeshRenderer::new(
            blurred(12, &blend(values)?),
            SoftDepthShader::default().with_blend_params(blend(values)?),
        )
        .render(&mesh, &cameras)
    })?;
    Ok(())
}

#[apply(device_test!)]
fn several_lights_add_up(device: &Device) -> Outcome {
    let (mesh, cameras) = (colored_torus(3, device)?, Cameras::orbit(2.5, 40.0, vec![0.0, 50.0], device)?);
    let place = Array::from_rows(&[[1.0, 2.0, 3.0], [2.0, 1.0, 1.0]], device)?;
    let each = |place: &Array| {
        [
            Lights::ambient().with_ambient_color([0.1; 3]),
            Lights::directional([-1.0, 0.5, 1.0]),
            Lights::point(place),
        ]
    };
    let shaders: [fn(Lights) -> Box<dyn Shader>; 2] = [
        |lights| Box::new(HardPhongShader::default().with_lights(lights).with_blend_params(on_black())),
        |lights| Box::new(HardGouraudShader::default().with_lights(lights).with_blend_params(on_black())),
    ];
    for shader in shaders {
        let draw = |lights| MeshRenderer::new(16, shader(lights)).render(&mesh, &cameras)?.narrow(3, 0, 3);
        let together =
            |place: &Array| draw(each(place).into_iter().reduce(Lights::and).expect("three lights"));
        let [a, b, c] = each(&place).map(draw);
        assert_close(&together(&place)?, &a?.add(&b?)?.add(&c?)?.to_vec()?, 1e-5);
        check_gradient(&place, 2e-2, together)?;
    }
    Ok(())
}

#[apply(device_test!)]
fn bad_blend_params_are_named(device: &Device) -> Outcome {
    let (mesh, cameras) = (ico_sphere(0, device)?, Cameras::orbit(3.0, 0.0, vec![0.0; 3], device)?);
    let attempt = |blend| {
        MeshRenderer::new(4, SoftPhongShader::default().with_blend_params(blend)).render(&mesh, &cameras)
    };
    assert_fails(attempt(BlendParams::default().with_sigma(0.0)), "sigma: must be finite and above 0, got 0");
    assert_fails(attempt(BlendParams::default().with_gamma(f32::NAN)), "gamma: must be finite and above 0");
    assert_fails(attempt(BlendParams::default().with_planes(5.0, 5.0)), "znear: must be below zfar");
    assert_fails(
        attempt(BlendParams::default().with_background_color([0.0; 4])),
        "background_color: expected shape [3] or [N, 3], got [4]",
    );
    assert_fails(
        attempt(BlendParams::default().with_background_color(vec![[0.0; 3]; 2])),
        "background_color: has batch size 2, but there are 3 images",
    );
    Ok(())
}
