//! Casting rays.

use ferro3d::glam::{DVec3, Quat, Vec3};
use ferro3d::*;

use super::{corners, face_ranges, lumpy, uneven_batch, vectors};
use crate::Outcome;
use crate::checks::*;

/// The distance at which a line meets a face, and how far inside the face that is, as its least barycentric weight.
fn intersect(origin: DVec3, direction: DVec3, [a, b, c]: [DVec3; 3]) -> (f64, f64) {
    let normal = (b - a).cross(c - a);
    let distance = (a - origin).dot(normal) / direction.dot(normal);
    let point = origin + direction * distance;
    let weights = [(b, c), (c, a), (a, b)]
        .map(|(p, q)| (p - point).cross(q - point).dot(normal) / normal.length_squared());
    (distance, weights[0].min(weights[1]).min(weights[2]))
}

#[apply(device_test!)]
fn first_hits_and_occlusion_match_a_loop(device: &Device) -> Outcome {
    const RAYS: usize = 300;
    let rng = &mut seeded(200);
    let meshes = uneven_batch(rng, device)?;
    let (index, faces) = (MeshIndex::new(&meshes)?, corners(&meshes)?);
    let origins = random(rng, &[meshes.len(), RAYS, 3], -1.5, 1.5, device)?;
    let directions = (&random(rng, origins.shape(), -0.8, 0.8, device)? - &origins)?;
    let (starts, alongs) = (vectors(&origins)?, vectors(&directions)?);

    for (near, far) in [(0.0, f32::INFINITY), (0.6, 1.1)] {
        let options = RayOptions::default().with_range(near, far);
        let hits = index.cast_rays_with(&origins, &directions, &options)?;
        assert_eq!((hits.idx.shape(), hits.points.shape()), (&origins.shape()[..2], origins.shape()));
        let (found, distances) = (hits.idx.to_vec::<i32>()?, hits.distances.to_vec::<f32>()?);
        let (points, weights) = (vectors(&hits.points)?, vectors(&hits.bary_coords)?);
        let occluded = index.occluded_with(&origins, &directions, &options)?.to_vec::<f32>()?;

        for ray in 0..found.len() {
            // Rounding may decide a hit that is within a margin of an edge or of an end of the range.
            let first = |margin: f64| {
                let all = face_ranges(&meshes)[ray / RAYS]
                    .clone()
                    .map(|face| intersect(starts[ray], alongs[ray], faces[face]));
                let range = f64::from(near) + margin..=f64::from(far) - margin;
                all.filter(|(distance, inside)| *inside >= margin && range.contains(distance))
                    .map(|hit| hit.0)
                    .fold(f64::MAX, f64::min)
            };
            let got = if found[ray] < 0 { f64::MAX } else { distances[ray].into() };
            assert!(first(-1e-4) - 1e-4 <= got && got <= first(1e-4) + 1e-4, "ray {ray} hits at {got}");
            assert_eq!(occluded[ray], f32::from(found[ray] >= 0));
            if let Ok(face) = usize::try_from(found[ray]) {
                let [a, b, c] = faces[face];
                assert!(points[ray].distance(starts[ray] + alongs[ray] * got) < 1e-4);
                assert!(
                    points[ray].distance(a * weights[ray].x + b * weights[ray].y + c * weights[ray].z) < 1e-5
                );
                // The last face is a copy of the one before it, and ties go to the lowest index.
                assert_ne!(face, faces.len() - 1);
            } else {
                assert_eq!((distances[ray], points[ray]), (-1.0, DVec3::ZERO));
            }
        }
        assert!(found.iter().filter(|&&face| face >= 0).count() > RAYS);
    }
    Ok(())
}

#[apply(device_test!)]
fn no_ray_slips_through_an_edge_or_a_corner(device: &Device) -> Outcome {
    let rng = &mut seeded(201);
    let blocks = cubify(&Array::full(&[1, 6, 6, 6], 1.0, device)?, 0.5)?;
    for (mesh, scale, offset, turn) in [
        (lumpy(rng, 3, device)?, 1.0, 0.0, 0.0),
        (lumpy(rng, 2, device)?, 1e-9, 0.0, 0.0),
        (lumpy(rng, 2, device)?, 1e12, 3e12, 0.0),
        (lumpy(rng, 2, device)?, 1.0, 1000.0, 0.0),
        (lumpy(rng, 1, device)?, 1e-15, 0.0, 0.0),
        (lumpy(rng, 1, device)?, 1e18, 0.0, 0.0),
        (blocks.clone(), 1.0, 0.0, 0.0),
        (blocks, 3.7, 11.0, 0.9),
    ] {
        crate::harness::at_case(format_args!("{scale} {offset} {turn}"));
        let place = |point: Vec3| Quat::from_axis_angle(Vec3::ONE.normalize(), turn) * point * scale + offset;
        let verts = mesh.verts_packed().to_rows()?.into_iter().map(|vertex| place(vertex.into()));
        let mesh = mesh.with_verts(&Array::from_points(verts, device)?)?;

        // The faces share only their positions, and each is aimed at along its corners and edges.
        let faces = corners(&mesh)?;
        let soup = crate::scenes::triangles(
            &Vec::from_iter(faces.as_flattened().iter().map(|corner| corner.as_vec3().into())),
            device,
        )?;
        let aims = faces
            .iter()
            .flat_map(|&[a, b, c]| [a, a.midpoint(b), b.lerp(c, rng.f64())])
            .map(|aim| aim.as_vec3());
        let aims = Array::from_points(aims, device)?;
        let index = MeshIndex::new(&soup)?;
        for inside in [Vec3::ZERO, Vec3::new(0.2, 0.2, -0.2), Vec3::new(0.31, -0.17, 0.05)] {
            let origin = Array::from_points([place(inside)], device)?;
            let directions = (&aims - &origin)?;
            assert_eq!(index.cast_rays(&origin, &directions)?.idx.less(0.0)?.sum()?.item()?, 0.0);
            assert_eq!(index.occluded(&origin, &directions)?.min_axis(0)?.item()?, 1.0);
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn hits_have_gradients_to_rays_and_vertices(device: &Device) -> Outcome {
    let rng = &mut seeded(202);
    let mesh = lumpy(rng, 1, device)?;
    let (origins, directions) =
        (random(rng, &[60, 3], -0.3, 0.3, device)?, random(rng, &[60, 3], -2.0, 2.0, device)?);
    let all = |mesh: &Meshes, origins: &Array, directions: &Array| {
        let hits = MeshIndex::new(mesh)?.cast_rays(origins, directions)?;
        Array::concat(&[&hits.distances.reshape(&[60, 1])?, &hits.points, &hits.bary_coords], 1)
    };
    check_gradient(&origins, 2e-3, |origins| all(&mesh, origins, &directions))?;
    check_gradient(&origins.narrow(0, 0, 1)?, 2e-3, |origin| all(&mesh, origin, &directions))?;
    check_gradient(&directions, 2e-3, |directions| all(&mesh, &origins, directions))?;
    check_gradient(mesh.verts_packed(), 2e-3, |verts| all(&mesh.with_verts(verts)?, &origins, &directions))
}

#[apply(device_test!)]
fn odd_rays_miss_or_are_refused(device: &Device) -> Outcome {
    let floor = crate::scenes::quad(
        [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]],
        [1.0; 3],
        device,
    )?;
    let index = MeshIndex::new(&floor)?;
    let rows = |rows: &[[f32; 3]]| Array::from_rows(rows, device);

    // They have no direction, lie in the plane, point away, come from below, and start on the face.
    let origins =
        rows(&[[0.5, 0.2, 1.0], [-1.0, 0.2, 0.0], [0.5, 0.2, 1.0], [0.5, 0.2, -4.0], [0.2, 0.5, 0.0]])?
            .tracked();
    let directions = rows(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -0.0, 2.0], [0.0, 0.0, 1.0]])?;
    let hits = index.cast_rays(&origins, &directions)?;
    assert_eq!(hits.idx.to_vec::<i32>()?, [-1, -1, -1, 0, 1]);
    assert_close(&hits.distances, &[-1.0, -1.0, -1.0, 2.0, 0.0], 1e-6);
    assert_finite(hits.distances.sum()?.backward()?.of(&origins)?);

    assert_eq!(index.cast_rays(&rows(&[])?, &rows(&[])?)?.points.shape(), [0, 3]);
    let nothing = MeshIndex::new(&Meshes::from_triangles([[0.0; 3]], &[], device)?)?;
    assert_eq!(nothing.cast_rays(&origins, &directions)?.idx.to_vec::<i32>()?, [-1; 5]);
    assert_fails(index.cast_rays(&origins, &rows(&[[f32::NAN; 3]])?), "directions: row 0");
    assert_fails(
        index.cast_rays(&origins, &rows(&[[0.0; 3]; 2])?),
        "directions: shape [2, 3] does not broadcast",
    );
    assert_fails(
        index.occluded_with(&origins, &directions, &RayOptions::default().with_range(2.0, 1.0)),
        "range",
    );
    assert_fails(MeshIndex::new(&floor.extend(2)?)?.cast_rays(&origins, &directions), "for 2 meshes");
    Ok(())
}
