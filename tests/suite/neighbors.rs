//! Neighbour searches and farthest point sampling, against comparing every pair.

use fastrand::Rng;
use ferro3d::{
    Array, Data, Device, FarthestOptions, KnnOptions, Norm, PointIndex, Result, ball_query, knn_gather,
    knn_points, sample_farthest_points,
};

use crate::Outcome;
use crate::checks::*;

/// Clouds that defeat grids and naive trees. Coordinates are small whole numbers times a power of two,
/// so every back end computes the same distances, and their many ties are exact.
fn awkward(rng: &mut Rng, kind: usize, count: usize, dims: usize) -> Vec<f32> {
    let value = |at: usize| {
        let (point, axis) = (at / dims, at % dims);
        f32::from(match kind {
            0 => rng.i16(-400..400),
            1 => 7,
            2 => rng.i16(0..3),
            3 => rng.i16(0..6) + 90 * (point % 4) as i16,
            _ => rng.i16(-40..40) * i16::from(axis != 1),
        }) / 64.0
    };
    (0..count * dims).map(value).collect()
}

fn distance(a: &[f32], b: &[f32], norm: Norm) -> f32 {
    a.iter().zip(b).map(|(a, b)| if norm == Norm::L1 { (a - b).abs() } else { (a - b) * (a - b) }).sum()
}

/// Each point's distance to `query` and its index, in order.
fn ranked(query: &[f32], points: &[f32], norm: Norm) -> Vec<(f32, i32)> {
    let mut all: Vec<_> =
        points.chunks(query.len()).map(|point| distance(query, point, norm)).zip(0..).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all
}

fn farthest_by_loops(points: &[f32], dims: usize, count: usize, start: usize) -> Vec<i32> {
    let (mut nearest, mut chosen) = (vec![f32::INFINITY; points.len() / dims], vec![start as i32]);
    while chosen.len() < count.min(nearest.len()) {
        let last = chosen[chosen.len() - 1] as usize;
        for (nearest, point) in nearest.iter_mut().zip(points.chunks(dims)) {
            *nearest = nearest.min(distance(point, &points[last * dims..][..dims], Norm::L2));
        }
        nearest[last] = -1.0;
        chosen
            .push((0..nearest.len()).rev().max_by(|&a, &b| nearest[a].total_cmp(&nearest[b])).unwrap_or(0)
                as i32);
    }
    chosen.truncate(count.min(nearest.len()));
    chosen
}

#[apply(device_test!)]
fn searches_match_comparing_every_pair(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    // More targets than any GPU compares by brute force, in the last round.
    for (round, (dims, k, most)) in [
        (3, 1, 900),
        (3, 8, 1100),
        (2, 33, 700),
        (1, 3, 300),
        (3, 70, 600),
        (5, 4, 200),
        (40, 1, 90),
        (3, 2, 40),
        (3, 1, 9000),
    ]
    .into_iter()
    .enumerate()
    {
        let (lengths1, lengths2) = ([130, 0, 17, 5], [most, 20, 0, 3]);
        let (a, b) = (awkward(rng, (round + 2) % 5, 4 * 131, dims), awkward(rng, round % 5, 4 * most, dims));
        let (p1, p2) = (
            Array::from_slice(&a, &[4, 131, dims], device)?,
            Array::from_slice(&b, &[4, most, dims], device)?,
        );
        let (norm, radius) = (if round % 3 == 1 { Norm::L1 } else { Norm::L2 }, 1.7 * (dims as f32).sqrt());
        let (mut nearest, mut in_ball) = (Vec::new(), Vec::new());
        for (row, query) in a.chunks(dims).enumerate() {
            let element = row / 131;
            let targets = &b[element * most * dims..]
                [..if row % 131 < lengths1[element] { lengths2[element] * dims } else { 0 }];
            nearest
                .extend(ranked(query, targets, norm).into_iter().chain(std::iter::repeat((0.0, 0))).take(k));
            let within = targets
                .chunks(dims)
                .map(|point| distance(query, point, Norm::L2))
                .zip(0..)
                .filter(|hit| hit.0 < radius * radius);
            in_ball.extend(within.chain(std::iter::repeat((0.0, -1))).take(k));
        }
        let found = knn_points((&p1, &lengths1), (&p2, &lengths2), KnnOptions::new(k).with_norm(norm))?;
        assert_eq!(found.counts, lengths2.map(|len| len.min(k)));
        for (got, want) in
            [(found, nearest), (ball_query((&p1, &lengths1), (&p2, &lengths2), k, radius)?, in_ball)]
        {
            let got: Vec<(f32, i32)> = got.dists.to_vec()?.into_iter().zip(got.idx.to_vec()?).collect();
            let wrong = got.iter().zip(&want).position(|(got, want)| got != want);
            assert_eq!(
                (got.len(), wrong.map(|at| (at, got[at], want[at]))),
                (want.len(), None),
                "round {round}"
            );
        }
    }
    Ok(())
}

/// Comparing every pair of these would take minutes on a software GPU.
#[apply(device_test!)]
fn degenerate_clouds_stay_fast_and_exact(device: &Device) -> Outcome {
    const COUNT: usize = 60_000;
    let rng = &mut seeded(2);
    let speck_and_outlier = (0..3 * COUNT).map(|at| if at == 0 { 1e9 } else { rng.f32() * 1e-6 }).collect();
    let far_away = awkward(rng, 0, COUNT, 3).into_iter().map(|value| value + 48.0).collect();
    let (same, flat) = (awkward(rng, 1, COUNT, 3), awkward(rng, 4, COUNT, 3));
    for (queries, targets) in
        [(&same, &same), (&speck_and_outlier, &speck_and_outlier), (&flat, &flat), (&far_away, &flat)]
    {
        let upload = |values: &Vec<f32>| Array::from_slice(values, &[COUNT, 3], device);
        let found = knn_points(&upload(queries)?, &upload(targets)?, 2)?.idx.to_rows::<i32, 2>()?;
        for query in (1..COUNT).step_by(COUNT / 7) {
            let want = ranked(&queries[3 * query..][..3], targets, Norm::L2);
            assert_eq!(found[query], [want[0].1, want[1].1]);
        }
    }
    Ok(())
}

/// Their lists are over the scratch memory of one GPU launch.
#[apply(device_test!)]
fn many_neighbours_of_many_queries_are_found_in_parts(device: &Device) -> Outcome {
    let rng = &mut seeded(6);
    for dims in [3, 4] {
        let (queries, targets) = (awkward(rng, 0, 300, dims), awkward(rng, 0, 70, dims));
        let upload = |values: &[f32]| Array::from_slice(values, &[values.len() / dims, dims], device);
        let found = knn_points(&upload(&queries)?, &upload(&targets)?, 30_000)?.idx.narrow(2, 0, 70)?;
        let want = queries.chunks(dims).flat_map(|query| ranked(query, &targets, Norm::L2)).map(|hit| hit.1);
        assert!(found.to_vec::<i32>()?.into_iter().eq(want));
    }
    Ok(())
}

#[apply(device_test!)]
fn an_index_serves_many_searches_and_any_batch(device: &Device) -> Outcome {
    let rng = &mut seeded(3);
    let targets = random(rng, &[500, 3], -1.0, 1.0, device)?;
    let index = PointIndex::new(&targets)?;
    for batch in [1, 3] {
        let queries = random(rng, &[batch, 40, 3], -1.0, 1.0, device)?;
        let copies = Array::concat(&vec![&targets; batch], 0)?.reshape(&[batch, 500, 3])?;
        assert_eq!(
            knn_points(&queries, &index, 3)?.idx.to_vec::<i32>()?,
            knn_points(&queries, &copies, 3)?.idx.to_vec::<i32>()?
        );
        check_gradient(&queries, 1e-3, |queries| Ok(knn_points(queries, &index, 3)?.dists))?;
        check_gradient(&targets, 1e-3, |targets| {
            Ok(knn_points(&queries, &PointIndex::new(targets)?, 3)?.dists)
        })?;
    }
    Ok(())
}

#[apply(device_test!)]
fn farthest_points_match_the_plain_loop(device: &Device) -> Outcome {
    let rng = &mut seeded(4);
    for (kind, (dims, len, count)) in
        [(3, 3000, 600), (3, 100, 100), (2, 70, 90), (6, 500, 40), (3, 9000, 30)].into_iter().enumerate()
    {
        let (values, lengths) = (awkward(rng, kind, 3 * len, dims), [len, 0, 5]);
        let points = Array::from_slice(&values, &[3, len, dims], device)?;
        let options = FarthestOptions::new(count);
        let options = if kind % 2 == 0 {
            options
        } else {
            options.with_random_start(&mut ferro3d::Rng::new(rng.u64(..)))
        };
        let samples = sample_farthest_points((&points, &lengths), options)?;
        assert_eq!(samples.counts, lengths.map(|len| len.min(count)));
        for (element, got) in samples.idx.to_vec::<i32>()?.chunks(count).enumerate() {
            let start = if kind % 2 == 0 { 0 } else { got[0].max(0) as usize };
            let mut want = farthest_by_loops(
                &values[element * len * dims..][..lengths[element] * dims],
                dims,
                count,
                start,
            );
            want.resize(count, -1);
            assert_eq!(got, want, "kind {kind}");
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn farthest_points_of_one_large_cloud_are_exact(device: &Device) -> Outcome {
    let values = awkward(&mut seeded(5), 0, 400_000, 3);
    let got = sample_farthest_points(&Array::from_slice(&values, &[400_000, 3], device)?, 4096)?
        .idx
        .to_vec::<i32>()?;
    assert_eq!(got[..40], farthest_by_loops(&values, 3, 40, 0));
    // Later samples must each be the first point at the greatest distance from those before.
    let cpu = Device::cpu();
    let points = Array::from_slice(&values, &[400_000, 3], &cpu)?;
    for taken in [1000, 4095] {
        let before = points.gather(&Array::from_slice(&got[..taken], &[taken], &cpu)?)?;
        let gaps = knn_points(&points, &before, 1)?.dists.to_vec::<f32>()?;
        let widest = gaps.iter().copied().fold(0.0, f32::max);
        assert_eq!(gaps.iter().position(|&gap| gap == widest), Some(got[taken] as usize));
    }
    Ok(())
}

#[apply(device_test!)]
fn empty_sides_give_padding(device: &Device) -> Outcome {
    let (some, none) = (Array::zeros(&[2, 3, 3], device)?, Array::zeros(&[2, 0, 3], device)?);
    let found = knn_points(&some, &none, 2)?;
    assert_eq!(
        (found.idx.to_vec::<i32>()?, found.dists.to_vec::<f32>()?, found.counts),
        (vec![0; 12], vec![0.0; 12], vec![0, 0])
    );
    assert_close(&knn_gather(&none, &found.idx, Some(&[0, 0]))?, &[0.0; 36], 0.0);
    assert_eq!(knn_points(&none, &PointIndex::new(&some)?, 2)?.dists.shape(), [2, 0, 2]);
    assert_eq!(knn_points(&some, &PointIndex::new(&none)?, 1)?.counts, [0, 0]);
    assert_eq!(sample_farthest_points(&none, 2)?.idx.to_vec::<i32>()?, [-1; 4]);
    Ok(())
}

#[apply(device_test!)]
fn bad_points_name_the_argument_and_the_element(device: &Device) -> Outcome {
    let zeros = |shape: &[usize]| -> Result<Array> { Array::zeros(shape, device) };
    let good = zeros(&[2, 4, 3])?;
    assert_fails(
        knn_points((&zeros(&[1, 4, 3])?, &[9]), &good, 1),
        "p1 lengths: batch element 0 has length 9",
    );
    assert_fails(knn_points(&good, (&good, &[4]), 1), "p2 lengths: expected 2 lengths");
    assert_fails(knn_points(&good, &zeros(&[2, 4, 2])?, 1), "p2: has 2 dimensions");
    assert_fails(knn_points(&good, &zeros(&[3, 4, 3])?, 1), "p2: has batch size 3");
    assert_fails(knn_points(&zeros(&[4])?, &good, 1), "p1: expected shape [N, P, D]");
    assert_fails(knn_points(&good, &good, 0), "k: expected at least 1");
    assert_fails(knn_points(&good, &good, usize::MAX), "out of memory");
    assert_fails(ball_query(&good, &good, 1, f32::NAN), "radius");
    let mut values = [0.0; 24];
    values[19] = f32::NAN;
    let bad = Array::from_slice(&values, &[2, 4, 3], device)?;
    assert_fails(knn_points(&good, &bad, 1), "p2: row 2 of batch element 1 is NaN or infinite");
    assert_fails(sample_farthest_points(&bad, 1), "points: row 2 of batch element 1");
    // Padding may hold anything.
    assert_finite(&knn_points(&good, (&bad, &[4, 2]), 3)?.dists);
    if device.backend() != ferro3d::Backend::Cpu {
        assert_fails(knn_points(&good, &good.to_device(&Device::cpu())?, 1), "p2: is on cpu");
    }
    Ok(())
}

#[apply(device_test!)]
fn a_blob_inside_a_shell_finds_its_nearest_points(device: &Device) -> Outcome {
    let rng = &mut seeded(9);
    // Whole numbers, whose distances are exact and often tie.
    let mut on_shell = || {
        let direction = ferro3d::glam::Vec3::from([(); 3].map(|()| between(rng, -1.0, 1.0)));
        (direction.normalize() * 1500.0).round().to_array()
    };
    let shell = Vec::from_iter((0..12_000).flat_map(|_| on_shell()));
    for reach in [0, 2, 30] {
        let blob = Vec::from_iter((0..3 * 700).map(|_| f32::from(rng.i16(-reach..=reach))));
        let [queries, targets] =
            [&blob, &shell].map(|points| Array::from_slice(points, &[points.len() / 3, 3], device));
        let nearest = |query| {
            let distances = shell.chunks(3).map(|point| distance(query, point, Norm::L2) as u32);
            distances.zip(0..).min().map_or(-1, |(_, index)| index)
        };
        let want = Vec::from_iter(blob.chunks(3).map(nearest));
        assert_eq!(knn_points(&queries?, &targets?, 1)?.idx.to_vec::<i32>()?, want);
    }
    Ok(())
}

#[apply(device_test!)]
fn the_nearest_of_collapsed_or_thin_faces_is_found(device: &Device) -> Outcome {
    use ferro3d::{Pointclouds, point_face_distance};
    let points = random(&mut seeded(10), &[200, 3], -1.0, 1.0, device)?;
    let cloud = Pointclouds::new(&points)?;
    let collapsed = ferro3d::ico_sphere(3, device)?.scale_verts(0.0)?;
    assert_close(
        &point_face_distance(&collapsed, &cloud)?.dists,
        &points.square()?.sum_axis(1)?.to_vec()?,
        1e-6,
    );

    // A tilted cylinder of radius 0.5, which is longer than the points reach.
    let axis = ferro3d::glam::Vec3::ONE.normalize();
    let (across, along) = (axis.any_orthonormal_pair(), axis * 3.0);
    let rim = |at: u32| {
        let (sin, cos) = (std::f32::consts::TAU * at as f32 / 2000.0).sin_cos();
        (across.0 * sin + across.1 * cos) * 0.5
    };
    let strip = |at: u32| {
        [
            rim(at) - along,
            rim(at + 1) - along,
            rim(at) + along,
            rim(at + 1) + along,
            rim(at) + along,
            rim(at + 1) - along,
        ]
    };
    let corners = Vec::from_iter((0..2000).flat_map(strip).map(Into::into));
    let to_wall =
        |point: [f32; 3]| (ferro3d::glam::Vec3::from(point).reject_from(axis).length() - 0.5).powi(2);
    let want = Vec::from_iter(points.to_rows()?.into_iter().map(to_wall));
    assert_close(
        &point_face_distance(&crate::scenes::triangles(&corners, device)?, &cloud)?.dists,
        &want,
        1e-5,
    );
    Ok(())
}
