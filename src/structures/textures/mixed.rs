//! Joins the textures of meshes, even if they are of different kinds.

use super::{SamplingMode, Textures, TexturesAtlas, TexturesUv, TexturesVertex};
use crate::Result;
use crate::array::{Array, Data, Mirrored};
use crate::device::host;
use crate::error::ensure;
use crate::structures::Topology;

/// The textures of joined meshes that had different kinds of textures. Every face keeps its own colours and their
/// gradients.
///
/// There is one layer for each kind. A layer covers all faces, and is white on those that show another layer.
#[derive(Debug)]
pub struct TexturesMixed<A: Data = Array> {
    /// There are at least two layers, and none of them is itself mixed.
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

    /// The layer that each packed face shows, as it is stored.
    pub(crate) fn owners(&self) -> &[i32] {
        self.face_layers.host()
    }

    /// The layer that each of these packed faces shows.
    pub(super) fn owners_of<'a>(&'a self, faces: &'a Mirrored) -> impl ExactSizeIterator<Item = i32> + 'a {
        faces.host::<u32>().iter().map(|&face| self.owners()[face as usize])
    }

    pub(crate) fn assemble(layers: Vec<Textures<A>>, owners: Vec<i32>) -> Textures<A> {
        let shape = [owners.len()];
        Textures::Mixed(Self { layers, face_layers: Mirrored::new(owners, &shape) })
    }

    /// Makes mixed textures by applying `change` to each layer. `owners` gives the layer that each new face shows.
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

/// What plain textures must have in common to be joined by concatenating their arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Vertex,
    Uv { sampling: SamplingMode, align_corners: bool },
    Atlas { resolution: usize },
}

impl<A: Data> Textures<A> {
    /// Joins the textures of several batches, one after another. The result is `None` if no batch has any, and is
    /// mixed if their kinds differ.
    pub(in crate::structures) fn join(parts: &[(Option<&Self>, &Topology)]) -> Result<Option<Self>> {
        let Some(first) = parts.iter().find_map(|(textures, _)| *textures) else { return Ok(None) };

        // List the distinct kinds, in the order in which they first appear.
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

        // Each face shows the layer of the kind that it had before.
        let place_of = |layer: &Self| kinds.iter().take_while(|&&kind| kind != layer.kind()).count() as i32;
        let mut owners = Vec::new();
        for (textures, topology) in parts {
            host::reserve(&mut owners, topology.faces.total())?;
            match textures {
                Some(Self::Mixed(mixed)) => {
                    owners
                        .extend(mixed.owners().iter().map(|&layer| place_of(&mixed.layers[layer as usize])));
                }
                // A mesh without textures is white in every layer, so it shows the first.
                _ => owners.extend(std::iter::repeat_n(textures.map_or(0, place_of), topology.faces.total())),
            }
        }
        Ok(Some(TexturesMixed::assemble(layers, owners)))
    }

    /// The layers of mixed textures, or plain textures as their own single layer.
    pub(crate) fn plain_layers(&self) -> &[Self] {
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

    /// Joins one layer: each part's textures of this kind, or white where it has none. The white has the channels of
    /// `self`.
    fn join_kind(&self, kind: Kind, parts: &[(Option<&Self>, &Topology)]) -> Result<Self> {
        let mut layers = Vec::with_capacity(parts.len());
        for (textures, topology) in parts {
            let own_layers = textures.map_or(&[][..], Self::plain_layers);
            layers.push(match own_layers.iter().find(|layer| layer.kind() == kind) {
                Some(layer) => layer.clone(),
                None => self.white(kind, topology)?,
            });
        }

        let values = || A::concat(&Vec::from_iter(layers.iter().map(Self::values)), 0);
        let maps = layers
            .iter()
            .filter_map(|layer| if let Self::Uv(textures) = layer { Some(textures) } else { None });
        Ok(match kind {
            Kind::Vertex => {
                // One batch has one way to interpolate, so colours blend in linear light only if all did.
                let mut own_layers =
                    parts.iter().flat_map(|(textures, _)| *textures).flat_map(Self::plain_layers);
                let blends_in_linear_light = own_layers
                    .all(|layer| !matches!(layer, Self::Vertex(colors) if !colors.blends_in_linear_light));
                TexturesVertex { features: values()?, blends_in_linear_light }.into()
            }
            Kind::Uv { .. } => TexturesUv::join(&Vec::from_iter(maps))?.into(),
            Kind::Atlas { .. } => TexturesAtlas::new(&values()?)?.into(),
        })
    }

    /// White textures of some kind, with the channels, the type and the device of `self`.
    fn white(&self, kind: Kind, topology: &Topology) -> Result<Self> {
        let device = &self.values().location()?;
        let channels = self.channels();
        let faces = topology.faces.total();
        let ones = |shape: &[usize]| {
            A::from_array(&Array::full(shape, 1.0, device)?)?.cast(self.values().element_type())
        };

        Ok(match kind {
            Kind::Vertex => TexturesVertex::new(&ones(&[topology.verts.total(), channels])?)?.into(),
            Kind::Atlas { resolution } => {
                TexturesAtlas::new(&ones(&[faces, resolution, resolution, channels])?)?.into()
            }
            Kind::Uv { sampling, align_corners } => {
                // Every face reads the one texel of one map.
                let uvs = A::from_array(&Array::zeros(&[1, 2], device)?)?;
                let (corners, face_maps) = (host::zeros(faces)?, host::zeros(faces)?);
                let map = TexturesUv::assemble(ones(&[1, channels])?, &[[1, 1]], uvs, &corners, &face_maps)?;
                map.with_sampling(sampling).with_align_corners(align_corners).into()
            }
        })
    }
}
