//! Rotations to and from glam, which stores a quaternion's real part last and matrices by column.

use glam::{Mat3, Quat};

use crate::array::{Array, Data, axes, ensure_shape};
use crate::{Device, Result};

/// `[N, 4]`.
pub fn quaternions_from_glam<A: Data>(quaternions: &[Quat], device: &Device) -> Result<A> {
    A::from_array(&Array::from_rows(
        &Vec::from_iter(quaternions.iter().map(|q| [q.w, q.x, q.y, q.z])),
        device,
    )?)
}

/// From `[N, 4]`.
pub fn quaternions_to_glam(quaternions: &impl Data) -> Result<Vec<Quat>> {
    ensure_shape("quaternions", quaternions, axes!["N", 4])?;
    Ok(quaternions
        .as_array()?
        .to_rows()?
        .into_iter()
        .map(|[w, x, y, z]| Quat::from_xyzw(x, y, z, w))
        .collect())
}

/// `[N, 3, 3]`, for column vectors as in glam.
pub fn matrices_from_glam<A: Data>(matrices: &[Mat3], device: &Device) -> Result<A> {
    let values: Vec<f32> = matrices.iter().flat_map(|matrix| matrix.transpose().to_cols_array()).collect();
    A::from_array(&Array::from_slice(&values, &[matrices.len(), 3, 3], device)?)
}

/// From `[N, 3, 3]`, for column vectors as in glam.
pub fn matrices_to_glam(matrices: &impl Data) -> Result<Vec<Mat3>> {
    ensure_shape("matrices", matrices, axes!["N", 3, 3])?;
    Ok(matrices.as_array()?.values()?.chunks(9).map(|rows| Mat3::from_cols_slice(rows).transpose()).collect())
}
