//! The public tests use this CPU's best instruction set, and so cannot reach the others.

use pulp::Arch;

use super::*;
use crate::{Device, Rng};

#[test]
fn every_instruction_set_sums_what_scalar_code_does() -> Result<()> {
    let (mut rng, device, [rows, volume, channels, outputs]) = (Rng::new(3), Device::cpu(), [150, 3, 11, 37]);
    let sources: Vec<i32> =
        (0..rows * volume).map(|_| (rng.next_key() % 60) as i32 - 20).map(|row| row.max(-1)).collect();
    let table =
        &GatherTable { sources: Array::from_slice(&sources, &[rows, volume], &device)?, is_mirrored: true };
    let mut random = |shape: &[usize]| rng.uniform::<Array>(shape, &device);
    let (features, weights, grad) =
        (&random(&[40, channels])?, &random(&[volume, channels, outputs])?, &random(&[rows, outputs])?);
    let sums = |arch| -> Result<Vec<f32>> {
        let mut sums = vec![0.0; rows * outputs];
        cpu::multiply(
            arch,
            Product { table, features, weights, is_transposed: false, outputs, bias: None },
            &mut sums,
        );
        sums.extend(
            cpu::partial_outer_products(arch, OuterProducts { sources: &table.sources, features, grad })?
                .host::<f32>(),
        );
        Ok(sums)
    };
    let want = sums(Arch::Scalar)?;
    for arch in crate::simd::instruction_sets() {
        assert!(
            sums(arch)?.iter().zip(&want).all(|(got, want)| (got - want).abs() <= 1e-5 * want),
            "{arch:?}"
        );
    }
    Ok(())
}

#[test]
fn the_outer_products_of_one_slab_have_the_shape_of_the_weights() -> Result<()> {
    let device = Device::cpu();
    let sources = &Array::from_rows(&[[0, -1]], &device)?;
    let features = &Array::zeros(&[1, 3], &device)?;
    let grad = &Array::zeros(&[1, 4], &device)?;
    assert_eq!(OuterProducts { sources, features, grad }.run()?.shape(), [2, 3, 4]);
    Ok(())
}
