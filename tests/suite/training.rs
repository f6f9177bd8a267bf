//! What training loops do to variables and batches.

use ferro3d::sparse::{Kernel, SparseTensor};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

/// The values of a variable that starts at zero, after a step of Adam for each of these gradients.
fn after_gradients(gradients: &[f32], device: &Device) -> Result<Vec<f32>> {
    let (mut variable, mut adam) = (Array::zeros(&[1], device)?.tracked(), Adam::new(0.1));
    let step = |&gradient: &f32| {
        let gradients = variable.mul(&Array::full(&[1], gradient, device)?)?.sum()?.backward()?;
        adam.step(&mut [&mut variable], &gradients)?;
        variable.item()
    };
    gradients.iter().map(step).collect()
}

#[apply(device_test!)]
fn adam_shows_a_nan_gradient_and_steps_on_a_huge_one(device: &Device) -> Outcome {
    let values = after_gradients(&[1.0, f32::NAN, 1.0], device)?;
    assert!(values[0] < 0.0 && values[1].is_nan() && values[2].is_nan(), "{values:?}");
    for huge in [1e20, 1e37] {
        let values = after_gradients(&[huge, 1.0, 1.0], device)?;
        assert!(
            (values[0] + 0.1).abs() < 1e-5 && values[1] < values[0] && values[2] < values[1],
            "{values:?}"
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn a_variable_trains_on_after_it_is_clamped(device: &Device) -> Outcome {
    let (mut free, mut held) = (Array::zeros(&[2], device)?.tracked(), Array::zeros(&[3], device)?.tracked());
    let (target, mut adam) = (Array::from_slice(&[0.5, 2.0, -1.0], &[3], device)?, Adam::new(0.05));
    for _ in 0..150 {
        let loss = free.affine(1.0, -1.0)?.square()?.sum()?.add(&held.sub(&target)?.square()?.sum()?)?;
        adam.step(&mut [&mut free, &mut held], &loss.backward()?)?;
        held = held.clamp(0.0, 1.0)?;
    }
    assert_close(&free, &[1.0; 2], 1e-2);
    assert_close(&held, &[0.5, 1.0, 0.0], 1e-2);
    Ok(())
}

#[apply(device_test!)]
fn integers_are_gathered(device: &Device) -> Outcome {
    let labels = Array::from_rows(&[[i32::MAX, -1], [16_777_217, 3], [i32::MIN, 5]], device)?;
    let picked = labels.gather(&Array::from_rows(&[[2, 1], [-1, 0]], device)?)?;
    assert_eq!(picked.shape(), [2, 2, 2]);
    assert_eq!(picked.to_vec::<i32>()?, [i32::MIN, 5, 16_777_217, 3, 0, 0, i32::MAX, -1]);
    Ok(())
}

/// Each slice once made a gradient as large as the whole batch, and a launch added it to the others.
#[apply(device_test!)]
fn the_parts_of_a_batch_share_one_gradient(device: &Device) -> Outcome {
    type Regroup = fn(&Meshes) -> Result<Array>;
    let through_lists: Regroup = |meshes| Array::concat(&Vec::from_iter(&meshes.verts_list()?), 0);
    let through_split: Regroup =
        |meshes| Ok(join_meshes_as_batch(&meshes.split(&vec![1; meshes.len()])?)?.verts_packed().clone());
    // Other tests are launching on the shared one.
    let device = &device.to_string().parse::<Device>()?;
    for regroup in [through_lists, through_split] {
        let launches = |count: usize| -> Outcome<u64> {
            let meshes = ico_sphere(0, device)?.extend(count)?;
            let verts = meshes.verts_packed().tracked();
            let loss = regroup(&meshes.with_verts(&verts)?)?.square()?.sum()?;
            let before = device.activity();
            let gradients = loss.backward()?;
            let launches = (device.activity() - before).launches;
            assert_close(gradients.of(&verts)?, &verts.affine(2.0, 0.0)?.to_vec()?, 1e-6);
            Ok(launches)
        };
        let (few, many) = (launches(10)?, launches(1000)?);
        assert!(device.backend() == Backend::Cpu || many <= few + 2, "{few} and {many}");
    }
    Ok(())
}

/// A step with a kernel that no earlier step has had.
pub fn convolve_with_new_kernel(voxels: &SparseTensor, step: i32) -> Result<()> {
    let kernel = Kernel::custom((0..8).map(|offset| [offset * (step + 1)]));
    voxels.convolve(&kernel, &Array::full(&[8, 1, 1], 1.0, voxels.features().device())?, None).map(drop)
}

pub fn line_of_voxels(count: i32, device: &Device) -> Result<SparseTensor> {
    let cells = Array::from_rows(&Vec::from_iter((0..count).map(|x| [0, x])), device)?;
    SparseTensor::new(&cells, &Array::full(&[count as usize, 1], 1.0, device)?)
}

#[apply(gpu_test!)]
fn new_kernels_on_kept_coordinates_stop_allocating(device: &Device) -> Outcome {
    let device = &device.to_string().parse::<Device>()?;
    let voxels = line_of_voxels(500, device)?;
    let run = |steps: std::ops::Range<i32>| {
        steps
            .into_iter()
            .try_for_each(|step| convolve_with_new_kernel(&voxels, step).and_then(|()| device.synchronize()))
    };
    run(0..30)?;
    let before = device.activity();
    run(30..60)?;
    assert_eq!((device.activity() - before).allocations, 0);
    Ok(())
}
