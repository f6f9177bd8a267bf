//! The mode in which a GPU repeats its bits.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::scenes::{at_origin, quad};

#[apply(device_test!)]
fn deterministic_mode_repeats_its_bits_and_agrees(device: &Device) -> Outcome {
    // Opened afresh, since other tests share the first.
    let device = &device.to_string().parse::<Device>()?;
    let mesh = quad(
        [[-3.0, -2.0, 2.0], [3.0, -2.0, 3.0], [0.1, 5.0, 2.5], [0.1, 5.0, 2.5]],
        [0.3, 0.6, 0.9],
        device,
    )?;
    let (verts, cameras) = (mesh.verts_packed().tracked(), at_origin(FovOrthographic::default(), device)?);
    let image =
        MeshRenderer::new(256, HardPhongShader::default()).render(&mesh.with_verts(&verts)?, &cameras)?;
    let loss = image.mul(&random(&mut seeded(4), image.shape(), -1.0, 1.0, device)?)?.sum()?;
    let gradient = || loss.backward()?.of(&verts)?.to_vec::<f32>();
    let plain = loss.backward()?.of(&verts)?.clone();
    device.set_deterministic(true);
    let first = gradient()?;
    assert!(device.is_deterministic() && first.iter().any(|&slope| slope != 0.0));
    assert_close(&plain, &first, 1e-4);
    for _ in 1..20 {
        assert_eq!(gradient()?, first);
    }
    Ok(())
}

/// A GPU's float atomics would give another sum for another order.
#[apply(device_test!)]
fn deterministic_sums_are_right_at_any_scale_and_in_any_order(device: &Device) -> Outcome {
    let device = &device.to_string().parse::<Device>()?;
    device.set_deterministic(true);
    let (rng, rows) = (&mut seeded(5), Array::zeros(&[4], device)?.tracked());
    let scales = [1e-30, 1.0, -1e30];
    let mut terms =
        Vec::from_iter((0..3000).map(|at| (at % 3, scales[at % 3] * between(rng, -0.5, 1.0).powi(5))));
    let sums = |terms: &[(usize, f32)]| -> Result<Vec<f32>> {
        let indices = Array::from_slice(
            &Vec::from_iter(terms.iter().map(|term| term.0 as i32)),
            &[terms.len()],
            device,
        )?;
        let values =
            Array::from_slice(&Vec::from_iter(terms.iter().map(|term| term.1)), &[terms.len()], device)?;
        rows.gather(&indices)?.mul(&values)?.sum()?.backward()?.of(&rows)?.to_vec()
    };
    let forward = sums(&terms)?;
    for (row, got) in forward.iter().enumerate() {
        let want: f64 = terms.iter().filter(|term| term.0 == row).map(|term| f64::from(term.1)).sum();
        assert!((f64::from(*got) - want).abs() <= 1e-5 * want.abs(), "row {row} is {got}, not {want}");
    }
    terms.reverse();
    assert!(device.backend() == Backend::Cpu || sums(&terms)? == forward);
    terms[0].1 = f32::INFINITY;
    assert!(!sums(&terms)?[terms[0].0].is_finite());
    Ok(())
}
