//! Batching, slicing and joining meshes and point clouds.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

fn ragged(device: &Device) -> Result<Meshes> {
    let empty = Meshes::from_triangles(Vec::<[f32; 3]>::new(), &[], device)?;
    let batch = join_meshes_as_batch(&[ico_sphere(0, device)?, empty, torus(0.3, 1.0, 20, 21, device)?])?;
    batch.with_textures(TexturesVertex::new(&batch.verts_packed().affine(2.0, 1.0)?)?)
}

#[track_caller]
fn assert_same(got: &Meshes, want: &Meshes) -> Result<()> {
    assert_eq!(
        (got.num_verts_per_mesh(), got.num_faces_per_mesh()),
        (want.num_verts_per_mesh(), want.num_faces_per_mesh())
    );
    assert_eq!(got.faces_packed()?.to_vec::<i32>()?, want.faces_packed()?.to_vec::<i32>()?);
    assert_close(got.verts_packed(), &want.verts_packed().to_vec()?, 0.0);
    Ok(())
}

/// The textures that [`ragged`] gives must still be those of each vertex.
#[track_caller]
fn assert_textures_followed(meshes: &Meshes) -> Result<()> {
    let Some(Textures::Vertex(textures)) = meshes.textures() else { panic!("the textures were lost") };
    assert_close(textures.verts_features_packed(), &meshes.verts_packed().affine(2.0, 1.0)?.to_vec()?, 0.0);
    Ok(())
}

#[apply(device_test!)]
fn every_form_gives_the_meshes_back(device: &Device) -> Outcome {
    let meshes = ragged(device)?;
    assert_same(&Meshes::from_lists(&meshes.verts_list()?, &meshes.faces_list()?)?, &meshes)?;
    let sizes = meshes.num_verts_per_mesh();
    assert_same(
        &Meshes::from_padded(&meshes.verts_padded()?, &meshes.faces_padded()?, Some(&sizes))?,
        &meshes,
    )?;
    assert_same(&meshes.with_verts_padded(&meshes.verts_padded()?)?, &meshes)?;
    assert_same(&join_meshes_as_batch(&meshes.split(&[1, 0, 2])?)?, &meshes)?;
    Ok(())
}

#[apply(device_test!)]
fn selections_carry_textures_and_gradients(device: &Device) -> Outcome {
    let meshes = ragged(device)?;
    let picked = meshes.select(&[2, 0, 2])?;
    assert_same(
        &picked,
        &join_meshes_as_batch(&[
            meshes.get(2)?,
            ico_sphere(0, device)?.with_textures(meshes.get(0)?.textures().cloned().expect("textures"))?,
            meshes.get(2)?,
        ])?,
    )?;
    assert_eq!(meshes.extend(2)?.num_verts_per_mesh(), [12, 12, 0, 0, 420, 420]);
    let scene = join_meshes_as_scene(&[picked.clone(), meshes.clone()])?;
    assert_eq!(scene.num_faces_per_mesh(), [2560]);
    assert_close(
        &scene.faces_areas_packed()?.narrow(0, 1700, 860)?,
        &meshes.faces_areas_packed()?.to_vec()?,
        0.0,
    );
    [picked, scene].iter().try_for_each(assert_textures_followed)?;
    check_gradient(meshes.verts_packed(), 0.1, |verts| meshes.with_verts(verts)?.extend(2)?.verts_padded())?;
    Ok(())
}

#[apply(device_test!)]
fn submeshes_keep_the_vertices_they_use(device: &Device) -> Outcome {
    let meshes = ragged(device)?;
    let parts = meshes.submeshes(&[vec![vec![1, 0], vec![]], vec![], vec![vec![5]]])?;
    assert_eq!(parts.num_verts_per_mesh(), [4, 0, 3]);
    // Faces [0, 5, 1] and [0, 11, 5] use vertices 0, 1, 5 and 11.
    assert_eq!(parts.faces_list()?[0].to_rows::<i32, 3>()?, [[0, 2, 1], [0, 3, 2]]);
    let wanted = meshes.faces_normals_packed()?.gather(&Array::from_slice(&[1, 0, 25], &[3], device)?)?;
    assert_close(&parts.faces_normals_packed()?, &wanted.to_vec()?, 0.0);
    assert_textures_followed(&parts)?;
    Ok(())
}

#[apply(device_test!)]
fn offsets_and_scales_move_the_bounds(device: &Device) -> Outcome {
    let meshes = ragged(device)?.scale_verts(vec![1.0, 5.0, 2.0])?.offset_verts([0.0, 0.0, 10.0])?;
    let bounds = meshes.bounding_boxes()?;
    assert_close(&bounds.narrow(1, 2, 1)?, &[9.1493, 10.8507, 0.0, 0.0, 9.4, 10.6], 1e-6);
    let points = random(&mut seeded(1), &[600, 3], -1.0, 1.0, device)?;
    check_gradient(&points, 1e-4, |points| Pointclouds::from_packed(points, &[1, 0, 599])?.bounding_boxes())?;
    Ok(())
}

#[apply(device_test!)]
fn normals_hold_at_any_scale(device: &Device) -> Outcome {
    let mesh = torus(0.3, 1.0, 8, 9, device)?;
    for scale in [1e-6, 1e6] {
        assert_close(
            &mesh.scale_verts(scale)?.verts_normals_packed()?,
            &mesh.verts_normals_packed()?.to_vec()?,
            1e-5,
        );
        assert_close(
            &mesh.scale_verts(scale)?.faces_areas_packed()?.affine(scale.powi(-2), 0.0)?,
            &mesh.faces_areas_packed()?.to_vec()?,
            1e-5,
        );
    }
    // The recorded case masks z, where PyTorch3D is wrong.
    check_gradient(mesh.verts_packed(), 1e-3, |verts| mesh.with_verts(verts)?.faces_normals_packed())?;

    let collapsed = Array::zeros(&[72, 3], device)?.tracked();
    let flat = mesh.with_verts(&collapsed)?;
    let total = flat.verts_normals_packed()?.sum()?.add(&flat.faces_areas_packed()?.sum()?)?;
    assert_eq!(total.item()?, 0.0);
    assert_finite(total.backward()?.of(&collapsed)?);
    Ok(())
}

#[apply(device_test!)]
fn clouds_split_and_join(device: &Device) -> Outcome {
    let rng = &mut seeded(2);
    let (points, features) =
        (random(rng, &[9, 3], -1.0, 1.0, device)?, random(rng, &[9, 2], 0.0, 1.0, device)?);
    let clouds = Pointclouds::from_packed(&points, &[4, 0, 5])?.with_features(&features)?;
    let rebuilt = Pointclouds::from_padded(&clouds.points_padded()?, Some(&[4, 0, 5]))?
        .with_features(&clouds.features_padded()?.expect("features"))?;
    let scene = join_pointclouds_as_scene(&rebuilt.split(&[2, 1])?)?;
    assert_eq!(scene.num_points_per_cloud(), [9]);
    assert_close(scene.points_packed(), &points.to_vec()?, 0.0);
    assert_close(scene.features_packed().expect("features"), &features.to_vec()?, 0.0);
    let moved = Pointclouds::from_list(&clouds.points_list()?)?
        .scale(vec![1.0, 1.0, 3.0])?
        .offset([1.0; 3])?
        .get(2)?
        .extend(2)?;
    assert_close(moved.points_packed(), &points.narrow(0, 4, 5)?.affine(3.0, 1.0)?.to_vec()?.repeat(2), 1e-6);
    assert_fails(join_pointclouds_as_batch(&[clouds, moved]), "batch 1 has no features");
    Ok(())
}

#[apply(device_test!)]
fn an_empty_batch_works(device: &Device) -> Outcome {
    let none = ragged(device)?.select(&[])?;
    assert_eq!(none.verts_padded()?.shape(), [0, 0, 3]);
    assert_eq!(none.edges_packed()?.shape(), [0, 2]);
    assert_eq!(none.bounding_boxes()?.shape(), [0, 3, 2]);
    let image = MeshRenderer::new(8, HardPhongShader::default())
        .render(&none, &Cameras::orbit(3.0, 0.0, 0.0, device)?)?;
    assert_eq!(image.shape(), [0, 8, 8, 4]);
    Ok(())
}

#[apply(device_test!)]
fn bad_batches_name_the_element(device: &Device) -> Outcome {
    let (verts, meshes) = (Array::zeros(&[6, 3], device)?, ragged(device)?);
    let faces = Array::from_rows(&[[0, 1, 2], [0, 3, 1]], device)?;
    assert_fails(Meshes::from_packed(&verts, &faces, &[3, 3], &[1, 1]), "face 0 of mesh 1 has index 3");
    assert_fails(Meshes::new(&verts, &Array::from_rows(&[[0, -1, 2]], device)?), "has index -1");
    assert_fails(Meshes::from_packed(&verts, &faces, &[3, 4], &[1, 1]), "num_verts: adds up to 7");
    assert_fails(Meshes::new(&verts, &verts), "faces: expected integers");
    for bad in [f32::NAN, f32::NEG_INFINITY] {
        let points = Array::from_rows(&[[-0.0, f32::MAX, f32::MIN], [0.0; 3], [0.0, bad, 0.0]], device)?;
        assert_fails(
            Pointclouds::from_packed(&points, &[1, 0, 2]),
            "row 1 of batch element 2 is NaN or infinite",
        );
    }
    assert_fails(
        Pointclouds::from_padded(&Array::zeros(&[1, 4, 3], device)?, Some(&[9])),
        "batch element 0 has length 9",
    );
    assert_fails(meshes.with_verts(&verts), "expected shape [432, 3]");
    assert_fails(meshes.get(3), "3 is outside a batch of 3");
    assert_fails(meshes.extend(usize::MAX), "too many rows");
    assert_fails(meshes.with_textures(TexturesVertex::new(&verts)?), "are for 6 vertices");
    let grey = meshes.with_textures(TexturesVertex::new(&Array::zeros(&[432, 1], device)?)?)?;
    assert_fails(join_meshes_as_batch(&[meshes.clone(), grey]), "batch 1 has textures of 1 channels");
    assert_fails(ico_sphere(99, device), "level");
    Ok(())
}
