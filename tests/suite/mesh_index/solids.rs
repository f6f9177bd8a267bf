//! Closest points, winding numbers, signed distances, voxels and volumes.

use ferro3d::glam::DVec3;
use ferro3d::*;

use super::{corners, face_ranges, lumpy, uneven_batch, vectors};
use crate::Outcome;
use crate::checks::*;

/// A face's share of the sphere, by Girard's theorem: the excess of the angles of its spherical triangle.
fn solid_angle(point: DVec3, face: [DVec3; 3]) -> f64 {
    let [a, b, c] = face.map(|corner| corner - point);
    let volume = a.dot(b.cross(c));
    if (b - a).cross(c - a).length() < 1e-12 {
        return 0.0;
    }
    let angle = |at: DVec3, p: DVec3, q: DVec3| at.cross(p).angle_between(at.cross(q));
    let excess = angle(a, b, c) + angle(b, c, a) + angle(c, a, b) - std::f64::consts::PI;
    excess.copysign(volume) / (4.0 * std::f64::consts::PI)
}

fn distance(point: DVec3, [a, b, c]: [DVec3; 3]) -> f64 {
    let normal = (b - a).cross(c - a).normalize_or_zero();
    let sides = [(a, b), (b, c), (c, a)];
    if sides.iter().all(|&(start, end)| (end - start).cross(point - start).dot(normal) > 0.0) {
        return (point - a).dot(normal).abs();
    }
    let to_side = |(start, end): (DVec3, DVec3)| {
        let along = (point - start).dot(end - start) / start.distance_squared(end).max(1e-300);
        point.distance(start.lerp(end, along.clamp(0.0, 1.0)))
    };
    sides.into_iter().map(to_side).fold(f64::MAX, f64::min)
}

#[apply(device_test!)]
fn winding_numbers_match_a_sum_over_all_faces(device: &Device) -> Outcome {
    const POINTS: usize = 150;
    let rng = &mut seeded(210);
    let meshes = uneven_batch(rng, device)?;
    let faces = corners(&meshes)?;
    let points = random(rng, &[meshes.len(), POINTS, 3], -1.4, 1.4, device)?;
    let sum = |(at, &point): (usize, &DVec3)| {
        faces[face_ranges(&meshes)[at / POINTS].clone()]
            .iter()
            .map(|&face| solid_angle(point, face))
            .sum::<f64>() as f32
    };
    let want = Vec::from_iter(vectors(&points)?.iter().enumerate().map(sum));

    for scale in [1.0, 1e-12, 1e15, 1e-15, 1e18] {
        let index = MeshIndex::new(&meshes.scale_verts(scale)?)?;
        let points = (&points * scale)?;
        assert_close(&index.with_opening_angle(0.0)?.winding_numbers(&points)?, &want, 1e-4);
        assert_close(&index.with_opening_angle(0.125)?.winding_numbers(&points)?, &want, 1e-3);
        assert_close(&index.winding_numbers(&points)?, &want, 2e-2);
    }
    assert_fails(MeshIndex::new(&meshes)?.with_opening_angle(1.5), "opening_angle");
    Ok(())
}

#[apply(device_test!)]
fn distances_match_a_loop_and_signs_survive_holes(device: &Device) -> Outcome {
    let rng = &mut seeded(211);
    let closed = lumpy(rng, 2, device)?;
    let holed = closed.submeshes(&[vec![Vec::from_iter((0..320).filter(|face| face % 13 != 0))]])?;
    let inside_out = closed.scale_verts(-1.0)?;
    let points = random(rng, &[10, 20, 3], -1.5, 1.5, device)?;

    for mesh in [closed, holed, inside_out] {
        let (index, faces) = (MeshIndex::new(&mesh)?, corners(&mesh)?);
        let closest = index.closest_points(&points)?;
        let signed = index.signed_distances(&points)?;
        assert_eq!((signed.shape(), closest.points.shape()), (&[10, 20][..], &[10, 20, 3][..]));
        assert_eq!(index.contains(&points)?.to_vec::<f32>()?, signed.less(0.0)?.to_vec::<f32>()?);

        let results = signed
            .to_vec::<f32>()?
            .into_iter()
            .zip(closest.idx.to_vec::<i32>()?)
            .zip(vectors(&closest.points)?);
        for (point, ((signed, face), on_mesh)) in vectors(&points)?.into_iter().zip(results) {
            let least = faces.iter().map(|&face| distance(point, face)).fold(f64::MAX, f64::min);
            for got in
                [f64::from(signed.abs()), distance(point, faces[face as usize]), point.distance(on_mesh)]
            {
                assert!((got - least).abs() < 1e-5, "{got} is not {least}");
            }
            let is_clear = !(0.75..1.2).contains(&point.length());
            assert!(!is_clear || (signed < 0.0) == (point.length() < 1.0), "{point} has {signed}");
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn distances_have_gradients(device: &Device) -> Outcome {
    let rng = &mut seeded(212);
    let mesh = lumpy(rng, 1, device)?;
    let index = MeshIndex::new(&mesh)?;
    let points = random(rng, &[60, 3], -1.2, 1.2, device)?;
    let all = |index: &MeshIndex, points: &Array| {
        Array::concat(
            &[&index.signed_distances(points)?.reshape(&[60, 1])?, &index.closest_points(points)?.points],
            1,
        )
    };
    check_gradient(&points, 2e-3, |points| all(&index, points))?;
    check_gradient(mesh.verts_packed(), 2e-3, |verts| all(&index.with_verts(verts)?, &points))?;

    // On the surface, the gradient is the normal.
    let floor =
        Meshes::from_triangles([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], &[[0, 1, 2]], device)?;
    let point = Array::from_slice(&[0.25, 0.25, 0.0], &[3], device)?.tracked();
    let on_floor = MeshIndex::new(&floor)?.signed_distances(&point)?;
    assert_eq!(on_floor.item()?, 0.0);
    assert_close(on_floor.backward()?.of(&point)?, &[0.0, 0.0, 1.0], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn meshes_without_faces_contain_nothing(device: &Device) -> Outcome {
    let empty = Meshes::from_triangles([[0.0; 3]], &[], device)?;
    let (index, points) = (MeshIndex::new(&empty)?, Array::zeros(&[2, 3], device)?);
    assert_eq!(index.closest_points(&points)?.idx.to_vec::<i32>()?, [-1, -1]);
    assert_eq!(index.contains(&points)?.to_vec::<f32>()?, [0.0, 0.0]);
    assert_fails(index.signed_distances(&points), "mesh 0 has no faces");
    assert_fails(index.contains(&points.reshape(&[3, 2])?), "points: expected shape [..., 3]");
    assert_fails(index.with_verts(&Array::full(&[1, 3], f32::NAN, device)?), "NaN or infinite");

    for fill in [VoxelFill::Solid, VoxelFill::Surface] {
        assert_eq!(
            voxelize_meshes(&empty, VoxelizeOptions::from(3).with_fill(fill))?.densities().sum()?.item()?,
            0.0
        );
    }
    assert_eq!(volumetric_iou(&empty, &empty, 10, &mut Rng::new(0))?.item()?, 0.0);
    assert_fails(voxelize_meshes(&empty, 0), "resolution");
    assert_fails(voxelize_meshes(&empty, 5000), "out of memory");
    Ok(())
}

#[apply(device_test!)]
fn voxels_lie_where_their_meshes_do(device: &Device) -> Outcome {
    let centers = [DVec3::new(5.0, -2.0, 1.0), DVec3::new(4.5, -2.0, 1.5)];
    let sphere = |center: DVec3| ico_sphere(3, device)?.offset_verts(center.as_vec3());
    let spheres = join_meshes_as_batch(&[sphere(centers[0])?, sphere(centers[1])?])?;
    let in_box = VoxelizeOptions::from(10).with_bounds([3.0, -3.5, 0.0], [6.0, -1.0, 2.0]);

    for (options, reach) in [
        (10.into(), None),
        (in_box, None),
        (VoxelizeOptions::from(10).with_fill(VoxelFill::Surface), Some(0.1 * 3f64.sqrt())),
    ] {
        let volumes = voxelize_meshes(&spheres, options)?;
        let densities = volumes.densities().to_vec::<f32>()?;
        for (at, (point, density)) in vectors(&volumes.coord_grid()?)?.into_iter().zip(densities).enumerate()
        {
            let height = point.distance(centers[at / 1000]) - 1.0;
            let outside = reach.map_or(height, |reach| height.abs() - reach);
            assert!(outside.abs() < 0.01 || density == f32::from(outside < 0.0), "{point} has {density}");
        }
    }

    // Two unit balls whose centres are `d` apart share a lens of the volume `π (4 + d) (2 - d)² / 12`.
    let gap = centers[0].distance(centers[1]);
    let lens = (4.0 + gap) * (2.0 - gap).powi(2) / 12.0;
    let iou = volumetric_iou(&spheres, &spheres.select(&[1, 1])?, 6000, &mut Rng::new(1))?;
    assert_close(&iou, &[(lens / (8.0 / 3.0 - lens)) as f32, 1.0], 0.02);
    Ok(())
}
