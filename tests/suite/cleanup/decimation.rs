//! Quadric decimation.

use ferro3d::*;

use super::*;

/// A wavy sheet of `side` by `side` squares over the unit square.
fn sheet(side: u32, device: &Device) -> Result<Meshes> {
    let vertex = |at: u32| {
        let [x, y] = [at % (side + 1), at / (side + 1)].map(|step| step as f32 / side as f32);
        [x, y, 0.05 * (5.0 * x).sin() * (4.0 * y).cos()]
    };
    let square = |at: u32| {
        let first = at + at / side;
        [[first, first + 1, first + side + 2], [first, first + side + 2, first + side + 1]]
    };
    Meshes::from_triangles(
        (0..(side + 1).pow(2)).map(vertex),
        &Vec::from_iter((0..side * side).flat_map(square)),
        device,
    )
}

#[apply(device_test!)]
fn closed_meshes_stay_closed_and_near(device: &Device) -> Outcome {
    let parts =
        [unwelded(&ico_sphere(3, device)?)?, torus(0.3, 1.0, 20, 50, device)?, ico_sphere(0, device)?];
    let batch = join_meshes_as_batch(&parts)?;
    let coarse = batch.decimate(400)?;
    for (faces, wanted) in coarse.meshes.num_faces_per_mesh().into_iter().zip([400, 400, 20]) {
        assert!((wanted - 4..=wanted).contains(&faces), "{faces} faces");
    }
    assert!(
        coarse.meshes.report()?.iter().all(|report| report.is_watertight && report.miswound_edges.is_empty())
    );
    assert_close(
        coarse.meshes.verts_packed(),
        &batch.verts_packed().gather(&coarse.vertex_sources)?.to_vec()?,
        0.03,
    );

    let old_verts = Pointclouds::from_packed(batch.verts_packed(), &batch.num_verts_per_mesh())?;
    let errors = point_face_distance(&coarse.meshes, &old_verts)?.dists.sqrt()?;
    assert!(errors.mean()?.item()? < 0.015 && errors.max_axis(0)?.item()? < 0.06);

    assert!(batch.decimate(DecimateOptions::share(0.5))?.meshes.num_faces_per_mesh()[1].abs_diff(998) <= 2);
    assert!(
        parts[0].decimate(DecimateOptions::from(0).with_max_error(0.01))?.meshes.num_faces_per_mesh()[0]
            > 300
    );
    assert_fails(batch.decimate(DecimateOptions::share(1.5)), "share");
    assert_fails(batch.decimate(DecimateOptions::from(9).with_max_error(f32::NAN)), "max_error");
    Ok(())
}

#[apply(device_test!)]
fn boundaries_and_uv_seams_are_kept(device: &Device) -> Outcome {
    // Each half of the sheet has UVs of its own: its x and y, plus 10 on the right.
    let sheet = sheet(24, device)?;
    let corners = sheet.verts_packed().gather(&sheet.faces_packed()?)?.narrow(2, 0, 2)?;
    let uvs_of = |corners: &Array| {
        let is_right = corners.narrow(2, 0, 1)?.sum_axis(1)?.greater(1.5)?;
        corners.add_scaled(&is_right.reshape(&[corners.shape()[0], 1, 1])?, 10.0)
    };
    let rows = Array::from_slice(&Vec::from_iter(0..3 * 1152), &[1152, 3], device)?;
    let textures = TexturesUv::new(
        &Array::zeros(&[1, 2, 2, 3], device)?,
        &[uvs_of(&corners)?.reshape(&[3 * 1152, 2])?],
        &[rows],
    )?;
    let sheet = sheet.with_textures(textures)?;

    for is_fixed in [true, false] {
        let edited = sheet.decimate(DecimateOptions::from(200).with_fixed_boundary(is_fixed))?;
        let coarse = &edited.meshes;
        assert!(coarse.num_faces_per_mesh()[0] <= 200);
        let Some(Textures::Uv(textures)) = coarse.textures() else { panic!("the textures were lost") };
        let corners = sheet
            .verts_packed()
            .gather(&edited.vertex_sources)?
            .gather(&coarse.faces_packed()?)?
            .narrow(2, 0, 2)?;
        assert_close(
            &textures.verts_uvs().gather(&textures.faces_uvs()?)?,
            &uvs_of(&corners)?.to_vec()?,
            0.0,
        );

        let report = &coarse.report()?[0];
        assert_eq!((report.boundary_edges.len() == 96, report.components), (is_fixed, 1));
        let flat =
            coarse.with_verts(&coarse.verts_packed().mul(&Array::from_rows(&[[1.0, 1.0, 0.0]], device)?)?)?;
        assert_close(&flat.faces_areas_packed()?.sum()?, &[1.0], 1e-5);
    }
    Ok(())
}

#[apply(host_test!)]
fn any_tangle_of_faces_keeps_its_topology() -> Outcome {
    let (rng, device) = (&mut seeded(240), &Device::cpu());
    for case in 0..300 {
        let scale = [1.0, 0.0, 1e-30, 1e37][case % 4];
        let count = rng.u32(1..30);
        let verts = Vec::from_iter((0..count).map(|_| [0; 3].map(|_| rng.i32(-2..3) as f32 * scale)));
        let faces = Vec::from_iter((0..rng.usize(0..60)).map(|_| [0; 3].map(|_| rng.u32(0..count))));
        let options = DecimateOptions::from(rng.usize(0..20)).with_fixed_boundary(rng.bool());
        let tangle = Meshes::from_triangles(verts, &faces, device)?.weld(0.0)?.meshes;
        let (old, new) = (&tangle.report()?[0], &tangle.decimate(options)?.meshes.report()?[0]);
        assert_eq!(new.non_manifold_edges.len(), old.non_manifold_edges.len(), "{faces:?}");
        assert!(new.unused_verts.is_empty(), "{faces:?}");
        assert!(new.boundary_edges.len() <= old.boundary_edges.len() && new.components == old.components);
    }

    // A ring cannot lose its hole, however far it is decimated.
    for (mesh, euler) in [(torus(0.2, 1.0, 12, 30, device)?, 0), (ico_sphere(3, device)?, 2)] {
        let least = mesh.decimate(0)?.meshes;
        let (verts, faces) = (least.num_verts_per_mesh()[0], least.num_faces_per_mesh()[0]);
        assert!(least.report()?[0].is_watertight && verts - faces / 2 == euler && faces < 40);
    }
    Ok(())
}
