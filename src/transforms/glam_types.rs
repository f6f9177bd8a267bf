//! Rotations to and from glam, which stores a quaternion's real part last and matrices by column.

use glam::{Mat3, Quat};

use crate::array::{Array, Data, axes, ensure_shape};
use crate::{Device, Result};

/// Converts glam quaternions to `[N, 4]`, with the real part first.
pub fn quaternions_from_glam<A: Data>(quaternions: &[Quat], device: &Device) -> Result<A> {
    let rows = Vec::from_iter(quaternions.iter().map(|q| [q.w, q.x, q.y, q.z]));
    A::from_array(&Array::from_rows(&rows, device)?)
}

/// Converts `[N, 4]` quaternions, with the real part first, to glam's.
pub fn quaternions_to_glam(quaternions: &impl Data) -> Result<Vec<Quat>> {
    ensure_shape("quaternions", quaternions, axes!["N", 4])?;
    let rows = quaternions.as_array()?.to_rows()?;
    Ok(rows.into_iter().map(|[w, x, y, z]| Quat::from_xyzw(x, y, z, w)).collect())
}

/// Converts glam matrices to `[N, 3, 3]`. Both act on column vectors.
pub fn matrices_from_glam<A: Data>(matrices: &[Mat3], device: &Device) -> Result<A> {
    let values: Vec<f32> = matrices.iter().flat_map(|matrix| matrix.transpose().to_cols_array()).collect();
    A::from_array(&Array::from_slice(&values, &[matrices.len(), 3, 3], device)?)
}

/// Converts `[N, 3, 3]` matrices to glam's. Both act on column vectors.
pub fn matrices_to_glam(matrices: &impl Data) -> Result<Vec<Mat3>> {
    ensure_shape("matrices", matrices, axes!["N", 3, 3])?;
    Ok(matrices.as_array()?.values()?.chunks(9).map(|rows| Mat3::from_cols_slice(rows).transpose()).collect())
}
