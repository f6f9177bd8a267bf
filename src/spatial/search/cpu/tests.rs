//! The public tests use this CPU's best instruction set, and so cannot reach the others.

use super::*;
use crate::spatial::search::Rule;
use crate::structures::Ragged;
use crate::{Device, Result, Rng};

#[test]
fn every_instruction_set_finds_what_scalar_brute_force_does() -> Result<()> {
    let mut rng = Rng::new(1);
    let mut cloud = |len| -> Result<_> {
        Ok(Shapes::new(rng.uniform(&[len, 3], &Device::cpu())?, None, Ragged::new("points", [len])?))
    };
    let (queries, targets) = (&cloud(77)?, &cloud(500)?);
    Shapes::index(&[queries, targets])?;
    for k in [1, 5, 40] {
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
