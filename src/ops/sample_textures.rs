//! Reading any kind of texture at points on faces.

use super::sample_atlas::sample_atlas;
use super::sample_uv::sample_uv;
use super::{Corners, interpolate};
use crate::array::{Array, Data};
use crate::{Error, Meshes, Result, Textures};

/// The textures of `meshes` at points given by packed face and barycentric coordinates. With
/// `mip_levels`, UV maps are read from their mipmaps.
pub(crate) fn sample_textures<A: Data>(
    meshes: &Meshes<A>,
    faces: &Array,
    bary_coords: &A,
    mip_levels: Option<&A>,
) -> Result<A> {
    match meshes.textures().ok_or_else(|| Error::invalid("meshes", "have no textures"))? {
        Textures::Uv(textures) => sample_uv(faces, bary_coords, textures, mip_levels),
        Textures::Atlas(textures) => sample_atlas(faces, &bary_coords.as_array()?, textures),
        Textures::Vertex(textures) => {
            let corners =
                Corners::Vertices { faces: &meshes.topology().corners.on(meshes.device())?, stride: 0 };
            interpolate(faces, bary_coords, corners, textures.verts_features_packed())
        }
    }
}
