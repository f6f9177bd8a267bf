//! The vocabulary of `Data`, the tape, and devices.

use ferro3d::{Array, Backend, Data, Device, Error, Result};

use crate::Outcome;
use crate::checks::*;

/// The position in a row-major array of `shape` that broadcasts to position `at` of `result`.
fn broadcast_source(mut at: usize, result: &[usize], shape: &[usize]) -> usize {
    let (mut source, mut stride) = (0, 1);
    for (result_len, len) in result.iter().rev().zip(shape.iter().rev()) {
        source += at % result_len % len * stride;
        (at, stride) = (at / result_len, stride * len);
    }
    source
}

#[apply(device_test!)]
fn arithmetic_broadcasts(device: &Device) -> Outcome {
    type Pair = (fn(&Array, &Array) -> Result<Array>, fn(f32, f32) -> f32);
    let pairs: [Pair; 4] = [
        (Data::add, |a, b| a + b),
        (Data::sub, |a, b| a - b),
        (Data::mul, |a, b| a * b),
        (Data::div, |a, b| a / b),
    ];
    let shapes: [(&[usize], &[usize]); 6] = [
        (&[70, 40], &[70, 40]),
        (&[5, 3], &[]),
        (&[4, 1], &[1, 6]),
        (&[3], &[2, 50, 30, 3]),
        (&[2, 1, 3, 1, 2, 1], &[1, 3, 1, 2, 1, 3]),
        (&[2, 3, 4, 5], &[2, 1, 1, 5]),
    ];
    let rng = &mut seeded(1);
    for (index, (left, right)) in shapes.into_iter().enumerate() {
        let (a, b) = (random(rng, left, -2.0, 2.0, device)?, random(rng, right, 1.0, 2.0, device)?);
        let (x, y) = (a.to_vec::<f32>()?, b.to_vec::<f32>()?);
        for (op, plain) in pairs {
            let got = op(&a, &b)?;
            let value = |at| {
                plain(x[broadcast_source(at, got.shape(), left)], y[broadcast_source(at, got.shape(), right)])
            };
            assert_close(&got, &Vec::from_iter((0..got.len()).map(value)), 1e-6);
        }
        let op = pairs[(index + 3) % 4].0;
        check_gradient(&a, 1e-2, |a| op(a, &b))?;
        check_gradient(&b, 1e-2, |b| op(&a, b))?;
    }
    Ok(())
}

#[apply(device_test!)]
fn functions_match_the_standard_library(device: &Device) -> Outcome {
    type Function = (fn(&Array) -> Result<Array>, fn(f32) -> f32);
    let functions: [Function; 8] = [
        (Data::abs, f32::abs),
        (Data::exp, f32::exp),
        (Data::sin, f32::sin),
        (Data::cos, f32::cos),
        (Data::tanh, f32::tanh),
        (Data::sigmoid, |x| 1.0 / (1.0 + (-x).exp())),
        (Data::relu, |x| x.max(0.0)),
        (|x| x.clamp(-1.0, f32::INFINITY), |x| x.max(-1.0)),
    ];
    let of_positives: [Function; 2] = [(Data::sqrt, f32::sqrt), (Data::log, f32::ln)];
    for (functions, low) in [(&functions[..], -4.0), (&of_positives[..], 0.1)] {
        let x = random(&mut seeded(5), &[300], low, 4.0, device)?;
        for (function, plain) in functions {
            assert_close(&function(&x)?, &Vec::from_iter(x.to_vec()?.into_iter().map(plain)), 1e-6);
            check_gradient(&x, 3e-3, function)?;
        }
    }
    let extremes = Array::from_slice(&[-1e30, 0.0, 1e30], &[3], device)?.tracked();
    let squashed = extremes.sigmoid()?.add(&extremes.tanh()?)?;
    assert_close(&squashed, &[-1.0, 0.5, 2.0], 1e-6);
    assert_close(squashed.sum()?.backward()?.of(&extremes)?, &[0.0, 1.25, 0.0], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn matmul_matches_broadcast_products(device: &Device) -> Outcome {
    let rng = &mut seeded(6);
    for (inner, right) in [(3, vec![3, 5]), (21, vec![21, 5]), (21, vec![2, 21, 5])] {
        let (a, b) =
            (random(rng, &[2, 4, inner], -1.0, 1.0, device)?, random(rng, &right, -1.0, 1.0, device)?);
        let products =
            a.reshape(&[2, 4, inner, 1])?.mul(&b.reshape(&[b.len() / inner / 5, 1, inner, 5])?)?;
        assert_close(&a.matmul(&b)?, &products.sum_axis(2)?.to_vec()?, 1e-5);
        check_gradient(&a, 0.1, |a| a.matmul(&b))?;
        check_gradient(&b, 0.1, |b| a.matmul(b))?;
        assert_fails(b.matmul(&a), "cannot multiply");
    }
    Ok(())
}

#[apply(device_test!)]
fn a_large_matmul_and_its_gradients_match_broadcast_products(device: &Device) -> Outcome {
    let rng = &mut seeded(7);
    for (matrices, rows, inner, columns) in [(1, 131, 67, 45), (1, 9, 700, 17), (2, 70, 33, 40)] {
        let a = random(rng, &[matrices, rows, inner], -1.0, 1.0, device)?.tracked();
        let b = random(rng, &[matrices, inner, columns], -1.0, 1.0, device)?.tracked();
        let weights = random(rng, &[matrices, rows, columns], -1.0, 1.0, device)?;
        let with_gradients = |product: Array| {
            let gradients = product.mul(&weights)?.sum()?.backward()?;
            Outcome::Ok([product, gradients.of(&a)?.clone(), gradients.of(&b)?.clone()])
        };
        let terms =
            a.reshape(&[matrices, rows, inner, 1])?.mul(&b.reshape(&[matrices, 1, inner, columns])?)?;
        for (got, want) in with_gradients(a.matmul(&b)?)?.iter().zip(with_gradients(terms.sum_axis(2)?)?) {
            assert_close(got, &want.to_vec()?, 1e-5);
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn sums_match_loops(device: &Device) -> Outcome {
    let rng = &mut seeded(2);
    for (shape, axis) in [([3, 700, 5], 1), ([17, 4, 1], 0), ([40, 2, 16], 2), ([2, 0, 3], 1)] {
        let array = random(rng, &shape, -1.0, 1.0, device)?;
        let (values, inner) = (array.to_vec::<f32>()?, shape[axis + 1..].iter().product::<usize>());
        let sum = |at: usize| {
            (0..shape[axis]).map(|step| values[(at / inner * shape[axis] + step) * inner + at % inner]).sum()
        };
        let got = array.sum_axis(axis)?;
        assert_close(&got, &Vec::from_iter((0..got.len()).map(sum)), 1e-5);
        if !array.is_empty() {
            check_gradient(&array, 0.1, |array| array.sum_axis(axis))?;
        }
    }
    // A running f32 sum of these would be off by a hundredth.
    assert_close(&Array::full(&[1_000_000], 0.1, device)?.mean()?, &[0.1], 1e-6);
    Ok(())
}

#[apply(device_test!)]
fn slices_join_back(device: &Device) -> Outcome {
    let array = random(&mut seeded(3), &[4, 90, 3], -1.0, 1.0, device)?;
    let values = array.to_vec::<f32>()?;
    let middle: Vec<f32> = values.chunks(270).flat_map(|row| &row[21..51]).copied().collect();
    assert_close(&array.narrow(1, 7, 10)?, &middle, 0.0);
    for axis in 0..3 {
        let len = array.shape()[axis];
        let parts = [array.narrow(axis, 0, 1)?, array.narrow(axis, 1, 0)?, array.narrow(axis, 1, len - 1)?];
        assert_close(&Array::concat(&parts.each_ref(), axis)?, &values, 0.0);
        check_gradient(&array, 0.1, |array| Array::concat(&[array, &array.narrow(axis, 1, 2)?], axis))?;
    }
    Ok(())
}

#[apply(device_test!)]
fn gather_picks_rows_and_pads(device: &Device) -> Outcome {
    let indices = Array::from_rows(&[[2, -1], [0, 2]], device)?;
    for width in [1, 3, 5] {
        let rows = random(&mut seeded(4), &[3, width], 1.0, 2.0, device)?;
        let values = rows.to_vec::<f32>()?;
        let want = [&values[2 * width..], &vec![0.0; width], &values[..width], &values[2 * width..]].concat();
        assert_eq!(rows.gather(&indices)?.shape(), [2, 2, width]);
        assert_close(&rows.gather(&indices)?, &want, 0.0);
        check_gradient(&rows, 0.1, |rows| rows.gather(&indices))?;
        assert_fails(rows.gather(&Array::from_rows(&[[0, 3]], device)?), "value 1 is 3");
        assert_fails(rows.gather(&Array::from_rows(&[[-2]], device)?), "value 0 is -2");
    }
    Ok(())
}

#[apply(device_test!)]
fn gradients_cross_devices(device: &Device) -> Outcome {
    let x = Array::from_slice(&[1.0, -2.0], &[2], &Device::cpu())?.tracked();
    let moved = x.to_device(device)?;
    let gradients = moved.mul(&moved)?.add_scaled(&moved, 3.0)?.sum()?.backward()?;
    assert_eq!(gradients.of(&x)?.device().backend(), Backend::Cpu);
    assert_close(gradients.of(&x)?, &[5.0, -1.0], 0.0);
    Ok(())
}

#[apply(device_test!)]
fn bad_arguments_are_named(device: &Device) -> Outcome {
    let (floats, integers) = (Array::zeros(&[2, 3], device)?, Array::from_rows(&[[1, 2, 3]], device)?);
    assert_fails(Array::from_slice(&[1.0], &[2], device), "expected 2 for shape [2]");
    assert_fails(floats.add(&Array::zeros(&[2], device)?), "does not broadcast");
    assert_fails(floats.add(&integers), "expected F32, got I32");
    assert_fails(floats.reshape(&[4]), "does not hold");
    assert_fails(floats.narrow(1, 2, usize::MAX), "outside an axis of 3");
    assert_fails(floats.sum_axis(2), "no axis 2");
    assert_fails(floats.to_vec::<i32>(), "holds F32");
    assert_fails(floats.tracked().backward(), "sum it first");
    assert_fails(floats.sum()?.backward(), "no tracked array");
    assert_fails(Array::concat(&[&floats, &integers], 0), "part 1 is I32");
    assert!(matches!(Array::zeros(&[usize::MAX, 2], device), Err(Error::OutOfMemory { .. })));
    if device.backend() != Backend::Cpu {
        assert_fails(floats.add(&Array::zeros(&[3], &Device::cpu())?), "is on cpu");
    }
    Ok(())
}

#[apply(device_test!)]
fn threads_share_a_device(device: &Device) -> Outcome {
    let work = |thread: usize| -> Result<()> {
        for step in 0..20 {
            let value = (100 * thread + step) as f32;
            let array = Array::from_slice(&[value; 64], &[64], device)?;
            assert_eq!(array.add(&array)?.sum()?.item()?, 128.0 * value);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })?;
    Ok(())
}

#[apply(host_test!)]
fn a_long_history_overflows_no_stack() -> Outcome {
    let x = Array::zeros(&[], &Device::cpu())?.tracked();
    let total = (0..30_000).try_fold(x.clone(), |total, _| total.add(&x))?;
    assert_eq!(total.backward()?.of(&x)?.item()?, 30_001.0);
    Ok(())
}

#[apply(host_test!)]
fn device_names_are_checked() -> Outcome {
    assert_fails("gpu".parse::<Device>(), "expected auto, cpu, wgpu[:N] or cuda[:N]");
    assert_fails("cuda:99".parse::<Device>(), "cuda:99 is not available");
    assert_fails("wgpu:99".parse::<Device>(), "wgpu:99 is not available");
    Ok(())
}

/// Each of these has a kernel or a backward pass of its own.
#[apply(device_test!)]
fn squares_weighted_sums_and_means_have_their_values_and_gradients(device: &Device) -> Outcome {
    let x = Array::from_slice(&[1.0, -2.0, 3.0], &[3], device)?;
    let y = Array::from_slice(&[0.5, 4.0, -1.0], &[3], device)?;
    assert_close(&x.square()?, &[1.0, 4.0, 9.0], 1e-6);
    assert_close(&x.add_scaled(&y, -2.0)?, &[0.0, -10.0, 5.0], 1e-6);
    check_gradient(&x, 1e-2, Data::square)?;
    check_gradient(&x, 1e-2, Data::mean)?;
    check_gradient(&x, 1e-2, |x| x.add_scaled(&y, -2.0))?;
    check_gradient(&x, 1e-2, |x| y.add_scaled(x, -2.0))?;
    check_gradient(&x, 1e-2, |x| y.add_scaled(&x.narrow(0, 0, 1)?, -2.0))?;
    Ok(())
}

#[apply(device_test!)]
fn generic_code_finds_the_device_and_stops_gradients(device: &Device) -> Outcome {
    fn times_constant_self<A: Data>(x: &A) -> Result<(A, Device)> {
        Ok((x.mul(&x.detach())?.sum()?, x.device()?))
    }
    let x = Array::from_slice(&[1.0, 2.0], &[2], device)?.tracked();
    let (loss, found) = times_constant_self(&x)?;
    assert_eq!((loss.backward()?.of(&x)?.to_vec::<f32>()?, &found), (vec![1.0, 2.0], device));
    Ok(())
}
