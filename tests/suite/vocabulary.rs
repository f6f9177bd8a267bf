//! The operators and the methods of arrays that go beyond arithmetic, against loops on the host.

use ferro3d::prelude::*;

use crate::Outcome;
use crate::checks::*;

fn floats(values: &[f32], device: &Device) -> ferro3d::Result<Array> {
    Array::from_slice(values, &[values.len()], device)
}

#[apply(device_test!)]
fn operators_take_arrays_results_and_numbers(device: &Device) -> Outcome {
    let (a, b) = (floats(&[3.0, -6.0], device)?, floats(&[2.0, 4.0], device)?);
    let cases = [
        (&a + &b, [5.0, -2.0]),
        (&a - b.clone(), [1.0, -10.0]),
        (&a * (&b + 1.0), [9.0, -30.0]),
        (&a * 2.0 / &b, [3.0, -3.0]),
        (&a - 1.0 + b.clone(), [4.0, -3.0]),
        (&a / 3.0, [1.0, -2.0]),
        (1.0 + &a, [4.0, -5.0]),
        (1.0 - &a, [-2.0, 7.0]),
        (2.0 * a.clone(), [6.0, -12.0]),
        (12.0 / &a, [4.0, -2.0]),
        (-&a, [-3.0, 6.0]),
    ];
    for (got, want) in cases {
        assert_close(&got?, &want, 1e-6);
    }
    assert_fails(&a + &floats(&[0.0; 3], device)? + &b, "does not broadcast");
    check_gradient(&a, 1e-2, |x| 1.0 / (x * x + &b)? - x)
}

#[apply(host_test!)]
fn methods_still_borrow_where_the_operator_traits_are_in_scope() -> Outcome {
    #[allow(unused_imports, reason = "being in scope is what is tested")]
    use std::ops::{Add, Div, Mul, Sub};

    let owned = floats(&[2.0], &Device::cpu())?;
    let borrowed = &owned;
    let result = owned.add(borrowed)?.mul(&borrowed.div(&owned)?)?.sub(&owned)?;
    assert_eq!((result.item()?, owned.item()?), (2.0, 2.0));
    Ok(())
}

#[apply(device_test!)]
fn any_two_axes_are_transposed(device: &Device) -> Outcome {
    let shape = [2, 3, 1, 4, 5];
    let integers = Array::from_slice(&Vec::from_iter(0..120), &shape, device)?;
    for (first, second) in (0..5).flat_map(|first| (0..5).map(move |second| (first, second))) {
        let mut new_shape = shape;
        new_shape.swap(first, second);
        let source = |place: usize| {
            let mut index = [0, 1, 2, 3, 4]
                .map(|axis| place / new_shape[axis + 1..].iter().product::<usize>() % new_shape[axis]);
            index.swap(first, second);
            index.iter().zip(shape).fold(0, |flat, (index, len)| flat * len + index) as i32
        };
        let transposed = integers.transpose(first, second)?;
        assert_eq!(
            (transposed.shape(), transposed.to_vec()?),
            (&new_shape[..], Vec::from_iter((0..120).map(source)))
        );
    }
    assert_eq!(Array::zeros(&[0, 3], device)?.transpose(0, 1)?.shape(), [3, 0]);
    assert_fails(integers.transpose(0, 5), "has no axis 5");
    check_gradient(&random(&mut seeded(1), &[2, 3, 4], -1.0, 1.0, device)?, 1e-2, |x| x.transpose(0, 2))
}

#[apply(device_test!)]
fn extremes_match_a_loop(device: &Device) -> Outcome {
    for len in [1, 7, 8, 9, 100] {
        let array = random(&mut seeded(len as u64), &[2, len, 3], -5.0, -1.0, device)?;
        let values = array.to_vec::<f32>()?;
        let reduce = |pick: fn(f32, f32) -> f32| {
            let along = |at: usize| {
                values[at / 3 * len * 3 + at % 3..].iter().step_by(3).take(len).copied().reduce(pick)
            };
            Vec::from_iter((0..6).filter_map(along))
        };
        assert_eq!(array.min_axis(1)?.to_vec::<f32>()?, reduce(f32::min));
        assert_eq!(array.max_axis(1)?.to_vec::<f32>()?, reduce(f32::max));
    }

    let ties = floats(&[[1.0; 9], [2.0; 9], [2.0; 9]].concat(), device)?.tracked();
    let gradient = ties.max_axis(0)?.backward()?.of(&ties)?.to_vec::<f32>()?;
    assert_eq!(gradient, Vec::from_iter((0..27).map(|at| f32::from(at == 9))));
    assert!(floats(&[1.0, f32::NAN, 3.0], device)?.min_axis(0)?.item()?.is_nan());
    assert_fails(Array::zeros(&[2, 0], device)?.max_axis(1), "has no values");
    check_gradient(&random(&mut seeded(2), &[20, 30], -1.0, 1.0, device)?, 1e-3, |x| x.min_axis(1))
}

#[apply(device_test!)]
fn powers_match_the_standard_library(device: &Device) -> Outcome {
    let bases = [0.0, 0.3, 1.0, 2.5, 7.0];
    for exponent in [0.0, 0.5, 1.0, 2.0, 2.2, 7.0] {
        assert_close(&floats(&bases, device)?.powf(exponent)?, &bases.map(|base| base.powf(exponent)), 1e-5);
    }
    assert_close(&floats(&[-2.0, 3.0], device)?.powf(3.0)?, &[-8.0, 27.0], 0.0);
    assert_close(&floats(&[-2.0, 4.0], device)?.powf(-2.0)?, &[0.25, 0.0625], 1e-6);
    assert_fails(floats(&bases, device)?.powf(f32::NAN), "must be finite");

    let zero = floats(&[0.0], device)?.tracked();
    assert_eq!(zero.powf(2.2)?.backward()?.of(&zero)?.item()?, 0.0);
    let positive = random(&mut seeded(3), &[20], 0.5, 2.0, device)?;
    [-1.5, 2.2, 5.0]
        .into_iter()
        .try_for_each(|exponent| check_gradient(&positive, 1e-2, |x| x.powf(exponent)))
}

#[apply(device_test!)]
fn comparisons_broadcast_and_select_chooses(device: &Device) -> Outcome {
    let (left, right) = ([-1.0, 0.0, 2.0, f32::INFINITY, f32::NAN], [0.0, 2.0, f32::INFINITY]);
    let (column, row) = (floats(&left, device)?.reshape(&[5, 1])?, floats(&right, device)?);
    let table = |test: fn(&f32, &f32) -> bool| {
        Vec::from_iter(left.iter().flat_map(|a| right.map(|b| f32::from(test(a, &b)))))
    };
    assert_eq!(column.less(&row)?.to_vec::<f32>()?, table(f32::lt));
    assert_eq!(column.less_equal(&row)?.to_vec::<f32>()?, table(f32::le));
    assert_eq!(column.equal(&row)?.to_vec::<f32>()?, table(f32::eq));
    assert_eq!(column.greater_equal(&row)?.to_vec::<f32>()?, table(f32::ge));
    assert_eq!(column.greater(&row)?.to_vec::<f32>()?, table(f32::gt));

    let large = Array::from_slice(&[-1, 1 << 30, (1 << 30) + 1], &[3], device)?;
    assert_eq!(large.equal(&large.narrow(0, 1, 1)?)?.to_vec::<f32>()?, [0.0, 1.0, 0.0]);
    assert_eq!(large.greater_equal(0.0)?.to_vec::<f32>()?, [0.0, 1.0, 1.0]);

    let integers = Array::from_slice(&[0, 5], &[2, 1], device)?;
    assert_eq!(integers.select(&row, -1.0)?.to_vec::<f32>()?, [-1.0, -1.0, -1.0, 0.0, 2.0, f32::INFINITY]);
    assert_eq!(floats(&[0.0], device)?.select(f32::NAN, 4.0)?.item()?, 4.0);
    assert_fails(row.less(&floats(&left, device)?), "does not broadcast");
    let input = random(&mut seeded(4), &[10, 3], -1.0, 1.0, device)?;
    check_gradient(&input, 1e-3, |x| x.greater(0.0)?.select(&x.square()?, &x.narrow(0, 0, 1)?))
}

#[apply(device_test!)]
fn vectors_are_normalized_and_crossed(device: &Device) -> Outcome {
    for width in [2, 3, 5] {
        let vector = |scale: f32| [3.0 * scale, -4.0 * scale].into_iter().chain([0.0; 3]).take(width);
        let vectors = Vec::from_iter([1.0, 1e30, 1e-30, 0.0].into_iter().flat_map(vector));
        let want = Vec::from_iter([0.2, 0.2, 0.2, 0.0].into_iter().flat_map(vector));
        assert_close(&Array::from_slice(&vectors, &[4, width], device)?.normalize()?, &want, 1e-6);
        check_gradient(&random(&mut seeded(5), &[6, width], 0.2, 1.0, device)?, 1e-2, Data::normalize)?;
    }

    let axes = Array::from_rows(&[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], device)?;
    assert_close(&axes.cross(&floats(&[0.0, 0.0, 2.0], device)?)?, &[0.0, -2.0, 0.0, 2.0, 0.0, 0.0], 0.0);
    assert_fails(axes.cross(&floats(&[1.0], device)?), "expected shape [..., 3]");
    check_gradient(&random(&mut seeded(6), &[4, 3], -1.0, 1.0, device)?, 1e-2, |x| {
        x.cross(&x.narrow(0, 0, 1)?.sin()?)
    })
}

#[apply(device_test!)]
fn values_are_shown(device: &Device) -> Outcome {
    let cube = Array::from_slice(&[1, 2, 3, -40], &[2, 1, 2], device)?;
    assert_eq!(cube.to_string(), "[[[  1,   2]],\n\n [[  3, -40]]]");
    let long = Array::from_slice(&Vec::from_iter(0..2000), &[2, 1000], device)?;
    assert_eq!(
        long.to_string(),
        "[[   0,    1,    2, ...,  997,  998,  999],\n [1000, 1001, 1002, ..., 1997, 1998, 1999]]"
    );
    assert_eq!(format!("{:.2}", floats(&[0.126, f32::NAN], device)?), "[0.13,  NaN]");
    assert_eq!(Array::zeros(&[3, 0], device)?.to_string(), "[]");
    Ok(())
}

#[apply(host_test!)]
fn errors_of_the_standard_library_are_passed_on() -> Outcome {
    let fail = || -> ferro3d::Result<()> { Err(std::io::Error::other("the disk is full"))? };
    assert_eq!(fail().expect_err("it fails").to_string(), "the disk is full");
    Ok(())
}
