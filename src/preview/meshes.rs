//! Prepares a mesh to be previewed.

use super::{Framing, ViewOptions};
use crate::structures::Normals;
use crate::{Array, Data, Meshes, Result, SamplingMode, Textures};

/// Moves `mesh` to the device of `verts`, which are its vertices in framed space, and turns its normals with them.
pub(super) fn framed(
    mesh: &Meshes,
    verts: &Array,
    framing: &Framing,
    options: &ViewOptions,
) -> Result<Meshes> {
    let device = verts.device();
    let original = mesh.to_device(device)?;
    let mut mesh = original.with_verts(verts)?;

    // Normals are rows, so they are multiplied by the transpose, whose rows are the matrix's columns.
    let rotation = Array::from_rows(&framing.upright().as_mat3().to_cols_array_2d(), device)?;
    let turned = |normals: &Array| {
        normals.reshape(&[normals.len() / 3, 3])?.matmul(&rotation)?.reshape(normals.shape())
    };
    match original.given_normals() {
        Some(Normals::AtVertices(normals)) => mesh = mesh.with_verts_normals(&turned(normals)?)?,
        Some(Normals::AtCorners(normals)) => mesh = mesh.with_corner_normals(&turned(normals)?)?,
        None => {}
    }

    if options.antialiasing
        && let Some(Textures::Uv(maps)) = mesh.textures()
        && maps.sampling == SamplingMode::Bilinear
    {
        mesh = mesh.with_textures(maps.clone().with_sampling(SamplingMode::Trilinear))?;
    }
    Ok(mesh)
}
