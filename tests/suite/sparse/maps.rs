//! Maps between sets of voxels, expanding kernels and splatting.

use std::collections::BTreeSet;

use ferro3d::sparse::{Coordinates, Kernel, Pooling, SparseTensor, Voxelization};
use ferro3d::{Array, Data, Device, Result};

use super::{Voxels, assert_voxels, random_cells, random_tensor, upload, voxels_of};
use crate::Outcome;
use crate::checks::{assert_close, assert_fails, check_gradient, random, seeded};

fn rows_of(voxels: &Coordinates) -> Result<Vec<[i32; 3]>> {
    voxels.rows().to_rows()
}

#[apply(device_test!)]
fn an_expanding_kernel_reaches_every_voxel_on_its_grid(device: &Device) -> Outcome {
    let rng = &mut seeded(0);
    let cells = random_cells(rng, 20, 2, 9);
    let source = random_tensor(rng, &cells, 1, 1, device)?.coordinates().clone();
    let sources = rows_of(&source)?;
    let offsets = Vec::from_iter((0..9).map(|index| [index % 3 - 1, index / 3 - 1]));
    for (stride, expands) in [(1, true), (2, true), (1, false)] {
        let mut kernel = Kernel::cube(3).with_stride(stride as usize);
        let mut want = sources.clone();
        if expands {
            kernel = kernel.expanding();
            let reached = sources
                .iter()
                .flat_map(|&[batch, x, y]| offsets.iter().map(move |[u, v]| [batch, x + u, y + v]));
            want = Vec::from_iter(BTreeSet::from_iter(
                reached.filter(|[_, x, y]| x % stride == 0 && y % stride == 0),
            ));
        }
        assert_eq!(rows_of(&source.after(&kernel)?)?, want);

        let place = |cell: [i32; 3]| sources.binary_search(&cell).map_or(-1, |row| row as i32);
        let table = |sign: i32| {
            let row = |&[batch, x, y]: &[i32; 3]| {
                Vec::from_iter(offsets.iter().map(|[u, v]| place([batch, x + sign * u, y + sign * v])))
            };
            Vec::from_iter(want.iter().flat_map(row))
        };
        assert_eq!(source.kernel_map(&kernel)?.to_vec::<i32>()?, table(1));
        if !expands {
            assert_eq!(source.kernel_map(&kernel.transposed())?.to_vec::<i32>()?, table(-1));
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn points_are_sliced_from_a_coarser_tensor(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    let cells = random_cells(rng, 60, 2, 9);
    let points = Voxelization::from_coordinates(&upload(&cells, device)?, 1)?;
    let fine = points.merge(&random(rng, &[60, 2], -1.0, 1.0, device)?, Pooling::Sum)?;
    let coarse = fine.pool(&Kernel::cube(4).with_stride(4), Pooling::Sum)?;
    let coarse = coarse.prune(&coarse.features().sum_axis(1)?)?;

    let voxels = voxels_of(&coarse)?;
    let features_at = |cell: &Vec<i32>| {
        voxels.get(&vec![cell[0], cell[1] & !3, cell[2] & !3]).cloned().unwrap_or(vec![0.0; 2])
    };
    assert_close(&points.slice(&coarse)?, &Vec::from_iter(cells.iter().flat_map(features_at)), 0.0);
    assert_fails(coarse.coordinates().stride_map(fine.coordinates()), "no multiple");
    check_gradient(coarse.features(), 1e-2, |features| points.slice(&coarse.with_features(features)?))
}

#[apply(device_test!)]
fn splatting_is_the_transpose_of_interpolation(device: &Device) -> Outcome {
    let rng = &mut seeded(2);
    let mut coordinate = || rng.i32(-3..3) as f32 + 0.1 + 0.8 * rng.f32();
    let rows = Vec::from_iter((0..30).map(|point| [(point % 2) as f32, coordinate(), coordinate()]));
    let (points, features) = (Array::from_rows(&rows, device)?, random(rng, &[30, 1], -1.0, 1.0, device)?);

    let mut want = Voxels::new();
    for (&[batch, x, y], value) in rows.iter().zip(features.to_vec::<f32>()?) {
        for [u, v] in
            [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]].map(|[u, v]| [x.floor() + u, y.floor() + v])
        {
            let weight = (1.0 - (x - u).abs()) * (1.0 - (y - v).abs());
            want.entry(vec![batch as i32, u as i32, v as i32]).or_insert(vec![0.0])[0] += weight * value;
        }
    }
    let splatted = SparseTensor::splat(&points, &features)?;
    assert_voxels(&splatted, &want);

    let blended = splatted.interpolate_at(&points)?;
    assert_close(&blended.mul(&features)?.sum()?, &[splatted.features().square()?.sum()?.item()?], 1e-4);
    let (corners, weights) = splatted.coordinates().interpolation_map(&points)?;
    let by_map = splatted.features().gather(&corners)?.reshape(&[30, 4])?.mul(&weights)?.sum_axis(1)?;
    assert_close(&by_map, &blended.to_vec()?, 1e-5);

    check_gradient(&features, 1e-2, |features| {
        Ok(SparseTensor::splat(&points, features)?.features().clone())
    })?;
    check_gradient(&points.narrow(1, 1, 2)?, 1e-3, |moved| {
        Ok(SparseTensor::splat(&Array::concat(&[&points.narrow(1, 0, 1)?, moved], 1)?, &features)?
            .features()
            .clone())
    })
}
