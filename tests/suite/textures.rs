//! Atlases and mipmaps, and every kind of texture through the batch operations.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::{at_origin, on_black, shrink};

fn unlit(mesh: &Meshes, cameras: &Cameras, side: usize) -> Result<Array> {
    MeshRenderer::new(side, HardUnlitShader::default()).render(mesh, cameras)
}

/// Four corners in order, over the whole of the last of `maps`.
fn mapped(corners: [[f32; 3]; 4], maps: &[Array], sampling: SamplingMode) -> Result<Meshes> {
    let device = maps[0].device();
    let (mesh, uvs) = (
        Meshes::from_triangles(corners, &[[0, 1, 2], [0, 2, 3]], device)?,
        [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]],
    );
    let textures = TexturesUv::from_maps(
        maps,
        &Array::from_rows(&uvs, device)?,
        &mesh.faces_packed()?,
        &[maps.len() - 1; 2],
    )?;
    mesh.with_textures(textures.with_sampling(sampling).with_align_corners(false))
}

/// Fills the view of an orthographic camera at the origin, upright.
const SCREEN: [[f32; 3]; 4] = [[1.0, -1.0, 2.0], [-1.0, -1.0, 2.0], [-1.0, 1.0, 2.0], [1.0, 1.0, 2.0]];
const FLOOR: [[f32; 3]; 4] = [[1.5, -1.0, 2.0], [-1.5, -1.0, 2.0], [-3.0, 2.0, 6.0], [3.0, 2.0, 6.0]];

#[apply(device_test!)]
fn mipmaps_are_means_over_each_pixel(device: &Device) -> Outcome {
    let (rng, cameras) = (&mut seeded(1), at_origin(FovOrthographic::default(), device)?);
    for channels in [1, 3, 6] {
        let maps = [
            random(rng, &[3, 70, channels], 0.0, 1.0, device)?,
            random(rng, &[32, 32, channels], 0.0, 1.0, device)?,
        ];
        let mesh = mapped(SCREEN, &maps, SamplingMode::Trilinear)?;
        for side in [32, 8, 1] {
            let want = shrink(&maps[1].reshape(&[1, 32, 32, channels])?, 32 / side)?;
            assert_close(&unlit(&mesh, &cameras, side)?.narrow(3, 0, channels)?, &want.to_vec()?, 1e-4);
        }
        let bilinear = mapped(SCREEN, &maps, SamplingMode::Bilinear)?;
        assert_close(&unlit(&mesh, &cameras, 50)?, &unlit(&bilinear, &cameras, 50)?.to_vec()?, 1e-5);
    }
    // Sides that do not halve lose no texel either.
    for [height, width] in [[7, 13], [1, 5], [45, 2]] {
        let map = random(rng, &[height, width, 1], 0.0, 1.0, device)?;
        let mesh = mapped(SCREEN, std::slice::from_ref(&map), SamplingMode::Trilinear)?;
        assert_close(&unlit(&mesh, &cameras, 1)?.narrow(3, 0, 1)?, &[map.mean()?.item()?], 1e-5);
    }
    Ok(())
}

#[apply(device_test!)]
fn a_receding_floor_is_nearer_to_its_supersampled_image(device: &Device) -> Outcome {
    let (map, cameras) = (
        [random(&mut seeded(2), &[200, 120, 3], 0.0, 1.0, device)?],
        at_origin(FovPerspective::default(), device)?,
    );
    let draw = |sampling, side| {
        let renderer = MeshRenderer::new(side, HardUnlitShader::default().with_blend_params(on_black()));
        renderer.with_antialiasing(true).render(&mapped(FLOOR, &map, sampling)?, &cameras)
    };
    let want = shrink(&draw(SamplingMode::Bilinear, 32 * 16)?, 16)?;
    let error = |sampling| draw(sampling, 32)?.sub(&want)?.square()?.mean()?.item();
    let (filtered, plain) = (error(SamplingMode::Trilinear)?, error(SamplingMode::Bilinear)?);
    assert!(filtered < 0.1 * plain, "{filtered} against {plain}");
    Ok(())
}

#[apply(device_test!)]
fn mipmaps_have_gradients_to_texels_uvs_and_vertices(device: &Device) -> Outcome {
    let (map, cameras) = (
        random(&mut seeded(3), &[37, 50, 2], 0.0, 1.0, device)?,
        at_origin(FovPerspective::default(), device)?,
    );
    let mesh = mapped(FLOOR, &[map], SamplingMode::Trilinear)?;
    let Some(Textures::Uv(textures)) = mesh.textures() else { panic!("the textures were lost") };
    for textures in
        [textures.clone(), textures.clone().with_align_corners(true).with_padding(PaddingMode::Repeat)]
    {
        let draw =
            |mesh: &Meshes, textures| unlit(&mesh.with_textures(Textures::Uv(textures))?, &cameras, 16);
        check_gradient(textures.texels(), 0.1, |texels| draw(&mesh, textures.clone().with_texels(texels)?))?;
        check_gradient(textures.verts_uvs(), 1e-3, |uvs| draw(&mesh, textures.clone().with_verts_uvs(uvs)?))?;
        check_gradient(mesh.verts_packed(), 3e-3, |verts| draw(&mesh.with_verts(verts)?, textures.clone()))?;
    }
    Ok(())
}

#[apply(device_test!)]
fn every_kind_follows_its_meshes(device: &Device) -> Outcome {
    let (rng, cameras) = (&mut seeded(4), Cameras::orbit(5.0, 20.0, 10.0, device)?);
    let shapes = [
        ico_sphere(0, device)?.offset_verts([-1.2, 0.0, 0.0])?,
        torus(0.3, 0.7, 4, 5, device)?.offset_verts([1.2, 0.0, 0.0])?,
    ];
    for kind in 0..3 {
        let mut dress = |mesh: &Meshes| {
            let (verts, faces) = (mesh.num_verts_per_mesh()[0], mesh.num_faces_per_mesh()[0]);
            let mut values = |shape: &[usize]| random(rng, shape, 0.0, 1.0, device);
            mesh.with_textures(match kind {
                0 => Textures::from(TexturesVertex::new(&values(&[verts, 2])?)?),
                1 => TexturesAtlas::new(&values(&[faces, 3, 3, 2])?)?.into(),
                _ => TexturesUv::new(
                    &values(&[1, 40, faces, 2])?,
                    &[values(&[verts, 2])?],
                    &[mesh.faces_packed()?],
                )?
                .with_sampling(SamplingMode::Trilinear)
                .into(),
            })
        };
        let parts = [dress(&shapes[0])?, dress(&shapes[1])?];
        let (batch, draw) = (join_meshes_as_batch(&parts)?, |mesh: &Meshes| unlit(mesh, &cameras, 24));
        let (left, right) = (draw(&parts[0])?, draw(&parts[1])?);
        assert_close(&draw(&batch.select(&[1, 0])?)?, &[right.to_vec()?, left.to_vec()?].concat(), 1e-5);
        let scene = join_meshes_as_scene(&parts)?;
        assert_close(
            &draw(&scene)?,
            &Array::concat(&[&left.narrow(2, 0, 12)?, &right.narrow(2, 12, 12)?], 2)?.to_vec()?,
            1e-5,
        );
        assert_close(
            &draw(&scene.submeshes(&[vec![Vec::from_iter((20..60).rev())]])?)?,
            &right.to_vec()?,
            1e-5,
        );
        assert_close(&draw(&SubdivideMeshes::new(&batch)?.apply(&batch)?)?, &draw(&batch)?.to_vec()?, 1e-3);
    }
    Ok(())
}

#[apply(device_test!)]
fn an_atlas_is_lit_and_sampled_and_its_mistakes_are_named(device: &Device) -> Outcome {
    let (mesh, color) = (ico_sphere(0, device)?, Array::from_rows(&[[0.2, 0.9, 0.5]], device)?);
    let atlas =
        |faces, side| TexturesAtlas::new(&Array::zeros(&[faces, side, side, 3], device)?.add(&color)?);
    let (tiled, colored) = (
        mesh.with_textures(atlas(20, 2)?)?,
        mesh.with_textures(TexturesVertex::new(&Array::zeros(&[12, 3], device)?.add(&color)?)?)?,
    );
    let (renderer, cameras) =
        (MeshRenderer::new(8, HardGouraudShader::default()), Cameras::orbit(3.0, 30.0, 10.0, device)?);
    assert_close(&renderer.render(&tiled, &cameras)?, &renderer.render(&colored, &cameras)?.to_vec()?, 1e-5);
    let samples =
        sample_points_from_meshes(&tiled, SampleOptions::new(3).with_textures(true), &mut Rng::new(0))?;
    assert_close(samples.features_packed().ok_or("no features")?, &color.to_vec()?.repeat(3), 0.0);

    assert_fails(
        TexturesAtlas::new(&Array::zeros(&[20, 2, 3, 3], device)?),
        "atlas: expected shape [F, S, S, C]",
    );
    assert_fails(mesh.with_textures(atlas(19, 2)?), "are for 19 faces, but the meshes have 20");
    let joined = join_meshes_as_batch(&[tiled, mesh.with_textures(atlas(20, 3)?)?])?;
    assert!(matches!(joined.textures(), Some(Textures::Mixed(mixed)) if mixed.layers().len() == 2));
    Ok(())
}
