//! Opacities, tints, and padding that differs between the axes.

use ferro3d::*;

use crate::checks::*;
use crate::scenes::{at_origin, covering, triangles};
use crate::{Outcome, harness};

const BACKGROUND: [f32; 3] = [0.2, 0.4, 0.9];

/// Faces that cover the image, from near to far, each with a map of one texel from `colors [F, 3]`.
fn stack(colors: &Array, opacities: &Array, mode: AlphaMode) -> Result<Meshes> {
    let (count, device) = (colors.shape()[0], colors.device());
    let corners = (0..count)
        .flat_map(|layer| covering(1.0 + 0.01 * layer as f32).map(|[x, y, z]| [9.0 * x, 9.0 * y, z]));
    let maps = (0..count)
        .map(|layer| colors.narrow(0, layer, 1)?.reshape(&[1, 1, 3]))
        .collect::<Result<Vec<_>>>()?;
    let faces_uvs = Array::from_rows(&vec![[0; 3]; count], device)?;
    let textures =
        TexturesUv::from_maps(&maps, &Array::zeros(&[1, 2], device)?, &faces_uvs, &Vec::from_iter(0..count))?;
    triangles(&Vec::from_iter(corners), device)?.with_textures(textures.with_opacities(opacities, mode)?)
}

fn camera(device: &Device) -> Result<Cameras> {
    at_origin(FovPerspective::default(), device)
}

fn unlit(mesh: &Meshes, layers: usize) -> Result<Array> {
    let shader = HardUnlitShader::default()
        .with_blend_params(BlendParams::default().with_background_color(BACKGROUND));
    let settings = RasterizationSettings::new(3).with_faces_per_pixel(layers);
    MeshRenderer::new(settings, shader).render(mesh, &camera(mesh.device())?)
}

/// The "over" operator, from back to front.
fn over(colors: &[[f32; 3]], opacities: &[f32]) -> [f32; 4] {
    let mut pixel = [BACKGROUND[0], BACKGROUND[1], BACKGROUND[2], 0.0];
    for (&[red, green, blue], alpha) in colors.iter().zip(opacities).rev() {
        pixel = std::array::from_fn(|at| [red, green, blue, 1.0][at] * alpha + pixel[at] * (1.0 - alpha));
    }
    pixel
}

#[apply(device_test!)]
fn translucent_layers_are_laid_over_each_other(device: &Device) -> Outcome {
    let rng = &mut seeded(0);
    for count in [1, 3, 11] {
        harness::at_case(format_args!("{count} layers"));
        let colors = random(rng, &[count, 3], 0.0, 1.0, device)?;
        let opacities = random(rng, &[count, 1], 0.05, 0.35, device)?;
        let mesh = stack(&colors, &opacities, AlphaMode::Blend)?;
        let want = over(&colors.to_rows()?, &opacities.to_vec()?).repeat(9);
        assert_close(&unlit(&mesh, 1)?, &want, 1e-5);
        assert_close(&unlit(&mesh, 12)?, &want, 1e-5);

        // Beside a mesh with another kind of texture, it looks the same.
        let aside = ico_sphere(0, device)?.offset_verts([50.0, 0.0, 0.0])?;
        let aside = aside.with_textures(TexturesVertex::new(aside.verts_packed())?)?;
        assert_close(&unlit(&join_meshes_as_scene(&[aside, mesh])?, 1)?, &want, 1e-5);
    }
    let colors = random(rng, &[4, 3], 0.0, 1.0, device)?;
    let opacities = random(rng, &[4, 1], 0.2, 0.6, device)?;
    check_gradient(&opacities, 1e-2, |opacities| unlit(&stack(&colors, opacities, AlphaMode::Blend)?, 1))?;
    check_gradient(&colors, 1e-2, |colors| unlit(&stack(colors, &opacities, AlphaMode::Blend)?, 1))
}

#[apply(device_test!)]
fn the_opaque_face_behind_too_many_translucent_ones_still_shows(device: &Device) -> Outcome {
    let colors = [vec![[0.0; 3]; 39], vec![[1.0, 0.0, 0.0]]].concat();
    let opacities = [vec![[1e-3]; 39], vec![[1.0]]].concat();
    let mesh =
        stack(&Array::from_rows(&colors, device)?, &Array::from_rows(&opacities, device)?, AlphaMode::Blend)?;
    assert_close(&unlit(&mesh, 1)?, &over(&colors, opacities.as_flattened()).repeat(9), 0.02);
    Ok(())
}

#[apply(device_test!)]
fn the_rasterizer_sees_through_what_a_mask_cuts_away(device: &Device) -> Outcome {
    let mut opacities = vec![[0.49]; 40];
    (opacities[21], opacities[37]) = ([0.5], [0.9]);
    let colors = random(&mut seeded(1), &[40, 3], 0.0, 1.0, device)?;
    let opacities = Array::from_rows(&opacities, device)?;
    let mesh = stack(&colors, &opacities, AlphaMode::Mask { cutoff: 0.5 })?;

    for (layers, want) in [(1, &[21][..]), (3, &[21, 37, -1])] {
        let rasterizer = MeshRasterizer::new(RasterizationSettings::new(3).with_faces_per_pixel(layers));
        let fragments = rasterizer.rasterize(&mesh, &camera(device)?)?;
        assert_eq!(fragments.pix_to_face()?.to_vec::<i32>()?, want.repeat(9));
        assert_close(&fragments.sample_opacities(&mesh)?, &[1.0, 1.0, 0.0][..layers].repeat(9), 0.0);
    }
    assert_close(&unlit(&mesh, 1)?, &over(&colors.to_rows()?[21..], &[1.0]).repeat(9), 1e-6);
    let opaque = stack(&colors, &opacities, AlphaMode::Opaque)?;
    assert_close(&unlit(&opaque, 1)?, &over(&colors.to_rows()?, &[1.0]).repeat(9), 1e-6);

    assert_fails(stack(&colors, &colors, AlphaMode::Blend), "opacities");
    assert_fails(stack(&colors, &opacities, AlphaMode::Mask { cutoff: f32::NAN }), "NaN");
    Ok(())
}

fn maps_of(mesh: &Meshes) -> Result<TexturesUv> {
    let Some(Textures::Uv(maps)) = mesh.textures() else { panic!("not UV textures") };
    Ok(maps.clone())
}

#[apply(device_test!)]
fn tints_multiply_linear_light_and_opacity(device: &Device) -> Outcome {
    // sRGB 0.02, 0.5 and 1 are 0.001548, 0.214041 and 1 as linear light.
    let color = Array::from_rows(&[[0.02, 0.5, 1.0]], device)?;
    let mesh = stack(&color, &Array::full(&[1, 1], 0.5, device)?, AlphaMode::Blend)?;
    let tinted = |tints: &Array| mesh.with_textures(maps_of(&mesh)?.with_tints(tints)?);
    let tints = Array::from_rows(&[[0.5, 0.5, 0.214_041, 0.8]], device)?;
    let want = over(&[[0.01, 0.360_780, 0.5]], &[0.4]).repeat(9);

    let whole = tinted(&tints)?;
    assert_close(&unlit(&whole, 1)?, &want, 1e-4);
    assert_close(&unlit(&SubdivideMeshes::new(&whole)?.apply(&whole)?, 1)?, &want, 1e-4);
    assert_close(&unlit(&join_meshes_as_batch(&[mesh.clone(), whole])?.get(1)?, 1)?, &want, 1e-4);
    check_gradient(&tints, 1e-2, |tints| unlit(&tinted(tints)?, 1))
}

#[apply(device_test!)]
fn each_axis_has_its_own_padding(device: &Device) -> Outcome {
    use PaddingMode::{Border, Reflection, Repeat};
    // Each texel holds its own column and row. At 1.375, the three paddings read the last, the third and the second.
    let texels = Vec::from_iter((0..16).map(|at| [(at % 4) as f32, (3 - at / 4) as f32, 0.0]));
    let map = Array::from_rows(&texels, device)?.reshape(&[1, 4, 4, 3])?;
    let uvs = Array::full(&[1, 2], 1.375, device)?;
    let textures =
        TexturesUv::new(&map, &[uvs], &[Array::from_rows(&[[0; 3]], device)?])?.with_align_corners(false);
    let face = triangles(&covering(1.0), device)?;

    let cases = [(Border, 3.0), (Reflection, 2.0), (Repeat, 1.0)];
    for ((along_u, column), (along_v, row)) in cases.into_iter().flat_map(|u| cases.map(|v| (u, v))) {
        let mesh = face.with_textures(textures.clone().with_padding_per_axis(along_u, along_v))?;
        assert_close(&unlit(&mesh, 1)?, &[column, row, 0.0, 1.0].repeat(9), 1e-5);
    }
    Ok(())
}
