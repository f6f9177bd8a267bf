//! Antialiasing against supersampling, in its values and its gradients.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::{at_origin, on_black, quad, shrink, triangles};

const SAMPLES: usize = 16;

fn smooth(side: usize) -> MeshRenderer<HardUnlitShader> {
    MeshRenderer::new(side, HardUnlitShader::default().with_blend_params(on_black())).with_antialiasing(true)
}

fn supersampled(mesh: &Meshes, cameras: &Cameras, side: usize) -> Result<Array> {
    shrink(&smooth(side * SAMPLES).with_antialiasing(false).render(mesh, cameras)?, SAMPLES)
}

/// The slope of the weighted sum of an image as `scene` changes: ours, and by supersampled differences.
fn slopes(
    scene: impl Fn(&Array) -> Result<Meshes>,
    cameras: &Cameras,
    weights: &Array,
    step: f32,
) -> Result<(f32, f32)> {
    let (side, device) = (weights.shape()[1], cameras.device());
    let amount = Array::zeros(&[1], device)?.tracked();
    let got = smooth(side)
        .render(&scene(&amount)?, cameras)?
        .mul(weights)?
        .sum()?
        .backward()?
        .of(&amount)?
        .item()?;
    let total = |amount| {
        supersampled(&scene(&Array::full(&[1], amount, device)?)?, cameras, side)?.mul(weights)?.sum()?.item()
    };
    Ok((got, (total(step)? - total(-step)?) / (2.0 * step)))
}

fn channel(index: usize, side: usize, device: &Device) -> Result<Array> {
    let pixel: [f32; 4] = std::array::from_fn(|channel| f32::from(channel == index));
    Array::from_slice(&pixel.repeat(side * side), &[1, side, side, 4], device)
}

fn painted(mesh: Meshes, color: [f32; 3]) -> Result<Meshes> {
    mesh.with_textures(TexturesVertex::new(&Array::from_rows(
        &vec![color; mesh.verts_packed().shape()[0]],
        mesh.device(),
    )?)?)
}

fn along(axis: [f32; 3], amount: &Array) -> Result<Array> {
    Array::from_rows(&[axis], amount.device())?.mul(amount)
}

#[apply(device_test!)]
fn a_half_plane_gives_its_share_of_a_column(device: &Device) -> Outcome {
    let cameras = at_origin(FovOrthographic::default(), device)?;
    for share in [0.3, 0.5, 0.8] {
        // Of four columns, the second spans x from 0.5 to 0.
        let edge = 0.5 - 0.5 * share;
        let plane =
            quad([[edge, -9.0, 2.0], [9.0, -9.0, 2.0], [9.0, 9.0, 2.0], [edge, 9.0, 2.0]], [1.0; 3], device)?;
        let shift = Array::zeros(&[1], device)?.tracked();
        let image = smooth(4).render(&plane.offset_verts(&along([1.0, 0.0, 0.0], &shift)?)?, &cameras)?;
        assert_close(&image, &[1.0, share, 0.0, 0.0].map(|level| [level; 4]).as_flattened().repeat(4), 1e-5);
        let column = image.narrow(2, 1, 1)?.mean()?;
        assert_close(column.backward()?.of(&shift)?, &[-2.0], 1e-4);
    }
    Ok(())
}

#[apply(device_test!)]
fn crossing_quads_have_an_edge_that_moves_with_depth(device: &Device) -> Outcome {
    let sloped = |slope: f32, color| {
        quad(
            [[-2.0, -2.0], [2.0, -2.0], [2.0, 2.0], [-2.0, 2.0]]
                .map(|[x, y]| [x, y, 3.0 + slope * (x + 0.3 * y - 0.03)]),
            color,
            device,
        )
    };
    let (red, blue) = (sloped(0.4, [1.0, 0.0, 0.0])?, sloped(-0.4, [0.0, 0.0, 1.0])?);
    let scene = |amount: &Array| {
        join_meshes_as_scene(&[red.offset_verts(&along([0.0, 0.0, 1.0], amount)?)?, blue.clone()])
    };
    for lens in [Lens::from(FovOrthographic::default()), FovPerspective::default().with_fov(40.0).into()] {
        let cameras = at_origin(lens, device)?;
        let (got, want) = slopes(scene, &cameras, &channel(0, 24, device)?, 0.05)?;
        assert!(want < -100.0 && (got / want - 1.0).abs() < 0.05, "{got} for {want}");
        let still = scene(&Array::zeros(&[1], device)?)?;
        let error = smooth(24).render(&still, &cameras)?.sub(&supersampled(&still, &cameras, 24)?)?;
        assert_close(&error, &vec![0.0; error.len()], 0.1);
    }
    Ok(())
}

/// Its faces are far smaller than a pixel, so almost none at a pixel's centre is on the silhouette.
#[apply(device_test!)]
fn a_dense_sphere_has_the_gradient_of_its_area(device: &Device) -> Outcome {
    let cameras = at_origin(FovPerspective::default(), device)?;
    let wall = quad(
        [[-9.0, -9.0, 6.0], [9.0, -9.0, 6.0], [9.0, 9.0, 6.0], [-9.0, 9.0, 6.0]],
        [0.0, 1.0, 0.0],
        device,
    )?;
    let sphere = painted(ico_sphere(5, device)?, [1.0, 0.0, 0.0])?;
    let grown =
        |amount: &Array| sphere.scale_verts(&amount.affine(1.0, 1.0)?)?.offset_verts([0.05, 0.02, 3.0]);
    let before_wall = |amount: &Array| join_meshes_as_scene(&[wall.clone(), grown(amount)?]);
    let weights = channel(0, 32, device)?;
    for (got, want) in
        [slopes(grown, &cameras, &weights, 0.03)?, slopes(before_wall, &cameras, &weights, 0.03)?]
    {
        assert!(want > 500.0 && (got / want - 1.0).abs() < 0.06, "{got} for {want}");
    }
    Ok(())
}

#[apply(device_test!)]
fn images_are_nearer_to_supersampled_ones_whatever_the_winding(device: &Device) -> Outcome {
    let mesh = torus(0.25, 0.8, 10, 20, device)?;
    let mesh = mesh.with_textures(TexturesVertex::new(&mesh.verts_packed().affine(0.4, 0.5)?)?)?;
    let cameras = Cameras::orbit(vec![2.4, 1.3], 50.0, vec![20.0, 110.0], device)?;
    let (want, got) = (supersampled(&mesh, &cameras, 32)?, smooth(32).render(&mesh, &cameras)?);
    let error = |images: &Array| images.sub(&want)?.square()?.mean()?.item();
    assert!(error(&got)? < 0.2 * error(&smooth(32).with_antialiasing(false).render(&mesh, &cameras)?)?);

    let mut faces = mesh.faces_packed()?.to_rows::<i32, 3>()?;
    faces.iter_mut().step_by(3).for_each(|face| face.swap(0, 1));
    let mixed = Meshes::new(mesh.verts_packed(), &Array::from_rows(&faces, device)?)?;
    assert_close(
        &smooth(32)
            .render(&mixed.with_textures(mesh.textures().cloned().ok_or("no textures")?)?, &cameras)?,
        &got.to_vec()?,
        1e-3,
    );
    Ok(())
}

#[apply(device_test!)]
fn gradients_match_finite_differences(device: &Device) -> Outcome {
    let mesh = torus(0.25, 0.8, 5, 8, device)?;
    let (colors, cameras) = (
        random(&mut seeded(1), &[40, 5], 0.0, 1.0, device)?,
        Cameras::orbit(2.4, 50.0, vec![20.0, 110.0], device)?,
    );
    let renderer = MeshRenderer::new(24, HardUnlitShader::default()).with_antialiasing(true);
    let draw = |verts: &Array, colors: &Array| {
        renderer.render(&mesh.with_verts(verts)?.with_textures(TexturesVertex::new(colors)?)?, &cameras)
    };
    check_gradient(mesh.verts_packed(), 1e-3, |verts| draw(verts, &colors))?;
    check_gradient(&colors, 0.1, |colors| draw(mesh.verts_packed(), colors))?;
    Ok(())
}

#[apply(device_test!)]
fn specks_and_doubled_faces_stay_in_range(device: &Device) -> Outcome {
    let cameras = at_origin(FovOrthographic::default(), device)?;
    let speck =
        painted(triangles(&[[-0.01, -0.01, 2.0], [0.01, -0.01, 2.0], [0.0, 0.01, 2.0]], device)?, [1.0; 3])?;
    let alpha = smooth(3).render(&speck, &cameras)?.to_vec::<f32>()?[4 * 4 + 3];
    assert!((-1e-6..0.1).contains(&alpha), "{alpha}");

    // Rounding decides which of two copies of one plane shows, and that is no edge.
    let corners = [[-2.0, -2.0], [2.0, -2.0], [2.0, 2.0], [-2.0, 2.0]]
        .map(|[x, y]: [f32; 2]| [x, y, 3.0 + 0.3 * x + 0.1 * y]);
    let turned = std::array::from_fn(|corner| corners[(corner + 1) % 4]);
    let doubled = join_meshes_as_scene(&[
        quad(corners, [1.0, 0.0, 0.0], device)?,
        quad(turned, [0.0, 0.0, 1.0], device)?,
    ])?;
    let verts = doubled.verts_packed().tracked();
    let red = smooth(16).render(&doubled.with_verts(&verts)?, &cameras)?.narrow(3, 0, 1)?.sum()?;
    assert_close(red.backward()?.of(&verts)?, &[0.0; 24], 1e-3);
    Ok(())
}

#[apply(device_test!)]
fn empty_scenes_work_and_blur_is_refused(device: &Device) -> Outcome {
    let (cameras, shader) = (at_origin(FovOrthographic::default(), device)?, HardPhongShader::default());
    let renderer = MeshRenderer::new(2, shader.clone()).with_antialiasing(true);
    assert_close(&renderer.render(&triangles(&[], device)?, &cameras)?, &[1.0, 1.0, 1.0, 0.0].repeat(4), 0.0);
    let blurred = MeshRenderer::new(RasterizationSettings::new(2).with_blur_radius(0.1), shader)
        .with_antialiasing(true);
    assert_fails(
        blurred.render(&ico_sphere(0, device)?, &cameras),
        "blur_radius: must be 0 for antialiasing",
    );
    let (_, fragments) = renderer.render_with_fragments(&ico_sphere(0, device)?, &cameras)?;
    assert_fails(
        fragments.antialias(&Array::zeros(&[1, 3, 2, 4], device)?),
        "images: expected shape [1, 2, 2, C]",
    );
    Ok(())
}
