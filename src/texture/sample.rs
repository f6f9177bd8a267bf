//! Reading any kind of texture at points on faces.

use super::atlas::sample_atlas;
use super::srgb::in_linear_light;
use super::uv::{sample_uv, sample_uv_transparency};
use super::{Corners, interpolate};
use crate::array::{Array, Data, Mirrored, forward_only, gather_rows};
use crate::formula::{Int, Outputs, Table};
use crate::{Meshes, Result, Textures, TexturesUv};

/// Keeps the faces that show one layer of a `TexturesMixed`, and replaces the others by -1. Mixed textures have a layer
/// for each kind of texture.
#[apply(forward_only!)]
fn faces_of_layer(
    out: &mut Outputs,
    #[guard] faces: Int,
    #[mirrored] face_layers: Table<Int, 1>,
    #[uniform] layer: Int,
) {
    let is_shown = face_layers.at(faces).equals(layer);
    out.store_or("shown", [is_shown.select(faces, (-1).into())], -1);
}

/// A function from the faces of some points to the mipmap level of each point. It returns `None` if the textures are
/// not to be read from their mipmaps.
pub(crate) type MipLevels<'a, A> = &'a dyn Fn(&Array, &TexturesUv<A>) -> Result<Option<A>>;

/// The textures of `meshes` at points given by packed face and barycentric coordinates, and zeros where the
/// face is -1. Meshes without textures are white.
pub(crate) fn sample_textures<A: Data>(
    meshes: &Meshes<A>,
    faces: &Array,
    bary_coords: &A,
    mip_levels: Option<MipLevels<'_, A>>,
) -> Result<A> {
    // This also checks that the textures still fit the faces.
    meshes.checked_verts()?;
    let Some(textures) = meshes.textures() else {
        let white = Array::full(&[meshes.topology().faces.total(), 3], 1.0, meshes.device())?;
        return A::from_array(&gather_rows(&white, faces)?);
    };
    let sample = |textures: &Textures<A>, faces: &Array| match textures {
        Textures::Uv(textures) => {
            let levels = match mip_levels {
                Some(find_levels) => find_levels(faces, textures)?,
                None => None,
            };
            sample_uv(faces, bary_coords, textures, levels.as_ref())
        }
        Textures::Atlas(textures) => sample_atlas(faces, &bary_coords.as_array()?, textures),
        Textures::Vertex(textures) => {
            let corners =
                Corners::Vertices { faces: &meshes.topology().corners.on(meshes.device())?, stride: 0 };
            let blend = |features: &A| interpolate(faces, bary_coords, corners, features);
            let features = textures.verts_features_packed();
            if textures.blends_in_linear_light { in_linear_light(features, blend) } else { blend(features) }
        }
        Textures::Mixed(_) => unreachable!("the layers of mixed textures are plain"),
    };

    // Each face belongs to one layer and samples as zeros in the others, so the layers add up.
    let layers = textures.plain_layers();
    let mut colors = sample(&layers[0], &faces_in_layer(textures, 0, faces)?)?;
    for (index, layer) in layers.iter().enumerate().skip(1) {
        colors = colors.add(&sample(layer, &faces_in_layer(textures, index, faces)?)?)?;
    }
    Ok(colors)
}

/// The fraction of light that passes `meshes` at points given by packed face and barycentric coordinates. The result
/// has the shape of `faces`, and is 0 where the face is -1.
pub(crate) fn sample_transparency<A: Data>(meshes: &Meshes<A>, faces: &Array, bary_coords: &A) -> Result<A> {
    meshes.checked_verts()?;
    let mut total = A::from_array(&Array::zeros(faces.shape(), faces.device())?)?;
    let Some(textures) = meshes.textures() else { return Ok(total) };
    for (index, layer) in textures.plain_layers().iter().enumerate() {
        if let Textures::Uv(maps) = layer
            && let Some(own) =
                sample_uv_transparency(&faces_in_layer(textures, index, faces)?, bary_coords, maps)?
        {
            total = total.add(&own)?;
        }
    }
    Ok(total)
}

/// `faces`, with -1 in place of those that do not show this one of the textures' layers.
fn faces_in_layer<A: Data>(textures: &Textures<A>, layer: usize, faces: &Array) -> Result<Array> {
    let Textures::Mixed(mixed) = textures else { return Ok(faces.clone()) };
    let args = FacesOfLayerArgs { faces, face_layers: &mixed.face_layers, layer };
    args.call(faces.device(), faces.len()).run(faces.shape())
}

/// Samples the textures at the centroid of each face. The result is `[ΣF, C]`.
pub(crate) fn face_colors<A: Data>(meshes: &Meshes<A>) -> Result<A> {
    let count = meshes.topology().faces.total();
    let device = meshes.device();
    let centers = A::from_array(&Array::full(&[count, 3], 1.0 / 3.0, device)?)?;
    sample_textures(meshes, &Mirrored::indices(0..count)?.on(device)?, &centers, None)
}
