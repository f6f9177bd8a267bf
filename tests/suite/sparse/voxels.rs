//! Making sparse tensors, and moving their features elsewhere.

use ferro3d::sparse::{Kernel, batched_coordinates};
use ferro3d::{Data, Pointclouds};

use super::*;
use crate::Outcome;
use crate::checks::{check_gradient, seeded};

#[apply(device_test!)]
fn points_become_sorted_voxels_and_find_their_way_back(device: &Device) -> Outcome {
    let (rng, lens) = (&mut seeded(70), [1500, 0, 700, 0]);
    let (points, features) =
        (random(rng, &[2200, 3], -1.0, 1.0, device)?, random(rng, &[2200, 2], -1.0, 1.0, device)?);
    let voxels = Voxelization::from_points(&Pointclouds::from_packed(&points, &lens)?, [0.25, 0.5, 0.125])?;
    let labels = Vec::from_iter((0..2200).map(|_| rng.i32(0..8) / 7));

    let mut members = BTreeMap::<Cell, Vec<usize>>::new();
    for (at, [x, y, z]) in points.to_rows::<f32, 3>()?.into_iter().enumerate() {
        let cell = [at as f32 / 1500.0, 4.0 * x, 2.0 * y, 8.0 * z].map(|value| value.floor() as i32);
        members.entry(vec![2 * cell[0], cell[1], cell[2], cell[3]]).or_default().push(at);
    }
    let per_voxel =
        |value: &dyn Fn(&[usize]) -> i32| Vec::from_iter(members.values().map(|points| value(points)));
    assert_eq!(voxels.first_points()?.to_vec::<i32>()?, per_voxel(&|points| points[0] as i32));
    let agreed = per_voxel(&|points| {
        if points.iter().all(|&at| labels[at] == labels[points[0]]) { labels[points[0]] } else { -100 }
    });
    assert_eq!(voxels.labels(&Array::from_slice(&labels, &[2200], device)?, -100)?.to_vec::<i32>()?, agreed);
    let counts = (0..4).map(|element| members.keys().filter(|cell| cell[0] == element).count());
    assert_eq!(voxels.coordinates().num_voxels()?, Vec::from_iter(counts));

    let rows = Vec::from_iter(features.to_rows::<f32, 2>()?.into_iter().map(Vec::from));
    for pooling in POOLINGS {
        let merge = |(cell, points): (&Cell, &Vec<usize>)| {
            (cell.clone(), pooled(points.iter().map(|&at| &rows[at]), 2, pooling))
        };
        let merged = voxels.merge(&features, pooling)?;
        assert_voxels(&merged, &members.iter().map(merge).collect());
        assert_eq!(
            voxels.slice(&merged)?.to_vec::<f32>()?,
            merged.features().gather(voxels.inverse())?.to_vec::<f32>()?
        );
        check_gradient(&features, 1e-3, |features| voxels.slice(&voxels.merge(features, pooling)?))?;
    }
    Ok(())
}

#[apply(device_test!)]
fn a_voxel_that_is_asked_for_twice_gives_its_feature_twice(device: &Device) -> Outcome {
    let x = SparseTensor::new(
        &Array::from_rows(&[[0, 4, -2], [0, 1, 1]], device)?,
        &Array::from_rows(&[[7.0], [3.0]], device)?,
    )?;
    let queries = Array::from_rows(&[[4.0, -2.0], [9.0, 9.0], [4.0, -2.0]], device)?;
    assert_close(&x.interpolate(&queries)?, &[7.0, 0.0, 7.0], 0.0);
    let voxels = Voxelization::from_points(&queries, 1.0)?;
    assert_close(&voxels.slice(&x.onto(voxels.coordinates())?)?, &[7.0, 0.0, 7.0], 0.0);
    Ok(())
}

#[apply(device_test!)]
fn interpolation_weighs_the_corners_of_a_cell(device: &Device) -> Outcome {
    let rng = &mut seeded(71);
    for dims in [1, 3, 4] {
        let cells = [random_cells(rng, 6 << dims, dims, 1), vec![vec![2; 1 + dims]]].concat();
        let (x, points) =
            (random_tensor(rng, &cells, 2, 2, device)?, random(rng, &[3, 20, dims], -3.0, 3.0, device)?);
        let (voxels, mut want) = (voxels_of(&x)?, vec![0.0; 120]);
        for (at, point) in points.to_vec::<f32>()?.chunks(dims).enumerate() {
            for (cell, row) in voxels.iter().filter(|(cell, _)| cell[0] as usize == at / 20) {
                let along = point
                    .iter()
                    .zip(&cell[1..])
                    .map(|(point, &corner)| (1.0 - (point - corner as f32).abs() / 2.0).max(0.0));
                let weight: f32 = along.product();
                (0..2).for_each(|channel| want[2 * at + channel] += weight * row[channel]);
            }
        }
        assert_close(&x.interpolate(&points)?, &want, 1e-5);
        check_gradient(x.features(), 0.1, |features| x.with_features(features)?.interpolate(&points))?;
        check_gradient(&points, 5e-3, |points| x.interpolate(points))?;
    }
    Ok(())
}

#[apply(device_test!)]
fn global_pooling_gives_each_element_its_own_row(device: &Device) -> Outcome {
    let rng = &mut seeded(72);
    let mut cells = random_cells(rng, 900, 2, 12);
    cells.iter_mut().filter(|cell| cell[0] == 1).for_each(|cell| cell[0] = 4);
    let x = random_tensor(rng, &cells, 3, 1, device)?.map(|x| x.affine(1.0, -2.0))?;
    let voxels = voxels_of(&x)?;
    for pooling in POOLINGS {
        let of_element = |element| {
            pooled(voxels.iter().filter(|(cell, _)| cell[0] == element).map(|voxel| voxel.1), 3, pooling)
        };
        let whole = x.global_pool(pooling)?;
        assert_voxels(&whole, &(0..5).map(|element| (vec![element, 0, 0], of_element(element))).collect());
        assert_voxels(
            &x.broadcast(whole.features())?,
            &voxels.keys().map(|cell| (cell.clone(), of_element(cell[0]))).collect(),
        );
    }
    let centered = x.map(|x| x.affine(1.0, 2.0))?;
    check_gradient(centered.features(), 0.02, |features| {
        let x = x.with_features(features)?;
        Ok(x.broadcast(x.global_pool(Pooling::Average)?.features())?
            .mul(&x.instance_norm(1e-5)?)?
            .features()
            .clone())
    })?;
    Ok(())
}

#[apply(device_test!)]
fn pruning_union_and_joining_keep_features_with_their_voxels(device: &Device) -> Outcome {
    let rng = &mut seeded(73);
    let (first, second) = (random_cells(rng, 2000, 2, 20), random_cells(rng, 300, 2, 20));
    let (x, y) = (random_tensor(rng, &first, 2, 1, device)?, random_tensor(rng, &second, 2, 1, device)?);
    let (ours, theirs) = (voxels_of(&x)?, voxels_of(&y)?);
    let keep = x.features().narrow(1, 0, 1)?.reshape(&[ours.len()])?;
    assert_voxels(&x.prune(&keep)?, &ours.clone().into_iter().filter(|(_, row)| row[0] > 0.0).collect());
    assert!(
        x.prune(&Array::from_slice(&vec![0; ours.len()], &[ours.len()], device)?)?.coordinates().is_empty()
    );

    let sum = |cell: &Cell| {
        (cell.clone(), pooled(ours.get(cell).into_iter().chain(theirs.get(cell)), 2, Pooling::Sum))
    };
    assert_voxels(&x.union(&y)?, &ours.keys().chain(theirs.keys()).map(sum).collect());
    check_gradient(x.features(), 0.1, |features| {
        Ok(y.union(&x.with_features(features)?.prune(&keep)?)?.features().clone())
    })?;

    let doubled =
        |(cell, row): (&Cell, &Vec<f32>)| (cell.clone(), vec![row[0], row[1], 2.0 * row[0], 2.0 * row[1]]);
    assert_voxels(&SparseTensor::concat(&[&x, &x.add(&x)?])?, &ours.iter().map(doubled).collect());

    let joined = SparseTensor::join_as_batch(&[&y, &x])?;
    let moved = ours.into_iter().map(|(cell, row)| (vec![cell[0] + 3, cell[1], cell[2]], row));
    let want = theirs.into_iter().chain(moved).collect();
    assert_voxels(&joined, &want);
    let (cells, features): (Vec<_>, Vec<_>) = joined.split()?.into_iter().unzip();
    assert_voxels(
        &SparseTensor::new(&batched_coordinates(&cells)?, &Array::concat(&Vec::from_iter(&features), 0)?)?,
        &want,
    );
    Ok(())
}

#[apply(device_test!)]
fn a_pruned_tensor_still_unpools_onto_what_it_was_strided_from(device: &Device) -> Outcome {
    let x = SparseTensor::new(
        &Array::from_rows(&[[0, -1], [0, 2], [0, 3]], device)?,
        &Array::from_rows(&[[1.0], [2.0], [4.0]], device)?,
    )?;
    let down = Kernel::cube(2).with_stride(2);
    let kept = x.pool(&down, Pooling::Sum)?.prune(&Array::from_slice(&[0, 1], &[2], device)?)?;
    let moved = kept.to_device(&Device::cpu())?.to_device(device)?;
    assert_close(moved.unpool(&down, Pooling::Max)?.add(&x)?.features(), &[1.0, 8.0, 10.0], 0.0);
    Ok(())
}

#[apply(device_test!)]
fn dense_grids_hold_each_voxel_in_its_place(device: &Device) -> Outcome {
    let rng = &mut seeded(74);
    let cells = [random_cells(rng, 40, 2, 3), vec![vec![2, -3, 3], vec![0, 3, -3]]].concat();
    let x = random_tensor(rng, &cells, 2, 2, device)?;
    assert_eq!(x.coordinates().bounds()?, (vec![-6, -6], vec![7, 7]));
    let (dense, mut want, mut inside) = (x.to_dense([-4, -6], [4, 8])?, vec![0.0; 3 * 2 * 32], Voxels::new());
    for (cell, row) in voxels_of(&x)?.into_iter().filter(|(cell, _)| (-4..4).contains(&cell[1])) {
        let [element, i, j] = [cell[0], cell[1] / 2 + 2, cell[2] / 2 + 3];
        (0..2).for_each(|channel| want[(element * 64 + i * 8 + j) as usize + channel * 32] = row[channel]);
        inside.insert(vec![element, i, j], row);
    }
    assert_eq!(dense.shape(), [3, 2, 4, 8]);
    assert_close(&dense, &want, 0.0);
    assert_voxels(&SparseTensor::from_dense(&dense)?, &inside);
    check_gradient(x.features(), 0.1, |features| {
        Ok(SparseTensor::from_dense(&x.with_features(features)?.to_dense([-4, -6], [4, 8])?)?
            .features()
            .clone())
    })?;
    assert_eq!(
        SparseTensor::from_dense(&Array::zeros(&[2, 3, 4], device)?)?.to_dense(0, 4)?.to_vec::<f32>()?,
        [0.0; 24]
    );
    Ok(())
}

#[apply(device_test!)]
fn a_window_as_large_as_its_stride_counts_each_voxel_once(device: &Device) -> Outcome {
    let cells = Array::from_rows(&[[0, 0], [0, 1], [0, 2], [0, 8]], device)?;
    let voxels = SparseTensor::new(&cells, &Array::from_rows(&[[1.0], [10.0], [100.0], [1000.0]], device)?)?;
    assert_close(
        voxels.pool(&Kernel::cube(3).with_stride(3), Pooling::Sum)?.features(),
        &[111.0, 1000.0],
        0.0,
    );

    let points = random(&mut seeded(75), &[300, 3], -1.0, 1.0, device)?;
    let counts = Voxelization::from_points(&points, 0.1)?
        .merge(&Array::full(&[300, 1], 1.0, device)?, Pooling::Sum)?;
    for size in [[2, 2, 2], [3, 3, 3], [5, 1, 4]] {
        let kernel = Kernel::cube(size).with_stride(size);
        let twice = counts.pool(&kernel, Pooling::Sum)?.pool(&kernel, Pooling::Sum)?;
        assert_close(&twice.features().sum()?, &[300.0], 0.0);
        let ones = twice.map(|features| features.affine(0.0, 1.0))?;
        let back = ones.unpool(&kernel, Pooling::Sum)?;
        assert_close(back.features(), &vec![1.0; back.coordinates().len()], 0.0);
    }
    Ok(())
}
