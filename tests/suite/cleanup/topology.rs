//! Components, reports and winding.

use ferro3d::*;

use super::*;

#[apply(device_test!)]
fn components_and_reports_match_loops_over_all_pairs(device: &Device) -> Outcome {
    let rng = &mut seeded(230);
    let verts = random(rng, &[14, 3], -1.0, 1.0, device)?.to_rows::<f32, 3>()?;
    for count in [0, 1, 12, 40] {
        let faces = Vec::from_iter((0..count).map(|_| [0; 3].map(|_| rng.u32(0..13))));
        let batch = Meshes::from_triangles(verts.clone(), &faces, device)?.extend(2)?;
        let sides =
            |&[a, b, c]: &[u32; 3]| [[a, b], [b, c], [c, a]].into_iter().filter(|side| side[0] != side[1]);
        let touches = |a: usize, b: usize| {
            sides(&faces[a]).any(|[p, q]| sides(&faces[b]).any(|side| side == [p, q] || side == [q, p]))
        };

        let mut firsts = Vec::from_iter(0..count);
        for (a, b) in (0..count).flat_map(|_| 0..count * count).map(|pair| (pair / count, pair % count)) {
            if touches(a, b) {
                firsts[a] = firsts[a].min(firsts[b]);
            }
        }
        let roots = Vec::from_iter((0..count).filter(|&face| firsts[face] == face));
        let labels =
            Vec::from_iter(firsts.iter().map(|first| roots.partition_point(|root| root < first) as i32));
        let components = batch.connected_components()?;
        assert_eq!(
            (components.labels.to_vec()?, components.counts),
            (labels.repeat(2), vec![roots.len(); 2])
        );

        let proper = Vec::from_iter(faces.iter().filter(|face| sides(face).count() == 3).flat_map(sides));
        let edges_where = |test: fn(usize, usize) -> bool| {
            let uses = |side: [u32; 2]| proper.iter().filter(|&&other| other == side).count();
            Vec::from_iter(
                (0..13)
                    .flat_map(|a| (a + 1..13).map(move |b| [a, b]))
                    .filter(|&[a, b]| test(uses([a, b]), uses([b, a]))),
            )
        };
        let report = &batch.report()?[1];
        assert_eq!(report.boundary_edges, edges_where(|up, down| up + down == 1));
        assert_eq!(report.non_manifold_edges, edges_where(|up, down| up + down > 2));
        assert_eq!(report.miswound_edges, edges_where(|up, down| up + down == 2 && up != down));
        assert_eq!(
            report.degenerate_faces,
            Vec::from_iter((0..count as u32).filter(|&face| sides(&faces[face as usize]).count() < 3))
        );
        assert_eq!(
            report.unused_verts,
            Vec::from_iter((0..14).filter(|vertex| !faces.as_flattened().contains(vertex)))
        );
        assert_eq!((report.components, report.is_watertight), (roots.len(), false));
    }
    Ok(())
}

#[apply(device_test!)]
fn the_largest_component_has_the_most_area(device: &Device) -> Outcome {
    let (detailed, large) = (ico_sphere(2, device)?.scale_verts(0.5)?, ico_sphere(0, device)?);
    let scene = join_meshes_as_scene(&[detailed.clone(), large.clone(), large])?;
    let batch = join_meshes_as_batch(&[scene, detailed])?;
    let kept = batch.keep_largest_component()?;
    assert_eq!(kept.face_sources.to_vec::<i32>()?, Vec::from_iter((320..340).chain(360..680)));
    assert_eq!(kept.meshes.num_verts_per_mesh(), [12, 162]);
    assert_consistent(&batch, &kept)
}

fn flipped([a, b, c]: [u32; 3]) -> [u32; 3] {
    [b, a, c]
}

#[apply(device_test!)]
fn closed_parts_point_outward_and_keep_their_textures(device: &Device) -> Outcome {
    let rng = &mut seeded(231);
    let ring = torus(0.3, 0.7, 6, 9, device)?;
    let faces = faces_of(&ring)?;
    for share in [0.0, 0.4, 1.0] {
        let scrambled =
            Vec::from_iter(faces.iter().map(|&face| if rng.f32() < share { flipped(face) } else { face }));
        let scrambled = with_faces(&ring, &scrambled)?;
        let far_away = scrambled.offset_verts([1e4; 3])?;
        assert_eq!(faces_of(&far_away.orient_faces()?.meshes)?, faces);

        let with_normals = scrambled.with_corner_normals(
            &scrambled.faces_normals_packed()?.reshape(&[108, 1, 3])?.mul(&Array::full(
                &[3, 1],
                1.0,
                device,
            )?)?,
        )?;
        let normals = with_normals.orient_faces()?.meshes.corner_normals_packed()?.narrow(1, 0, 1)?;
        assert_close(&normals, &ring.faces_normals_packed()?.to_vec()?, 1e-5);

        for mesh in painted_in_every_way(&scrambled)? {
            let oriented = mesh.orient_faces()?;
            assert_consistent(&mesh, &oriented)?;
            let [got, want] = [&oriented.meshes, &mesh].map(|mesh| picture(mesh, HardUnlitShader::default()));
            assert_close(&got?, &want?.to_vec()?, 1e-4);
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn cavities_and_open_parts_keep_their_majority(device: &Device) -> Outcome {
    let sphere = ico_sphere(1, device)?;
    let inward = with_faces(&sphere, &Vec::from_iter(faces_of(&sphere)?.into_iter().map(flipped)))?;
    let bowl = inward.submeshes(&[vec![Vec::from_iter(1..80)]])?.offset_verts([0.0, 5.0, 0.0])?;
    let beside = |mesh: &Meshes| mesh.offset_verts([5.0, 0.0, 0.0]);
    let right =
        join_meshes_as_scene(&[sphere.clone(), inward.scale_verts(0.5)?, bowl.clone(), beside(&sphere)?])?;
    let wrong = join_meshes_as_scene(&[sphere.clone(), inward.scale_verts(0.5)?, bowl, beside(&inward)?])?;
    let mut faces = faces_of(&wrong)?;
    for first in [0, 80, 160] {
        faces[first] = flipped(faces[first]);
    }
    let batch = join_meshes_as_batch(&[sphere, with_faces(&wrong, &faces)?])?;
    assert_eq!(faces_of(&batch.orient_faces()?.meshes.get(1)?)?, faces_of(&right)?);

    let mobius = [[0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 0], [4, 0, 1]];
    let mobius = Meshes::from_triangles(
        random(&mut seeded(232), &[5, 3], -1.0, 1.0, device)?.to_rows::<f32, 3>()?,
        &mobius,
        device,
    )?;
    assert_eq!(mobius.orient_faces()?.meshes.report()?[0].miswound_edges.len(), 1);
    Ok(())
}
