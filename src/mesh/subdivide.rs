//! Midpoint subdivision, which splits every face in four.

use std::sync::Arc;

use crate::array::{Data, Mirrored, axes, ensure_shape, gather_rows};
use crate::device::host;
use crate::error::ensure;
use crate::structures::{Ragged, Topology};
use crate::texture::split_atlas;
use crate::{Meshes, Result, Textures};

/// Splits each face in four at the midpoints of its edges. Each mesh keeps its vertices, and the
/// midpoints follow them in edge order.
///
/// The new connectivity is worked out once, and serves any meshes with the same faces.
///
/// ```
/// use ferro3d::{Device, SubdivideMeshes, ico_sphere};
///
/// let coarse = ico_sphere(0, &Device::cpu())?;
/// assert_eq!(SubdivideMeshes::new(&coarse)?.apply(&coarse)?.num_faces_per_mesh(), [80]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SubdivideMeshes {
    coarse: Arc<Topology>,
    fine: Arc<Topology>,
    /// Each vertex of the finer meshes is halfway between these two coarse vertices. For a vertex that is kept, both
    /// are that vertex itself.
    parents: [Mirrored; 2],
}

impl SubdivideMeshes {
    /// Prepares to split meshes with the faces of `meshes`.
    ///
    /// # Errors
    ///
    /// Fails if the finer meshes would have more vertices or faces than can be indexed.
    pub fn new<A: Data>(meshes: &Meshes<A>) -> Result<Self> {
        let coarse = meshes.topology();
        let edges = coarse.edges()?;
        let vert_counts = coarse.verts.lens().zip(edges.layout.lens()).map(|(verts, edges)| verts + edges);
        let verts = Ragged::new("meshes", vert_counts)?;
        let faces = Ragged::new("meshes", coarse.faces.lens().map(|faces| 4 * faces))?;

        let mut corners = Vec::new();
        host::reserve(&mut corners, faces.total())?;
        for mesh in 0..meshes.len() {
            corners.extend(coarse.split_faces(mesh)?);
        }

        // Each mesh lists its own vertices, and then one end of each of its edges.
        let edge_ends: &[[u32; 2]] = edges.ends.host();
        let parents = |end: usize| {
            let meshes = coarse.verts.ranges().zip(edges.layout.ranges());
            Mirrored::indices(
                meshes
                    .flat_map(|(verts, edges)| verts.chain(edges.map(|edge| edge_ends[edge][end] as usize))),
            )
        };
        Ok(Self {
            coarse: Arc::clone(coarse),
            fine: Arc::new(Topology::from_local(verts, faces, corners)?),
            parents: [parents(0)?, parents(1)?],
        })
    }

    /// Returns the finer meshes, with their textures and sides. Normals that were given or loaded are dropped.
    ///
    /// # Errors
    ///
    /// Fails if `meshes` have other faces than those that were passed to [`new`](Self::new).
    pub fn apply<A: Data>(&self, meshes: &Meshes<A>) -> Result<Meshes<A>> {
        let (ours, theirs) = (&self.coarse, meshes.topology());
        let has_same_sizes = ours.verts.lens().eq(theirs.verts.lens());
        ensure!(
            Arc::ptr_eq(ours, theirs) || (has_same_sizes && ours.corners()? == theirs.corners()?),
            "meshes",
            "do not have the faces that this was made for"
        );

        let verts = self.apply_to_features(meshes.checked_verts()?)?;
        let textures = meshes.textures().map(|textures| self.apply_to_textures(textures)).transpose()?;
        Meshes::assemble(verts, Arc::clone(&self.fine), textures)?.with_sides_of(meshes, self.parent_faces())
    }

    /// The coarse face that each fine one is a part of. A mesh's new faces are four runs, each in the order of its old
    /// ones.
    fn parent_faces(&self) -> impl Iterator<Item = usize> + '_ {
        self.coarse.faces.ranges().flat_map(|faces| std::iter::repeat_n(faces, 4).flatten())
    }

    fn apply_to_textures<A: Data>(&self, textures: &Textures<A>) -> Result<Textures<A>> {
        let faces = &self.coarse.faces;
        Ok(match textures {
            Textures::Uv(textures) => textures.split_faces(faces)?.into(),
            Textures::Atlas(textures) => split_atlas(textures, faces)?.into(),
            Textures::Vertex(textures) => {
                textures.with_features(self.apply_to_features(textures.verts_features_packed())?).into()
            }
            Textures::Mixed(mixed) => {
                let owners = host::all_of(self.parent_faces().map(|face| mixed.owners()[face]))?;
                mixed.rebuilt(owners.into_iter(), |layer| self.apply_to_textures(layer))?
            }
        })
    }

    /// Interpolates `features [ΣV, C]` from the packed vertices to those of the finer meshes.
    ///
    /// # Errors
    ///
    /// Fails unless `features` have a row for each vertex of the coarse meshes.
    pub fn apply_to_features<A: Data>(&self, features: &A) -> Result<A> {
        ensure_shape("features", features, axes![self.coarse.verts.total(), "C"])?;
        let parent = |end: usize| gather_rows(features, &self.parents[end].on(&features.location()?)?);
        parent(0)?.add(&parent(1)?)?.affine(0.5, 0.0)
    }
}
