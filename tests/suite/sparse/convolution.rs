//! Convolution and pooling, with every kind of kernel.

use ferro3d::Data;
use ferro3d::sparse::Kernel;

use super::*;
use crate::Outcome;
use crate::checks::{check_gradient, seeded};

/// A kernel, the input that it gets, and what the manual says it does.
struct Case {
    kernel: Kernel,
    input: SparseTensor,
    /// From each voxel of the result to its inputs.
    offsets: Vec<Cell>,
    targets: BTreeSet<Cell>,
}

fn shifted(cell: &[i32], offset: &[i32], sign: i32) -> Cell {
    cell.iter().zip([&0].into_iter().chain(offset)).map(|(value, step)| value + sign * step).collect()
}

fn cases(channels: usize, device: &Device) -> Outcome<Vec<Case>> {
    let rng = &mut seeded(60);
    let cells = random_cells(rng, 70, 2, 4);
    let fine = random_tensor(rng, &cells, channels, 2, device)?;
    let coarse_cells = fine.coordinates().strided([2, 3])?;
    let coarse =
        SparseTensor::on(&coarse_cells, &random(rng, &[coarse_cells.len(), channels], -1.0, 1.0, device)?)?;
    let cells = random_cells(rng, 40, 2, 4);
    let elsewhere = random_tensor(rng, &cells, 1, 2, device)?;

    let set = |tensor: &SparseTensor| voxels_of(tensor).map(|voxels| BTreeSet::from_iter(voxels.into_keys()));
    let strided = set(&fine)?
        .iter()
        .map(|cell| vec![cell[0], cell[1].div_euclid(4) * 4, cell[2].div_euclid(6) * 6])
        .collect();
    let list = |offsets: &[[i32; 2]], scale: i32| {
        Vec::from_iter(offsets.iter().map(|offset| offset.map(|step| step * scale).to_vec()))
    };
    let (box_2_by_3, custom) =
        ([[0, -1], [1, -1], [0, 0], [1, 0], [0, 1], [1, 1]], [[2, -1], [0, 0], [-3, 0]]);
    let cross = [[0, 0], [1, 0], [2, 0], [-2, 0], [-1, 0], [0, 1], [0, -1]];
    let generated = set(&coarse)?
        .iter()
        .flat_map(|cell| list(&box_2_by_3, 2).into_iter().map(|offset| shifted(cell, &offset, 1)))
        .collect();
    let (down, line) = (Kernel::cube([2, 3]).with_stride([2, 3]), [[-1, 0], [0, 0], [1, 0]]);
    let case = |kernel, input: &SparseTensor, offsets, targets| Case {
        kernel,
        input: input.clone(),
        offsets,
        targets,
    };
    Ok(vec![
        case(Kernel::cube([3, 1]).with_dilation(2), &fine, list(&line, 4), set(&fine)?),
        case(Kernel::cube([3, 1]).transposed(), &fine, list(&line, -2), set(&fine)?),
        case(Kernel::cross([5, 3]), &fine, list(&cross, 2), set(&fine)?),
        case(Kernel::custom(custom).onto(elsewhere.coordinates()), &fine, list(&custom, 2), set(&elsewhere)?),
        case(down.clone(), &fine, list(&box_2_by_3, 2), strided),
        case(down.clone().transposed(), &coarse, list(&box_2_by_3, -2), set(&fine)?),
        case(down.generative(), &coarse, list(&box_2_by_3, -2), generated),
    ])
}

impl Case {
    /// `combine` gets the index and the features of each offset that has a voxel.
    fn expected(&self, combine: impl Fn(&[(usize, &Vec<f32>)]) -> Vec<f32>) -> Result<Voxels> {
        let input = voxels_of(&self.input)?;
        let result = |cell: &Cell| {
            let found = self
                .offsets
                .iter()
                .enumerate()
                .filter_map(|(k, offset)| Some((k, input.get(&shifted(cell, offset, 1))?)));
            (cell.clone(), combine(&Vec::from_iter(found)))
        };
        Ok(self.targets.iter().map(result).collect())
    }

    fn check_convolution(&self, outputs: usize) -> Outcome {
        let (Self { kernel, input, .. }, rng) = (self, &mut seeded(61));
        let (channels, device) = (input.channels(), input.features().device());
        let weights = random(rng, &[self.offsets.len(), channels, outputs], -1.0, 1.0, device)?;
        let bias = random(rng, &[outputs], -1.0, 1.0, device)?;
        let (matrices, biases) = (weights.to_vec::<f32>()?, bias.to_vec::<f32>()?);
        let want = self.expected(|found| {
            let mut sums = biases.clone();
            for (k, row) in found {
                for (value, weights) in row.iter().zip(matrices.chunks(outputs).skip(k * channels)) {
                    sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += value * weight);
                }
            }
            sums
        })?;
        assert_voxels(&input.convolve(kernel, &weights, Some(&bias))?, &want);

        // The result is linear in each argument, so all three gradients must give it back exactly.
        let [x, weights, bias] = [input.features(), &weights, &bias].map(Array::tracked);
        let result = input.with_features(&x)?.convolve(kernel, &weights, Some(&bias))?;
        let probe = random(rng, result.features().shape(), -1.0, 1.0, device)?;
        let gradients = result.features().mul(&probe)?.sum()?.backward()?;
        let [new_x, new_weights, new_bias] =
            [&x, &weights, &bias].map(|like| random(rng, like.shape(), -1.0, 1.0, device));
        let (new_x, new_weights, new_bias) = (new_x?, new_weights?, new_bias?);
        let changes = [
            (&x, &new_x, input.with_features(&new_x)?.convolve(kernel, &weights, None)?),
            (&weights, &new_weights, input.convolve(kernel, &new_weights, None)?),
            (&bias, &new_bias, input.convolve(kernel, &weights.affine(0.0, 0.0)?, Some(&new_bias))?),
        ];
        for (variable, direction, change) in changes {
            let terms = change.features().mul(&probe)?;
            let (want, size) = (terms.sum()?.item()?, terms.square()?.sum()?.item()?.sqrt());
            let got = gradients.of(variable)?.mul(direction)?.sum()?.item()?;
            assert!((got - want).abs() <= 1e-4 * size, "{kernel:?}, {variable:?}: {got}, not {want}");
        }
        Ok(())
    }
}

#[apply(device_test!)]
fn convolutions_match_a_loop(device: &Device) -> Outcome {
    for case in cases(5, device)? {
        case.check_convolution(3)?;
    }
    Ok(())
}

/// Each size passes an edge of a tile, a panel, a block or a slab.
#[apply(device_test!)]
fn wide_and_long_convolutions_match_a_loop(device: &Device) -> Outcome {
    let rng = &mut seeded(62);
    for (count, channels, outputs) in [(200, 70, 35), (600, 8, 17), (9000, 1, 2)] {
        let cells = random_cells(rng, count, 1, count as i32 / 5);
        let input = random_tensor(rng, &cells, channels, 1, device)?;
        let targets = voxels_of(&input)?.into_keys().collect();
        Case { kernel: Kernel::cube(3), input, offsets: vec![vec![-1], vec![0], vec![1]], targets }
            .check_convolution(outputs)?;
    }
    Ok(())
}

#[apply(device_test!)]
fn channelwise_convolutions_match_a_loop_and_differences(device: &Device) -> Outcome {
    for case in cases(3, device)? {
        let Case { kernel, input, .. } = &case;
        let weights = random(&mut seeded(63), &[case.offsets.len(), 3], -1.0, 1.0, device)?;
        let (rows, bias) = (weights.to_rows::<f32, 3>()?, Array::full(&[1, 3], 0.5, device)?);
        let want = case.expected(|found| {
            (0..3).map(|at| 0.5 + found.iter().map(|(k, row)| row[at] * rows[*k][at]).sum::<f32>()).collect()
        })?;
        let convolve = |x: &Array, weights: &Array| {
            input.with_features(x)?.convolve_channelwise(kernel, weights, Some(&bias))
        };
        assert_voxels(&convolve(input.features(), &weights)?, &want);
        check_gradient(input.features(), 0.1, |x| Ok(convolve(x, &weights)?.features().clone()))?;
        check_gradient(&weights, 0.1, |weights| Ok(convolve(input.features(), weights)?.features().clone()))?;
    }
    Ok(())
}

#[apply(device_test!)]
fn pooling_and_unpooling_match_a_loop_and_differences(device: &Device) -> Outcome {
    for (index, mut case) in cases(2, device)?.into_iter().enumerate() {
        // From here on, each kernel is a box as large as its stride, whose window starts at 0.
        if index >= 4 {
            let least = case.offsets[0][1];
            case.offsets.iter_mut().for_each(|offset| offset[1] -= least);
            // The last one generates the voxels that its window reaches.
            if index == 6 {
                case.targets = case.targets.iter().map(|cell| shifted(cell, &[0, least], 1)).collect();
            }
        }
        for pooling in POOLINGS {
            let pool = |x: &Array| case.input.with_features(x)?.pool(&case.kernel, pooling);
            let want = case.expected(|found| pooled(found.iter().map(|found| found.1), 2, pooling))?;
            assert_voxels(&pool(case.input.features())?, &want);
            check_gradient(case.input.features(), 1e-3, |x| Ok(pool(x)?.features().clone()))?;
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn many_dimensions_and_far_coordinates_find_their_neighbours(device: &Device) -> Outcome {
    let (rng, far) = (&mut seeded(64), (1 << 30) - 1);
    for dims in [3, 4, 9] {
        let mut cells = random_cells(rng, 150, dims, 1);
        cells.iter_mut().for_each(|cell| cell[3..].fill(if rng.bool() { far } else { -far - 1 }));
        let input = random_tensor(rng, &cells, 1, 1, device)?;
        let offsets = Vec::from_iter(
            [-1, 1].map(|step| (0..dims).map(|axis| if axis < 2 { step } else { 0 }).collect::<Cell>()),
        );
        let case = Case {
            kernel: Kernel::custom(&offsets),
            targets: voxels_of(&input)?.into_keys().collect(),
            input,
            offsets,
        };
        assert_voxels(
            &case.input.pool(&case.kernel, Pooling::Sum)?,
            &case.expected(|found| pooled(found.iter().map(|found| found.1), 1, Pooling::Sum))?,
        );
    }
    Ok(())
}

#[apply(device_test!)]
fn tensors_made_apart_have_one_row_order_after_a_stride(device: &Device) -> Outcome {
    let rng = &mut seeded(65);
    let mut cells = random_cells(rng, 300, 3, 6);
    let mut strided = || -> Result<SparseTensor> {
        rng.shuffle(&mut cells);
        let x = SparseTensor::new(&upload(&cells, device)?, &Array::full(&[300, 1], 1.0, device)?)?;
        x.convolve(&Kernel::cube(2).with_stride(2), &Array::full(&[8, 1, 1], 1.0, device)?, None)
    };
    let (first, second) = (strided()?, strided()?);
    let rows = first.coordinates().rows().to_rows::<i32, 4>()?;
    assert!(rows.is_sorted_by(|a, b| a < b) && rows == second.coordinates().rows().to_rows::<i32, 4>()?);
    assert_eq!(first.sub(&second)?.features().abs()?.sum()?.item()?, 0.0);
    Ok(())
}

#[apply(device_test!)]
fn no_voxels_give_no_rows_and_zero_gradients(device: &Device) -> Outcome {
    let features = Array::zeros(&[0, 2], device)?.tracked();
    let x = SparseTensor::new(&Array::from_rows::<i32, 4>(&[], device)?, &features)?;
    let [weights, channelwise, bias] =
        [&[8, 2, 2][..], &[8, 2], &[2]].map(|shape| Array::full(shape, 1.0, device));
    let (weights, channelwise, bias) = (weights?.tracked(), channelwise?.tracked(), bias?.tracked());
    let down = Kernel::cube(2).with_stride(2);
    let mut y =
        x.convolve(&down, &weights, Some(&bias))?.convolve(&down.clone().generative(), &weights, None)?;
    for pooling in POOLINGS {
        y = y.pool(&down, pooling)?.unpool(&down, pooling)?.convolve_channelwise(
            &Kernel::cube(2),
            &channelwise,
            None,
        )?;
        assert_eq!(y.global_pool(pooling)?.features().shape(), [0, 2]);
    }
    let y = y.instance_norm(1e-5)?.union(&x)?.prune(&Array::zeros(&[0], device)?)?;
    assert!(y.coordinates().is_empty() && y.features().shape() == [0, 2]);
    let gradients = y.features().sum()?.backward()?;
    for variable in [&features, &weights, &channelwise, &bias] {
        assert_eq!(gradients.of(variable)?.to_vec::<f32>()?, vec![0.0; variable.len()]);
    }

    let target = Voxelization::from_coordinates(&Array::from_rows(&[[0, 1, 2, 3]], device)?, 1)?;
    let onto = Kernel::cube(2).onto(target.coordinates());
    assert_close(x.convolve(&onto, &weights, Some(&bias))?.features(), &[1.0, 1.0], 0.0);
    assert_close(x.pool(&onto, Pooling::Max)?.features(), &[0.0, 0.0], 0.0);
    Ok(())
}

#[apply(host_test!)]
fn the_cpu_gives_the_same_bits_at_any_thread_count() -> Outcome {
    let (rng, device) = (&mut seeded(66), &Device::cpu());
    let cells = random_cells(rng, 9000, 2, 40);
    let (x, weights) =
        (random_tensor(rng, &cells, 7, 1, device)?, random(rng, &[9, 7, 5], -1.0, 1.0, device)?.tracked());
    let run = || -> Result<_> {
        let y = x.convolve(&Kernel::cube(3), &weights, None)?;
        Ok([y.features().to_vec::<f32>()?, y.features().square()?.sum()?.backward()?.of(&weights)?.to_vec()?])
    };
    let [one, many] = [1, 7].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build());
    assert!(one?.install(run)? == many?.install(run)?);
    Ok(())
}

/// The table is 136 MB, which is over the smallest limit that wgpu puts on a binding.
#[apply(wgpu_test!)]
fn a_kernel_map_may_be_larger_than_one_binding(device: &Device) -> Outcome {
    let (rng, kernel) = (&mut seeded(67), &Kernel::cube(401));
    let x =
        random_tensor(rng, &Vec::from_iter((0..85_000).map(|at| vec![0, 150 * at])), 1, 1, &Device::cpu())?;
    let weights = random(rng, &[401, 1], -1.0, 1.0, &Device::cpu())?.tracked();
    let run = |device| -> Result<[Array; 2]> {
        let (x, moved) = (x.to_device(device)?, weights.to_device(device)?);
        let y = x.convolve_channelwise(kernel, &moved, None)?.convolve(
            kernel,
            &moved.reshape(&[401, 1, 1])?,
            None,
        )?;
        Ok([y.features().clone(), y.features().square()?.mean()?.backward()?.of(&weights)?.clone()])
    };
    for (got, want) in run(device)?.iter().zip(run(&Device::cpu())?) {
        assert_close(got, &want.to_vec()?, 1e-4);
    }
    Ok(())
}
