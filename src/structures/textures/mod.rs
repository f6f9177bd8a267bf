//! What colours the faces of meshes.

mod atlas;
mod pyramid;
mod uv;

pub use atlas::TexturesAtlas;
pub(crate) use pyramid::Pyramid;
pub use uv::{PaddingMode, SamplingMode, TexturesUv};

use super::{Ragged, Topology};
use crate::array::{Array, Data, Mirrored, ensure_shape, gather_rows};
use crate::error::ensure;
use crate::{Device, Error, Result};

/// The textures of a batch of meshes. Any number of channels can be sampled; lit shaders need three.
#[derive(Debug)]
#[non_exhaustive]
pub enum Textures<A: Data = Array> {
    /// A value at each vertex.
    Vertex(TexturesVertex<A>),
    /// Images, placed by UV coordinates.
    Uv(TexturesUv<A>),
    /// A grid of texels on each face.
    Atlas(TexturesAtlas<A>),
}

/// A colour or other features at each vertex, interpolated across faces.
#[derive(Debug)]
pub struct TexturesVertex<A: Data = Array> {
    features: A,
}

impl<A: Data> TexturesVertex<A> {
    /// From packed `features [ΣV, C]`.
    pub fn new(features: &A) -> Result<Self> {
        let [_, channels] = ensure_shape("features", features, ["V", "C"])?;
        ensure!(channels > 0, "features", "expected at least one channel");
        Ok(Self { features: features.share() })
    }

    /// From one `[V, C]` array per mesh.
    pub fn from_list(features: &[A]) -> Result<Self> {
        Self::new(&Ragged::pack("features", features, "C")?.1)
    }

    /// `[ΣV, C]`.
    pub fn verts_features_packed(&self) -> &A {
        &self.features
    }
}

impl<A: Data> Textures<A> {
    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.values().shape().last().copied().unwrap_or(0)
    }

    fn values(&self) -> &A {
        match self {
            Self::Vertex(textures) => &textures.features,
            Self::Uv(textures) => textures.texels(),
            Self::Atlas(textures) => &textures.atlas,
        }
    }

    /// Textures that are described alike can be joined.
    fn describe(&self) -> String {
        let kind = match self {
            Self::Vertex(_) => "vertex textures".to_owned(),
            Self::Uv(_) => "UV textures".to_owned(),
            Self::Atlas(textures) => format!("an atlas of side {} and", textures.resolution()),
        };
        format!("{kind} of {} channels", self.channels())
    }

    pub(super) fn ensure_fit(&self, topology: &Topology, device: &Device) -> Result<()> {
        let (noun, covered, needed) = match self {
            Self::Vertex(textures) => ("vertices", textures.features.shape()[0], topology.verts.total()),
            Self::Uv(textures) => ("faces", textures.num_faces(), topology.faces.total()),
            Self::Atlas(textures) => ("faces", textures.atlas.shape()[0], topology.faces.total()),
        };
        ensure!(covered == needed, "textures", "are for {covered} {noun}, but the meshes have {needed}");
        self.values().ensure_on("textures", device)
    }

    /// The textures of meshes made of these packed vertices and faces.
    pub(super) fn subset(&self, vert_rows: &Array, face_rows: &Mirrored) -> Result<Self> {
        Ok(match self {
            Self::Vertex(textures) => {
                TexturesVertex { features: gather_rows(&textures.features, vert_rows)? }.into()
            }
            Self::Uv(textures) => textures.subset(face_rows.host()).into(),
            Self::Atlas(textures) => {
                TexturesAtlas { atlas: gather_rows(&textures.atlas, &face_rows.on(vert_rows.device())?)? }
                    .into()
            }
        })
    }

    /// The textures of several batches, one after another.
    pub(super) fn join(parts: &[Option<&Self>]) -> Result<Option<Self>> {
        let describe = |part: &Option<&Self>| part.map_or_else(|| "no textures".to_owned(), Self::describe);
        if let Some(index) = parts.iter().position(|part| describe(part) != describe(&parts[0])) {
            let (found, first) = (describe(&parts[index]), describe(&parts[0]));
            return Err(Error::invalid(
                "batches",
                format_args!("batch {index} has {found}, but batch 0 has {first}"),
            ));
        }
        let values = || A::concat(&Vec::from_iter(parts.iter().flatten().map(|part| part.values())), 0);
        let maps = parts
            .iter()
            .flatten()
            .filter_map(|part| if let Self::Uv(textures) = part { Some(textures) } else { None });
        Ok(match parts[0] {
            None => None,
            Some(Self::Vertex(_)) => Some(TexturesVertex { features: values()? }.into()),
            Some(Self::Uv(_)) => Some(TexturesUv::join(&Vec::from_iter(maps))?.into()),
            Some(Self::Atlas(_)) => Some(TexturesAtlas { atlas: values()? }.into()),
        })
    }

    pub(super) fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<Textures<B>> {
        Ok(match self {
            Self::Vertex(textures) => TexturesVertex { features: map(&textures.features)? }.into(),
            Self::Uv(textures) => textures.map_data(map)?.into(),
            Self::Atlas(textures) => TexturesAtlas { atlas: map(&textures.atlas)? }.into(),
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
        Self { features: self.features.share() }
    }
}

impl<A: Data> Clone for Textures<A> {
    fn clone(&self) -> Self {
        match self {
            Self::Vertex(textures) => Self::Vertex(textures.clone()),
            Self::Uv(textures) => Self::Uv(textures.clone()),
            Self::Atlas(textures) => Self::Atlas(textures.clone()),
        }
    }
}
