//! The textures of meshes: values at vertices, UV-mapped images, per-face atlases, and mixtures of those.

mod atlas;
mod mixed;
mod pyramid;
mod uv;

pub use atlas::TexturesAtlas;
pub use mixed::TexturesMixed;
pub(crate) use pyramid::Pyramid;
pub(crate) use uv::MapStyle;
pub use uv::{AlphaMode, PaddingMode, SamplingMode, TexturesUv};

use std::ops::Range;

use super::{Edit, Ragged, Topology};
use crate::array::{Array, Data, Mirrored, axes, ensure_shape, gather_rows};
use crate::error::ensure;
use crate::{Device, Result};

/// The textures of a batch of meshes. They may have any number of channels. Meshes without any are white.
#[derive(Debug)]
#[non_exhaustive]
pub enum Textures<A: Data = Array> {
    /// A value at each vertex.
    Vertex(TexturesVertex<A>),
    /// Images, placed by UV coordinates.
    Uv(TexturesUv<A>),
    /// A grid of texels on each face.
    Atlas(TexturesAtlas<A>),
    /// Several of the other kinds, from joining meshes that differ.
    Mixed(TexturesMixed<A>),
}

/// A colour or other features at each vertex, interpolated across faces.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let sphere = ico_sphere(1, &Device::cpu())?;
/// let colors = sphere.verts_packed().affine(0.5, 0.5)?;
/// let sphere = sphere.with_textures(TexturesVertex::new(&colors)?)?;
/// assert_eq!(sphere.textures().map(|textures| textures.channels()), Some(3));
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct TexturesVertex<A: Data = Array> {
    features: A,
    /// Whether the features are sRGB colours that are interpolated as linear light, which is how glTF defines them.
    pub(crate) blends_in_linear_light: bool,
}

impl<A: Data> TexturesVertex<A> {
    /// Makes the textures from packed `features [ΣV, C]`.
    ///
    /// # Errors
    ///
    /// Fails if `features` have another number of axes, or no channels.
    pub fn new(features: &A) -> Result<Self> {
        let [_, channels] = ensure_shape("features", features, axes!["V", "C"])?;
        ensure!(channels > 0, "features", "expected at least one channel");
        Ok(Self { features: features.share(), blends_in_linear_light: false })
    }

    /// From one `[V, C]` array per mesh.
    pub fn from_list(features: &[A]) -> Result<Self> {
        Self::new(&Ragged::pack("features", features, "C")?.1)
    }

    /// The features of all vertices, `[ΣV, C]`.
    pub fn verts_features_packed(&self) -> &A {
        &self.features
    }

    /// Textures that are interpolated as these are, with other features.
    pub(crate) fn with_features<B: Data>(&self, features: B) -> TexturesVertex<B> {
        TexturesVertex { features, blends_in_linear_light: self.blends_in_linear_light }
    }
}

impl<A: Data> Textures<A> {
    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.values().shape().last().copied().unwrap_or(0)
    }

    /// The array that holds the colours, whose last axis is the channels. For mixed textures, it is the first
    /// layer's.
    pub(super) fn values(&self) -> &A {
        match self {
            Self::Vertex(textures) => &textures.features,
            Self::Uv(textures) => textures.texels(),
            Self::Atlas(textures) => &textures.atlas,
            Self::Mixed(textures) => textures.layers[0].values(),
        }
    }

    /// Checks that these textures cover exactly the vertices or the faces of `topology`, and are on `device`.
    pub(super) fn ensure_fit(&self, topology: &Topology, device: &Device) -> Result<()> {
        let (noun, covered, needed) = match self {
            Self::Vertex(textures) => {
                let [verts, _] = ensure_shape("textures", &textures.features, axes!["V", "C"])?;
                ("vertices", verts, topology.verts.total())
            }
            Self::Uv(textures) => ("faces", textures.checked_faces()?, topology.faces.total()),
            Self::Atlas(textures) => {
                let [faces, ..] = ensure_shape("textures", &textures.atlas, axes!["F", "S", "S", "C"])?;
                ("faces", faces, topology.faces.total())
            }
            Self::Mixed(textures) => {
                return textures.layers.iter().try_for_each(|layer| layer.ensure_fit(topology, device));
            }
        };
        ensure!(covered == needed, "textures", "are for {covered} {noun}, but the meshes have {needed}");
        self.values().ensure_on("textures", device)
    }

    /// The textures of meshes made of these packed vertices and faces.
    pub(super) fn subset(&self, vert_rows: &Array, face_rows: &Mirrored) -> Result<Self> {
        Ok(match self {
            Self::Vertex(textures) => {
                textures.with_features(gather_rows(&textures.features, vert_rows)?).into()
            }
            Self::Uv(textures) => {
                textures.subset(face_rows.host::<u32>().iter().map(|&face| face as usize))?.into()
            }
            Self::Atlas(textures) => {
                let atlas = gather_rows(&textures.atlas, &face_rows.on(vert_rows.device())?)?;
                TexturesAtlas { atlas }.into()
            }
            Self::Mixed(textures) => {
                textures.rebuilt(textures.owners_of(face_rows), |layer| layer.subset(vert_rows, face_rows))?
            }
        })
    }

    /// As [`Self::subset`], where each face takes the corners that `edit` names.
    pub(super) fn edited(&self, vert_rows: &Array, face_rows: &Mirrored, edit: &Edit) -> Result<Self> {
        match self {
            Self::Vertex(_) => self.subset(vert_rows, face_rows),
            Self::Uv(textures) => textures.at_corners(&edit.corner_sources).map(Self::from),
            Self::Atlas(_) => {
                // A flip exchanges a face's first two corners, and so the rows and the columns of its texels.
                let atlas = self.subset(vert_rows, face_rows)?.values().share();
                let flips = Mirrored::indices(
                    edit.corner_sources.iter().map(|sources| Edit::is_flip(sources).into()),
                )?;
                let flips = A::from_array(&flips.on(vert_rows.device())?.view(&[flips.shape()[0], 1, 1, 1]))?;
                Ok(TexturesAtlas { atlas: flips.select(&atlas.transpose(1, 2)?, &atlas)? }.into())
            }
            Self::Mixed(textures) => textures
                .rebuilt(textures.owners_of(face_rows), |layer| layer.edited(vert_rows, face_rows, edit)),
        }
    }

    /// Cuts the textures into those of consecutive batches, which have these numbers of vertices and faces.
    pub(super) fn parted(&self, vert_counts: &[usize], face_counts: &[usize]) -> Result<Vec<Self>> {
        let faces = Ragged::new("sizes", face_counts.iter().copied())?;
        Ok(match self {
            Self::Vertex(textures) => {
                let parts = textures.features.parted(vert_counts)?.into_iter();
                parts.map(|features| textures.with_features(features).into()).collect()
            }
            Self::Uv(textures) => {
                faces.ranges().map(|faces| textures.subset(faces).map(Self::from)).collect::<Result<_>>()?
            }
            Self::Atlas(textures) => {
                let parts = textures.atlas.parted(face_counts)?.into_iter();
                parts.map(|atlas| TexturesAtlas { atlas }.into()).collect()
            }
            Self::Mixed(textures) => {
                let layers = textures.layers.iter().map(|layer| layer.parted(vert_counts, face_counts));
                let layers = layers.collect::<Result<Vec<_>>>()?;
                let part = |(part, faces): (usize, Range<usize>)| {
                    let layers = layers.iter().map(|parts| parts[part].clone()).collect();
                    TexturesMixed::assemble(layers, textures.owners()[faces].to_vec())
                };
                faces.ranges().enumerate().map(part).collect()
            }
        })
    }

    /// Makes textures with the same layout, by applying `map` to each array.
    pub(super) fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<Textures<B>> {
        Ok(match self {
            Self::Vertex(textures) => textures.with_features(map(&textures.features)?).into(),
            Self::Uv(textures) => textures.map_data(map)?.into(),
            Self::Atlas(textures) => TexturesAtlas { atlas: map(&textures.atlas)? }.into(),
            Self::Mixed(textures) => {
                textures.rebuilt(textures.owners().iter().copied(), |layer| layer.map_data(map))?
            }
        })
    }
}

impl<A: Data> From<TexturesVertex<A>> for Textures<A> {
    fn from(textures: TexturesVertex<A>) -> Self {
        Self::Vertex(textures)
    }
}

impl<A: Data> From<TexturesUv<A>> for Textures<A> {
    fn from(textures: TexturesUv<A>) -> Self {
        Self::Uv(textures)
    }
}

impl<A: Data> From<TexturesAtlas<A>> for Textures<A> {
    fn from(textures: TexturesAtlas<A>) -> Self {
        Self::Atlas(textures)
    }
}

impl<A: Data> Clone for TexturesVertex<A> {
    fn clone(&self) -> Self {
        self.with_features(self.features.share())
    }
}

impl<A: Data> Clone for Textures<A> {
    fn clone(&self) -> Self {
        match self {
            Self::Vertex(textures) => Self::Vertex(textures.clone()),
            Self::Uv(textures) => Self::Uv(textures.clone()),
            Self::Atlas(textures) => Self::Atlas(textures.clone()),
            Self::Mixed(textures) => Self::Mixed(textures.clone()),
        }
    }
}
