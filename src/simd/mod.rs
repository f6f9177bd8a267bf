//! Moving values into SIMD registers, and choosing instruction sets.
//!
//! A quad is a short row in a 128-bit register. Transposing four quads is faster than moving their values one by one.

pub(crate) mod octets;

use glam::{Mat4, Vec4};

/// The four values from `start` on, with zeros beyond the end of `values`.
#[inline(always)]
pub(crate) fn quad_at(values: &[f32], start: usize) -> Vec4 {
    match values.get(start..start + 4) {
        Some(quad) => Vec4::from_slice(quad),
        None => last_quad(&values[start..]),
    }
}

/// Pads the last one to three values of an array with zeros.
#[cold]
fn last_quad(values: &[f32]) -> Vec4 {
    let mut quad = [values[0], 0.0, 0.0, 0.0];
    quad[..values.len()].copy_from_slice(values);
    quad.into()
}

/// Turns four rows into four columns, or the reverse.
#[inline(always)]
pub(crate) fn transposed([a, b, c, d]: [Vec4; 4]) -> [Vec4; 4] {
    let matrix = Mat4::from_cols(a, b, c, d).transpose();
    [matrix.x_axis, matrix.y_axis, matrix.z_axis, matrix.w_axis]
}

/// The best instruction set with at most eight lanes, for data that is laid out in rows of eight.
pub(crate) fn up_to_eight_lanes() -> pulp::Arch {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return pulp::Arch::V3(avx2);
    }
    pulp::Arch::new()
}

/// The SIMD instruction sets for tests to compare: this CPU's best, and also AVX2 if it has that.
#[cfg(test)]
pub(crate) fn instruction_sets() -> Vec<pulp::Arch> {
    #[cfg(target_arch = "x86_64")]
    let older = pulp::x86::V3::try_new().map(pulp::Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let older = None;
    older.into_iter().chain([pulp::Arch::new()]).collect()
}
