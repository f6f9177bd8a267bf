//! The public tests use this CPU's best instruction set, and so cannot reach the others.

use super::*;
use crate::spatial::search::Rule;
use crate::structures::Ragged;
use crate::{Array, Data, Device, Result, Rng};

#[test]
fn every_instruction_set_finds_what_scalar_brute_force_does() -> Result<()> {
    let mut rng = Rng::new(1);
    let mut points = |len| rng.uniform::<Array>(&[len, 3], &Device::cpu());
    // Rounding to bfloat16 leaves whole numbers from 128 on.
    let on_lattice = |points: Array| points.affine(6.0, 128.0)?.cast(crate::DType::BF16)?.to_array();

    compare_searches(points(77)?, points(500)?)?;
    // From far away, distances differ only in their low bits. On a lattice, many are equal.
    compare_searches(points(77)?.affine(1.0, 300.0)?, points(500)?)?;
    compare_searches(on_lattice(points(77)?)?, on_lattice(points(500)?)?)?;
    // These targets all tie, and are more than a screen remembers. The last distances overflow.
    compare_searches(points(77)?, points(1500)?.affine(0.0, 1.0)?)?;
    compare_searches(points(77)?.affine(1e30, 0.0)?, points(100)?)
}

fn compare_searches(queries: Array, targets: Array) -> Result<()> {
    let cloud = |points: Array| {
        Ragged::new("points", [points.shape()[0]]).map(|layout| Shapes::new(points, None, layout))
    };
    let (queries, targets) = (&cloud(queries)?, &cloud(targets)?);
    Shapes::index(&[queries, targets])?;
    for k in [1, 5, 32, 40] {
        let find = |arch, uses_trees| {
            let (mut indices, mut distances) = (vec![0; 77 * k], vec![0; 77 * k]);
            search(
                arch,
                Search { queries, targets, k, rule: Rule::default() },
                uses_trees,
                &mut indices,
                &mut distances,
            );
            (indices, distances)
        };
        let want = find(Arch::Scalar, false);
        for arch in crate::simd::instruction_sets().into_iter().chain([Arch::Scalar]) {
            assert!(find(arch, true) == want && find(arch, false) == want, "{arch:?}");
        }
    }
    Ok(())
}
