//! What colours the faces of meshes.

mod uv;

pub use uv::{PaddingMode, SamplingMode, TexturesUv};

use super::{Ragged, Topology};
use crate::array::{Array, Data, ensure_shape, gather_rows};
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
        self.values().shape()[1]
    }

    fn values(&self) -> &A {
        match self {
            Self::Vertex(textures) => &textures.features,
            Self::Uv(textures) => textures.texels(),
        }
    }

    pub(super) fn ensure_fit(&self, topology: &Topology, device: &Device) -> Result<()> {
        let (noun, covered, needed) = match self {
            Self::Vertex(textures) => ("vertices", textures.features.shape()[0], topology.verts.total()),
            Self::Uv(textures) => ("faces", textures.num_faces(), topology.faces.total()),
        };
        ensure!(covered == needed, "textures", "are for {covered} {noun}, but the meshes have {needed}");
        self.values().ensure_on("textures", device)
    }

    /// The textures of meshes made of these packed vertices and faces.
    pub(super) fn subset(&self, vert_rows: &Array, face_rows: &[u32]) -> Result<Self> {
        Ok(match self {
            Self::Vertex(textures) => {
                TexturesVertex { features: gather_rows(&textures.features, vert_rows)? }.into()
            }
            Self::Uv(textures) => textures.subset(face_rows).into(),
        })
    }

    /// The textures of several batches, one after another.
    pub(super) fn join(parts: &[Option<&Self>]) -> Result<Option<Self>> {
        let describe = |part: &Option<&Self>| match part {
            None => "no textures".to_owned(),
            Some(textures @ Self::Vertex(_)) => {
                format!("vertex textures of {} channels", textures.channels())
            }
            Some(textures @ Self::Uv(_)) => format!("UV textures of {} channels", textures.channels()),
        };
        if let Some(index) = parts.iter().position(|part| describe(part) != describe(&parts[0])) {
            let (found, first) = (describe(&parts[index]), describe(&parts[0]));
            return Err(Error::invalid(
                "batches",
                format_args!("batch {index} has {found}, but batch 0 has {first}"),
            ));
        }
        let (mut features, mut uv) = (Vec::new(), Vec::new());
        for part in parts.iter().flatten() {
            match part {
                Self::Vertex(textures) => features.push(&textures.features),
                Self::Uv(textures) => uv.push(textures),
            }
        }
        Ok(match (features.is_empty(), uv.is_empty()) {
            (false, _) => Some(TexturesVertex { features: A::concat(&features, 0)? }.into()),
            (_, false) => Some(TexturesUv::join(&uv)?.into()),
            _ => None,
        })
    }

    pub(super) fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<Textures<B>> {
        Ok(match self {
            Self::Vertex(textures) => TexturesVertex { features: map(&textures.features)? }.into(),
            Self::Uv(textures) => textures.map_data(map)?.into(),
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
        }
    }
}
