//! Textures and lighting beyond the recorded cases.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

/// A square that fills the view of [`head_on`], with u from `left` to `right` and v from 0 to 1.
fn screen(
    map: &Array,
    [left, right]: [f32; 2],
    configure: impl Fn(TexturesUv) -> TexturesUv,
) -> Result<Meshes> {
    let device = map.device();
    let mesh = Meshes::from_triangles(
        [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [-1.0, 1.0, 0.0]],
        &[[0, 1, 2], [0, 2, 3]],
        device,
    )?;
    let uvs = Array::from_rows(&[[left, 0.0], [right, 0.0], [right, 1.0], [left, 1.0]], device)?;
    mesh.with_textures(configure(TexturesUv::from_maps(
        std::slice::from_ref(map),
        &uvs,
        &mesh.faces_packed()?,
        &[0, 0],
    )?))
}

fn head_on(device: &Device) -> Result<Cameras> {
    Cameras::orbit(3.0, 0.0, 0.0, device)?.with_lens(FovOrthographic::default())
}

fn texels(mesh: &Meshes, side: usize) -> Result<Array> {
    MeshRasterizer::new(side).rasterize(mesh, &head_on(mesh.device())?)?.sample_textures(mesh)
}

/// A row of texels at `u`, by padding whole texels rather than coordinates.
fn sample_row(row: &[f32], u: f32, padding: PaddingMode, sampling: SamplingMode, align_corners: bool) -> f32 {
    let len = row.len() as i32;
    let u = if padding == PaddingMode::Repeat && align_corners { u.rem_euclid(1.0) } else { u };
    let position = if align_corners { u * (len - 1) as f32 } else { u * len as f32 - 0.5 };
    let texel = |index: i32| match padding {
        PaddingMode::Zeros => {
            usize::try_from(index).ok().and_then(|index| row.get(index)).copied().unwrap_or(0.0)
        }
        PaddingMode::Repeat => row[index.rem_euclid(len) as usize],
        PaddingMode::Reflection => {
            let period = if align_corners { 2 * len - 2 } else { 2 * len };
            let index = index.rem_euclid(period);
            row[if index < len { index } else { period - index - i32::from(!align_corners) } as usize]
        }
        _ => row[index.clamp(0, len - 1) as usize],
    };
    let (low, fraction) = (position.floor() as i32, position - position.floor());
    match sampling {
        SamplingMode::Nearest => texel(position.round() as i32),
        _ => texel(low) * (1.0 - fraction) + texel(low + 1) * fraction,
    }
}

fn lit_shaders(lights: &Lights, materials: &Materials) -> [Box<dyn Shader>; 3] {
    [
        Box::new(HardPhongShader::default().with_lights(lights.clone()).with_materials(materials.clone())),
        Box::new(HardGouraudShader::default().with_lights(lights.clone()).with_materials(materials.clone())),
        Box::new(HardFlatShader::default().with_lights(lights.clone()).with_materials(materials.clone())),
    ]
}

#[apply(device_test!)]
fn padding_applies_to_each_sample(device: &Device) -> Outcome {
    const SIDE: usize = 16;
    let row = [0.9, 0.2, 0.5, 0.1, 0.7, 0.4];
    let map = Array::from_slice(&row, &[1, 6, 1], device)?;
    for padding in [PaddingMode::Border, PaddingMode::Zeros, PaddingMode::Reflection, PaddingMode::Repeat] {
        for (sampling, align_corners) in [SamplingMode::Bilinear, SamplingMode::Nearest]
            .into_iter()
            .flat_map(|mode| [(mode, true), (mode, false)])
        {
            // Three copies of the row keep the middle of the image clear of padding along v.
            let mesh = screen(&Array::concat(&[&map; 3], 0)?, [-0.5, 1.5], |textures| {
                textures.with_padding(padding).with_sampling(sampling).with_align_corners(align_corners)
            })?;
            let sample = |column| {
                sample_row(
                    &row,
                    -0.5 + (2 * column + 1) as f32 / SIDE as f32,
                    padding,
                    sampling,
                    align_corners,
                )
            };
            assert_close(
                &texels(&mesh, SIDE)?.narrow(1, SIDE / 2, 1)?,
                &Vec::from_iter((0..SIDE).map(sample)),
                1e-5,
            );
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn any_number_of_channels_is_sampled_upright(device: &Device) -> Outcome {
    for channels in [1, 2, 3, 4, 7] {
        let map = random(&mut seeded(1), &[6, 6, channels], 0.0, 1.0, device)?;
        let sampled =
            |map: &Array| texels(&screen(map, [0.0, 1.0], |textures| textures.with_align_corners(false))?, 6);
        assert_close(&sampled(&map)?, &map.to_vec()?, 1e-5);
        check_gradient(&map, 0.1, sampled)?;

        let square = screen(&map, [0.0, 1.0], |textures| textures)?;
        let features = map.reshape(&[36, channels])?.narrow(0, 0, 4)?;
        let fragments = MeshRasterizer::new(6).rasterize(&square, &head_on(device)?)?;
        let at_corners = features.gather(&square.faces_packed()?)?;
        let slow = at_corners
            .gather(&fragments.pix_to_face()?)?
            .mul(&fragments.bary_coords().reshape(&[1, 6, 6, 1, 3, 1])?)?
            .sum_axis(4)?;
        assert_close(
            &texels(&square.with_textures(TexturesVertex::new(&features)?)?, 6)?,
            &slow.to_vec()?,
            1e-6,
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn each_face_keeps_its_map_through_joins_and_selections(device: &Device) -> Outcome {
    let flat =
        |color: [f32; 3], width: usize| Array::from_slice(&color.repeat(2 * width), &[2, width, 3], device);
    let (red, blue) = ([1.0, 0.0, 0.0], [0.0, 0.0, 1.0]);
    let quad =
        |map: Array, x: f32| screen(&map, [0.0, 1.0], |textures| textures)?.offset_verts([x, 0.0, 0.0]);
    let batch = join_meshes_as_batch(&[quad(flat(red, 3)?, -1.0)?, quad(flat(blue, 5)?, 1.0)?])?;
    let scene = join_meshes_as_scene(&[batch.select(&[1, 0])?])?;
    assert_close(&texels(&scene, 2)?, &[red, blue, red, blue].concat(), 1e-6);
    assert_close(
        &texels(&scene.submeshes(&[vec![vec![0, 1]]])?, 2)?,
        &[[0.0; 3], blue, [0.0; 3], blue].concat(),
        1e-6,
    );
    let Some(Textures::Uv(textures)) = batch.textures() else { panic!("the textures were lost") };
    assert_eq!((textures.face_maps(), textures.maps()?[1].shape()), (vec![0, 0, 1, 1], &[2, 5, 3][..]));
    Ok(())
}

#[apply(device_test!)]
fn a_checkerboard_alternates(device: &Device) -> Outcome {
    let board = checkerboard(1, [0.0; 3], [1.0; 3], device)?;
    assert_eq!((board.num_verts_per_mesh(), board.num_faces_per_mesh()), (vec![9], vec![8]));
    assert_close(&texels(&board, 2)?.narrow(4, 0, 1)?, &[1.0, 0.0, 0.0, 1.0], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn shading_one_mesh_equals_shading_its_copies(device: &Device) -> Outcome {
    let plain = torus(0.3, 0.8, 8, 12, device)?;
    let (colors, uvs) = (plain.verts_packed().affine(0.4, 0.5)?, plain.verts_packed().narrow(1, 0, 2)?);
    let map = random(&mut seeded(2), &[1, 4, 5, 3], 0.0, 1.0, device)?;
    let textured = [
        Textures::from(TexturesVertex::new(&colors)?),
        TexturesUv::new(&map, &[uvs], &[plain.faces_packed()?])?.into(),
    ];
    let cameras = Cameras::orbit(2.5, 30.0, vec![0.0, 100.0], device)?;
    let lights = Lights::point(vec![[1.0, 2.0, 3.0], [3.0, 1.0, 0.0]]);
    for mesh in textured.map(|textures| plain.with_textures(textures)) {
        let mesh = mesh?;
        for shader in lit_shaders(&lights, &Materials::default()) {
            // Hard shaders show only the nearest layer, so the copies may have more.
            let layered = MeshRasterizer::new(RasterizationSettings::new(24).with_faces_per_pixel(2));
            let copies =
                shader.shade(&layered.rasterize(&mesh.extend(2)?, &cameras)?, &mesh.extend(2)?, &cameras)?;
            assert_close(&MeshRenderer::new(24, shader).render(&mesh, &cameras)?, &copies.to_vec()?, 1e-4);
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn gouraud_lights_an_image_like_vertex_colors(device: &Device) -> Outcome {
    let (color, cameras) = ([0.2, 0.9, 0.5], head_on(device)?);
    let mapped = screen(&Array::from_slice(&color, &[1, 1, 3], device)?, [0.0, 1.0], |textures| textures)?;
    let colored = mapped.with_textures(TexturesVertex::new(&Array::from_rows(&[color; 4], device)?)?)?;
    let shader = HardGouraudShader::default()
        .with_lights(Lights::point([0.5, 0.2, 2.0]))
        .with_materials(Materials::default().with_shininess(2.0));
    let renderer = MeshRenderer::new(8, shader);
    assert_close(&renderer.render(&mapped, &cameras)?, &renderer.render(&colored, &cameras)?.to_vec()?, 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn two_sided_materials_ignore_winding(device: &Device) -> Outcome {
    let front =
        Meshes::from_triangles([[-1.0, -1.0, 0.0], [1.0, -1.0, 0.3], [0.0, 1.0, 0.0]], &[[0, 1, 2]], device)?;
    let back = Meshes::new(front.verts_packed(), &Array::from_rows(&[[0, 2, 1]], device)?)?;
    let (lights, cameras) = (Lights::directional([0.2, 0.1, 1.0]), head_on(device)?);
    let two_sided = lit_shaders(&lights, &Materials::default().with_two_sided(true));
    for (one_sided, two_sided) in lit_shaders(&lights, &Materials::default()).into_iter().zip(two_sided) {
        let (one_sided, two_sided) = (MeshRenderer::new(5, one_sided), MeshRenderer::new(5, two_sided));
        assert_close(
            &two_sided.render(&back, &cameras)?,
            &one_sided.render(&front, &cameras)?.to_vec()?,
            1e-5,
        );
        assert_close(
            &one_sided.render(&back, &cameras)?.narrow(1, 2, 1)?.narrow(2, 2, 1)?,
            &[0.5, 0.5, 0.5, 1.0],
            1e-6,
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn materials_backgrounds_and_flat_faces_have_gradients(device: &Device) -> Outcome {
    let (mesh, cameras) = (ico_sphere(1, device)?, Cameras::orbit(2.5, 10.0, vec![20.0, 50.0], device)?);
    let lights = Lights::point([1.0, 1.0, 3.0]);
    let values = random(&mut seeded(3), &[2, 13], 0.3, 1.0, device)?;
    check_gradient(&values, 1e-2, |values| {
        let color = |at| values.narrow(1, at, 3);
        let materials = Materials::default()
            .with_ambient_color(&color(0)?)
            .with_diffuse_color(&color(3)?)
            .with_specular_color(&color(6)?);
        let shader = HardPhongShader::default()
            .with_lights(lights.clone())
            .with_materials(materials.with_shininess(&values.narrow(1, 12, 1)?.affine(8.0, 0.0)?))
            .with_blend_params(BlendParams::default().with_background_color(&color(9)?));
        MeshRenderer::new(16, shader).render(&mesh, &cameras)
    })?;
    // The recorded case masks z, where PyTorch3D is wrong.
    let flat = MeshRenderer::new(16, HardFlatShader::default().with_lights(lights));
    check_gradient(mesh.verts_packed(), 1e-3, |verts| flat.render(&mesh.with_verts(verts)?, &cameras))?;
    Ok(())
}

#[apply(device_test!)]
fn mismatches_are_named(device: &Device) -> Outcome {
    let (mesh, cameras) = (ico_sphere(0, device)?, head_on(device)?);
    let fragments = MeshRasterizer::new(4).rasterize(&mesh, &cameras)?;
    let shade = |mesh: &Meshes, lights| {
        HardPhongShader::default().with_lights(lights).shade(&fragments, mesh, &cameras)
    };
    assert_fails(shade(&ico_sphere(1, device)?, Lights::default()), "have 80 faces, but 20 were rasterized");
    assert_fails(shade(&mesh, Lights::point(vec![[0.0; 3]; 2])), "has batch size 2, but there are 1 images");
    assert_fails(
        shade(
            &mesh.with_textures(TexturesVertex::new(&Array::zeros(&[12, 2], device)?)?)?,
            Lights::default().with_diffuse_color([0.1, 0.2, 0.3]),
        ),
        "light_diffuse: expected shape [2]",
    );
    let too_few = Array::zeros(&[1, 3, 2], device)?;
    assert_fails(
        interpolate_face_attributes(&fragments.pix_to_face()?, fragments.bary_coords(), &too_few),
        "pix_to_face",
    );
    let (maps, uvs) = (Array::zeros(&[1, 2, 2, 3], device)?, Array::zeros(&[11, 2], device)?);
    assert_fails(
        TexturesUv::new(&maps, &[uvs], &[mesh.faces_packed()?]),
        "has index 11, out of range for 11 UV coordinates",
    );
    Ok(())
}

#[apply(device_test!)]
fn shading_and_blending_by_hand_give_the_shaders_pictures(device: &Device) -> Outcome {
    let (mesh, cameras) = (ico_sphere(1, device)?, Cameras::orbit(2.5, 10.0, 20.0, device)?);
    let (fragments, lights) =
        (MeshRasterizer::new(16).rasterize(&mesh, &cameras)?, Lights::point([1.0, 2.0, 3.0]));
    let by_hand = [phong_shading, gouraud_shading]
        .map(|light| light(&fragments, &mesh, &cameras, &lights, &Materials::default()));
    let phong = HardPhongShader::default().with_lights(lights.clone()).shade(&fragments, &mesh, &cameras)?;
    let gouraud = HardGouraudShader::default().with_lights(lights).shade(&fragments, &mesh, &cameras)?;
    for (colors, want) in by_hand.into_iter().zip([phong, gouraud]) {
        assert_close(&hard_rgb_blend(&colors?, &fragments, &BlendParams::default())?, &want.to_vec()?, 1e-6);
    }
    Ok(())
}
