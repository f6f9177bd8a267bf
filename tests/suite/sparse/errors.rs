//! Bad input to sparse tensors.

use ferro3d::Data;
use ferro3d::sparse::Kernel;

use super::*;
use crate::Outcome;
use crate::checks::assert_fails;

#[apply(device_test!)]
fn bad_coordinates_are_named(device: &Device) -> Outcome {
    let new = |rows: &[[i32; 2]], features| {
        SparseTensor::new(&Array::from_rows(rows, device)?, &Array::zeros(&[features, 3], device)?)
    };
    assert_fails(new(&[[0, 1], [0, 2]], 3), "features: has 3 rows, but there are 2 rows of coordinates");
    for far in [1 << 30, -(1 << 30) - 1, i32::MIN] {
        assert_fails(
            new(&[[0, 1], [0, far]], 2),
            "row 1 has a coordinate outside the range of -1073741824 to 1073741823",
        );
    }
    assert_fails(new(&[[-1, 0]], 1), "row 0 has a batch index outside the range of 0 to 1048575");
    let floats = Array::from_rows(&[[0.0, 1e30]], device)?;
    assert_fails(SparseTensor::new(&floats, &floats), "coordinates: expected integers");
    assert_fails(
        Voxelization::from_coordinates(&Array::from_rows(&[[0, -3]], device)?, 2),
        "-3, which is no multiple of the stride 2",
    );
    assert_fails(
        Voxelization::from_coordinates(&Array::from_rows(&[[0]], device)?, 1),
        "expected 1 to 15 spatial axes, got 0",
    );
    assert_fails(Voxelization::from_points(&floats, 1e-20), "row 0 has a coordinate outside");
    assert_fails(Voxelization::from_points(&floats, 0.0), "voxel_size: must be finite and above 0");
    assert_fails(Voxelization::from_points(&Array::from_rows(&[[f32::NAN]], device)?, 1.0), "points");
    let edge = new(&[[0, (1 << 30) - 1]], 1)?;
    assert_fails(edge.pool(&Kernel::cube(3).generative(), Pooling::Sum), "generated coordinates: row 2");
    Ok(())
}

#[apply(device_test!)]
fn mismatched_tensors_and_kernels_are_named(device: &Device) -> Outcome {
    let zeros = |shape: &[usize]| Array::zeros(shape, device);
    let new =
        |rows: &[[i32; 3]]| SparseTensor::new(&Array::from_rows(rows, device)?, &zeros(&[rows.len(), 3])?);
    let (x, y, cube) = (new(&[[0, 1, 1], [0, 2, 1]])?, new(&[[0, 1, 1], [0, 2, 2]])?, &Kernel::cube(3));
    assert_fails(x.with_features(&zeros(&[3, 3])?), "has 3 rows, but there are 2 voxels");
    assert_fails(
        x.convolve(cube, &zeros(&[9, 4, 5])?, None),
        "expected shape [9, 3, out] for 9 offsets and 3 channels, got [9, 4, 5]",
    );
    assert_fails(x.convolve(cube, &zeros(&[9, 3, 5])?, Some(&zeros(&[4])?)), "bias: expected shape [5]");
    assert_fails(x.convolve_channelwise(cube, &zeros(&[9, 4])?, None), "expected shape [9, 3]");
    assert_fails(x.add(&y), "other: is on different coordinates");
    assert_fails(SparseTensor::concat(&[&x, &y]), "parts[1]: is on different coordinates");
    assert_fails(x.add(&x.map(|x| x.narrow(1, 0, 1))?), "has 1 channels, where 3 are needed");
    assert_fails(x.prune(&zeros(&[3])?), "keep: expected shape [2]");
    assert_fails(x.broadcast(&zeros(&[2, 3])?), "has 2 rows, but there are 1 batch elements");
    assert_fails(x.interpolate(&zeros(&[4, 3])?), "have 3 axes, but the tensor has 2");

    let pool = |kernel: Kernel| x.pool(&kernel, Pooling::Sum);
    let coarse = pool(Kernel::cube(2).with_stride(2))?;
    assert_fails(x.union(&coarse), "has the tensor stride [2, 2], where [1, 1] is needed");
    assert_fails(coarse.to_dense(1, 4), "origin");
    assert_fails(x.to_dense(0, 1 << 20), "over the limit");
    assert_fails(pool(Kernel::cube(2).with_stride(2).transposed()), "does not divide the tensor stride");
    let alone = Voxelization::from_coordinates(coarse.coordinates().rows(), 2)?
        .merge(coarse.features(), Pooling::Sum)?;
    assert_fails(alone.unpool(&Kernel::cube(2).with_stride(2), Pooling::Sum), "name the target with `onto`");
    assert_fails(pool(Kernel::cube([3, 3, 3])), "has 3 values, but the coordinates have 2 axes");
    assert_fails(pool(Kernel::cube(0)), "kernel size: must be from 1");
    assert_fails(pool(Kernel::cube(1000)), "must have 1 to 65536 offsets");
    assert_fails(pool(Kernel::cross(2)), "must be odd");
    assert_fails(pool(Kernel::custom([[1]])), "offset 0 is [1], and there are 2 axes");
    assert_fails(pool(Kernel::cube(5).with_dilation(1 << 28)), "reaches");
    if *device != Device::cpu() {
        assert_fails(
            x.convolve(cube, &Array::zeros(&[9, 3, 5], &Device::cpu())?, None),
            "weights: is on cpu",
        );
    }
    Ok(())
}
