//! Joining the textures of any meshes.

use super::{SamplingMode, Textures, TexturesAtlas, TexturesUv, TexturesVertex};
use crate::Result;
use crate::array::{Array, Data, Mirrored};
use crate::device::host;
use crate::error::ensure;
use crate::structures::Topology;

/// The textures of meshes that were joined although their kinds differ. Every face keeps its own colours and
/// their gradients.
///
/// There is a layer for each kind. It covers all faces, and is white on those that show another.
#[derive(Debug)]
pub struct TexturesMixed<A: Data = Array> {
    /// At least two, and none of them mixed.
    pub(super) layers: Vec<Textures<A>>,
    /// The layer that each face shows.
    pub(crate) face_layers: Mirrored,
}

impl<A: Data> TexturesMixed<A> {
    /// One set of textures for each kind.
    pub fn layers(&self) -> &[Textures<A>] {
        &self.layers
    }

    /// The layer that each packed face shows.
    pub fn face_layers(&self) -> Vec<usize> {
        self.owners().iter().map(|&layer| layer as usize).collect()
    }

    pub(crate) fn owners(&self) -> &[i32] {
        self.face_layers.host()
    }

    pub(super) fn assemble(layers: Vec<Textures<A>>, owners: Vec<i32>) -> Textures<A> {
        let shape = [owners.len()];
        Textures::Mixed(Self { layers, face_layers: Mirrored::new(owners, &shape) })
    }

    /// Textures of other faces, which show these layers, with each layer changed alike.
    pub(crate) fn rebuilt<B: Data>(
        &self,
        owners: impl ExactSizeIterator<Item = i32>,
        change: impl Fn(&Textures<A>) -> Result<Textures<B>>,
    ) -> Result<Textures<B>> {
        let layers = self.layers.iter().map(change).collect::<Result<_>>()?;
        Ok(TexturesMixed::assemble(layers, host::collected(owners.len(), owners)?))
    }
}

impl<A: Data> Clone for TexturesMixed<A> {
    fn clone(&self) -> Self {
        Self { layers: self.layers.clone(), face_layers: self.face_layers.clone() }
    }
}

/// Textures of one kind can be joined by joining their arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Vertex,
    Uv { sampling: SamplingMode, align_corners: bool },
    Atlas { resolution: usize },
}

impl<A: Data> Textures<A> {
    /// The textures of several batches, one after another.
    pub(in crate::structures) fn join(parts: &[(Option<&Self>, &Topology)]) -> Result<Option<Self>> {
        let Some(first) = parts.iter().find_map(|(textures, _)| *textures) else { return Ok(None) };
        let mut kinds = Vec::new();
        for (index, (textures, _)) in parts.iter().enumerate() {
            for layer in textures.iter().flat_map(|textures| textures.plain_layers()) {
                let (own, others) = (layer.channels(), first.channels());
                ensure!(
                    own == others,
                    "batches",
                    "batch {index} has textures of {own} channels, and others {others}"
                );
                if !kinds.contains(&layer.kind()) {
                    kinds.push(layer.kind());
                }
            }
        }
        let mut layers =
            kinds.iter().map(|&kind| first.join_kind(kind, parts)).collect::<Result<Vec<_>>>()?;
        if layers.len() == 1 {
            return Ok(layers.pop());
        }

        let place_of = |layer: &Self| kinds.iter().take_while(|&&kind| kind != layer.kind()).count() as i32;
        let mut owners = Vec::new();
        for (textures, topology) in parts {
            host::reserve(&mut owners, topology.faces.total())?;
            match textures {
                Some(Self::Mixed(mixed)) => {
                    owners
                        .extend(mixed.owners().iter().map(|&layer| place_of(&mixed.layers[layer as usize])));
                }
                // Any layer is white on bare meshes.
                _ => owners.extend(std::iter::repeat_n(textures.map_or(0, place_of), topology.faces.total())),
            }
        }
        Ok(Some(TexturesMixed::assemble(layers, owners)))
    }

    fn plain_layers(&self) -> &[Self] {
        if let Self::Mixed(mixed) = self { &mixed.layers } else { std::slice::from_ref(self) }
    }

    fn kind(&self) -> Kind {
        match self {
            Self::Vertex(_) => Kind::Vertex,
            Self::Uv(TexturesUv { sampling, align_corners, .. }) => {
                Kind::Uv { sampling: *sampling, align_corners: *align_corners }
            }
            Self::Atlas(textures) => Kind::Atlas { resolution: textures.resolution() },
            Self::Mixed(_) => unreachable!("only plain layers have a kind"),
        }
    }

    /// Each part's textures of one kind, or white where it has none, with the channels of `self`.
    fn join_kind(&self, kind: Kind, parts: &[(Option<&Self>, &Topology)]) -> Result<Self> {
        let of_kind = |(textures, topology): &(Option<&Self>, &Topology)| {
            let own = textures
                .and_then(|textures| textures.plain_layers().iter().find(|layer| layer.kind() == kind));
            own.map_or_else(|| self.white(kind, topology), |layer| Ok(layer.clone()))
        };
        let parts = parts.iter().map(of_kind).collect::<Result<Vec<_>>>()?;
        let values = || A::concat(&Vec::from_iter(parts.iter().map(Self::values)), 0);
        let maps =
            parts.iter().filter_map(|part| if let Self::Uv(textures) = part { Some(textures) } else { None });
        Ok(match kind {
            Kind::Vertex => TexturesVertex::new(&values()?)?.into(),
            Kind::Uv { .. } => TexturesUv::join(&Vec::from_iter(maps))?.into(),
            Kind::Atlas { .. } => TexturesAtlas::new(&values()?)?.into(),
        })
    }

    /// White textures of some kind, with the channels, the type and the device of `self`.
    fn white(&self, kind: Kind, topology: &Topology) -> Result<Self> {
        let (device, channels, faces) = (&self.values().location()?, self.channels(), topology.faces.total());
        let ones = |shape: &[usize]| {
            A::from_array(&Array::full(shape, 1.0, device)?)?.cast(self.values().element_type())
        };
        Ok(match kind {
            Kind::Vertex => TexturesVertex::new(&ones(&[topology.verts.total(), channels])?)?.into(),
            Kind::Atlas { resolution } => {
                TexturesAtlas::new(&ones(&[faces, resolution, resolution, channels])?)?.into()
            }
            Kind::Uv { sampling, align_corners } => {
                let uvs = A::from_array(&Array::zeros(&[1, 2], device)?)?;
                let (corners, face_maps) = (host::zeros(faces)?, host::zeros(faces)?);
                let map = TexturesUv::assemble(ones(&[1, channels])?, &[[1, 1]], uvs, &corners, &face_maps)?;
                map.with_sampling(sampling).with_align_corners(align_corners).into()
            }
        })
    }
}
