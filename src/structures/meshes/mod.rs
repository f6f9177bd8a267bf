//! A batch of triangle meshes: making one, and changing its data.

mod batch;
mod edit;
mod geometry;
mod layout;
mod normals;
mod on_device;

use std::sync::Arc;

pub use batch::{join_meshes_as_batch, join_meshes_as_scene};
pub(crate) use edit::Edit;
pub use edit::EditedMeshes;
pub(crate) use normals::Normals;

use super::topology::{read_corner_list, read_corners};
use super::{AlphaMode, FaceSides, LazySides, Ragged, Sides, Textures, Topology};
use crate::array::{Array, Data, Param, axes, ensure_shape, ensure_unresized};
use crate::device::host;
use crate::error::ensure;
use crate::{Device, Result};

/// A batch of triangle meshes, which may differ in size or be empty.
///
/// Each quantity comes in up to three forms. For two meshes of 3 and 4 vertices:
///
/// | Form | Vertices | Faces |
/// |---|---|---|
/// | list | `[3, 3]` and `[4, 3]` | one array per mesh, with its own indices |
/// | packed | `[7, 3]` | one array; the second mesh's indices start at 3 |
/// | padded | `[2, 4, 3]`, padded with 0 | each mesh's own indices, padded with -1 |
///
/// The packed form is stored, and the others are made on demand. Connectivity is shared, so
/// [`with_verts`](Self::with_verts) and `clone` copy nothing.
///
/// ```
/// use ferro3d::{Device, Meshes, join_meshes_as_batch};
///
/// let device = Device::cpu();
/// let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]];
/// let triangle = Meshes::from_triangles(corners[..3].to_vec(), &[[0, 1, 2]], &device)?;
/// let square = Meshes::from_triangles(corners, &[[0, 1, 2], [2, 1, 3]], &device)?;
/// let batch = join_meshes_as_batch(&[triangle, square])?;
/// assert_eq!(batch.verts_padded()?.shape(), [2, 4, 3]);
/// assert_eq!(batch.faces_packed()?.to_rows::<i32, 3>()?, [[0, 1, 2], [3, 4, 5], [5, 4, 6]]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct Meshes<A: Data = Array> {
    verts: A,
    topology: Arc<Topology>,
    textures: Option<Textures<A>>,
    /// Normals that were given. Without them, those of the surface are computed whenever they are needed.
    normals: Option<Normals<A>>,
    /// Without these, every face is drawn from both sides.
    sides: Option<Arc<LazySides>>,
    device: Device,
}

impl Meshes {
    /// One mesh from positions and triangles on the host.
    ///
    /// # Errors
    ///
    /// Fails if a position is not finite, or if a face has an index that is out of range.
    pub fn from_triangles(
        verts: impl IntoIterator<Item: Into<[f32; 3]>>,
        faces: &[[u32; 3]],
        device: &Device,
    ) -> Result<Self> {
        Self::single(&Array::from_points(verts, device)?, faces.to_vec())
    }

    /// These meshes on `device`. Gradients flow back.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.map_data(&|array| array.to_device(device))
    }
}

impl<A: Data> Meshes<A> {
    /// One mesh from `verts [V, 3]` and integer `faces [F, 3]`.
    ///
    /// Like the other constructors, it checks that vertices are finite and indices in range, which
    /// makes the host wait for the device. If the vertices have gradients and both arrays are on one GPU, the checks are
    /// [deferred](crate::manual::devices#deferred-checks) and the faces stay there. While the faces do not change,
    /// [`with_verts`](Self::with_verts) is cheaper still.
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, if the vertices are not finite floats, or if the faces are not integers that index
    /// them.
    pub fn new(verts: &A, faces: &A) -> Result<Self> {
        if let Some(meshes) = Self::without_waiting(&[verts], &[faces])? {
            return Ok(meshes);
        }
        Self::single(verts, read_corners("faces", faces)?)
    }

    /// A batch from one `[V, 3]` and one `[F, 3]` array per mesh.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does, and if the two lists differ in length.
    pub fn from_lists(verts: &[A], faces: &[A]) -> Result<Self> {
        if let Some(meshes) = Self::without_waiting(&Vec::from_iter(verts), &Vec::from_iter(faces))? {
            return Ok(meshes);
        }
        let (verts_layout, verts) = Ragged::pack("verts", verts, 3)?;
        let (faces_layout, corners) = read_corner_list("faces", faces)?;
        Self::checked(&verts, verts_layout, faces_layout, corners)
    }

    /// A batch from `verts [ΣV, 3]`, `faces [ΣF, 3]` with indices local to each mesh, and the sizes.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does, if the two lists of sizes differ in length, or if they do not add up to the
    /// numbers of rows.
    pub fn from_packed(verts: &A, faces: &A, num_verts: &[usize], num_faces: &[usize]) -> Result<Self> {
        let [rows, _] = ensure_shape("verts", verts, axes!["V", 3])?;
        let corners = read_corners("faces", faces)?;
        let faces_layout = Ragged::of_packed("num_faces", num_faces, corners.len())?;
        Self::checked(verts, Ragged::of_packed("num_verts", num_verts, rows)?, faces_layout, corners)
    }

    /// A batch from `verts [N, V, 3]` and `faces [N, F, 3]`, whose rows of -1 are padding. Without
    /// `num_verts`, every mesh has all `V` vertices.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does, and unless `num_verts` has `N` sizes of at most `V`.
    pub fn from_padded(verts: &A, faces: &A, num_verts: Option<&[usize]>) -> Result<Self> {
        let [batch, width, _] = ensure_shape("verts", verts, axes!["N", "V", 3])?;
        let [_, max_faces, _] = ensure_shape("faces", faces, axes![batch, "F", 3])?;
        let verts_layout = Ragged::of_padded("num_verts", num_verts, batch, width)?;

        // Count each mesh's real faces, and then drop the padding, whose -1 is read as `u32::MAX`.
        let mut corners = read_corners("faces", &faces.reshape(&[batch * max_faces, 3])?)?;
        let is_real = |face: &[u32; 3]| *face != [u32::MAX; 3];
        let count = |mesh: usize| {
            corners[mesh * max_faces..][..max_faces].iter().filter(|face| is_real(face)).count()
        };
        let faces_layout = Ragged::new("faces", (0..batch).map(count))?;
        corners.retain(is_real);

        let verts = verts_layout.unpad(verts, &verts.location()?)?;
        Self::checked(&verts, verts_layout, faces_layout, corners)
    }

    /// One mesh whose faces are on the host, with the checks of [`Self::checked`].
    pub(crate) fn single(verts: &A, corners: Vec<[u32; 3]>) -> Result<Self> {
        let [rows, _] = ensure_shape("verts", verts, axes!["V", 3])?;
        Self::checked(verts, Ragged::new("verts", [rows])?, Ragged::new("faces", [corners.len()])?, corners)
    }

    /// Makes meshes from faces with local indices, after checking that the vertices are finite and the indices in
    /// range.
    fn checked(
        verts: &A,
        verts_layout: Ragged,
        faces_layout: Ragged,
        corners: Vec<[u32; 3]>,
    ) -> Result<Self> {
        let (meshes, got) = (verts_layout.len(), faces_layout.len());
        ensure!(meshes == got, "faces", "expected faces for {meshes} meshes, got {got}");
        verts_layout.ensure_finite("verts", &verts.as_array()?)?;
        let topology = Topology::from_local(verts_layout, faces_layout, corners)?;
        Self::assemble(verts.share(), Arc::new(topology), None)
    }

    /// Wraps vertices and textures that the caller knows to fit `topology`.
    pub(crate) fn assemble(verts: A, topology: Arc<Topology>, textures: Option<Textures<A>>) -> Result<Self> {
        let device = verts.location()?;
        if device.gpu().is_none() {
            // The CPU's kernels take it for granted that the faces are on the host.
            topology.corners()?;
        }
        Ok(Self { device, verts, topology, textures, normals: None, sides: None })
    }

    /// The same faces and textures over new packed vertices, `[ΣV, 3]`. It copies nothing and reads no value, so it
    /// does not check that the vertices are finite. Normals that were given or loaded are dropped.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let sphere = ico_sphere(1, &Device::cpu())?;
    /// let verts = sphere.verts_packed().tracked();
    /// let loss = mesh_edge_loss(&sphere.with_verts(&verts)?)?;
    /// assert_eq!(loss.backward()?.of(&verts)?.shape(), [42, 3]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `verts` have another shape, or are on another device.
    pub fn with_verts(&self, verts: &A) -> Result<Self> {
        ensure_shape("verts", verts, axes![self.topology.verts.total(), 3])?;
        verts.ensure_on("verts", &self.device)?;
        Ok(Self { verts: verts.share(), normals: None, ..self.clone() })
    }

    /// As [`with_verts`](Self::with_verts), from the padded form `[N, max V, 3]`.
    pub fn with_verts_padded(&self, verts: &A) -> Result<Self> {
        let layout = &self.topology.verts;
        ensure_shape("verts", verts, axes![layout.len(), layout.max_len(), 3])?;
        self.with_verts(&layout.unpad(verts, &self.device)?)
    }

    /// Moves the vertices by `[ΣV, 3]` offsets, or all by one.
    pub fn offset_verts(&self, offsets: impl Into<Param<A>>) -> Result<Self> {
        let offsets = offsets.into();
        let moved =
            self.with_verts(&self.topology.verts.offset(self.checked_verts()?, &offsets, &self.device)?)?;
        let is_rigid = offsets.batch_size("offsets", &[3])? == 1;
        Ok(Self { normals: self.normals.clone().filter(|_| is_rigid), ..moved })
    }

    /// Scales the vertices about the origin by `[N]` factors, or all by one.
    pub fn scale_verts(&self, scale: impl Into<Param<A>>) -> Result<Self> {
        let scaled = self.topology.verts.scale(self.checked_verts()?, &scale.into(), &self.device)?;
        self.with_similar_verts(&scaled)
    }

    /// As [`Self::with_verts`], for meshes that were only moved and scaled, and so keep their normals.
    pub(crate) fn with_similar_verts(&self, verts: &A) -> Result<Self> {
        Ok(Self { normals: self.normals.clone(), ..self.with_verts(verts)? })
    }

    /// The same meshes with these textures.
    ///
    /// # Errors
    ///
    /// Fails if the textures are for another number of vertices or faces, or are on another device.
    pub fn with_textures(&self, textures: impl Into<Textures<A>>) -> Result<Self> {
        let textures = textures.into();
        textures.ensure_fit(&self.topology, &self.device)?;
        Ok(Self { textures: Some(textures), ..self.clone() })
    }

    /// The same meshes without textures.
    pub fn without_textures(&self) -> Self {
        Self { textures: None, ..self.clone() }
    }

    /// The textures, if there are any.
    pub fn textures(&self) -> Option<&Textures<A>> {
        self.textures.as_ref()
    }

    /// The same meshes, in which the packed faces that `single_sided` marks are drawn only from the front. The front
    /// is the side from which a face's corners run anticlockwise.
    ///
    /// # Errors
    ///
    /// Fails unless there is one value for each face.
    pub fn with_single_sided_faces(&self, single_sided: &[bool]) -> Result<Self> {
        let (faces, got) = (self.topology.faces.total(), single_sided.len());
        ensure!(got == faces, "single_sided", "expected one for each of {faces} faces, got {got}");
        let sides = single_sided.iter().map(|&is_single| if is_single { Sides::Front } else { Sides::Both });
        Ok(self.clone().with_sides(LazySides::new(host::collected(faces, sides)?, None)))
    }

    /// The same meshes with every face drawn from both sides, as in PyTorch3D, whatever their file said.
    pub fn without_single_sided_faces(&self) -> Self {
        Self { sides: None, ..self.clone() }
    }

    /// Whether each packed face is drawn only from the front. In a loaded mesh that is so for the faces of a
    /// single-sided material, and for faces that are there twice with opposite windings.
    pub fn single_sided_faces(&self) -> Result<Vec<bool>> {
        host::collected(self.topology.faces.total(), self.side_list()?.map(Sides::is_single))
    }

    pub(crate) fn with_sides(self, sides: Arc<LazySides>) -> Self {
        Self { sides: Some(sides), ..self }
    }

    /// The sides of the packed faces, or `None` if all are drawn from both.
    pub(crate) fn sides(&self) -> Result<Option<&Arc<FaceSides>>> {
        self.sides.as_ref().map_or(Ok(None), |sides| sides.get(&self.topology))
    }

    /// The sides of each packed face.
    fn side_list(&self) -> Result<impl Iterator<Item = Sides> + '_> {
        let sides = self.sides()?;
        Ok((0..self.topology.faces.total())
            .map(move |face| sides.map_or(Sides::Both, |sides| sides.list[face])))
    }

    /// Gives each face the sides of the packed face of `source` that `face_rows` names for it.
    pub(crate) fn with_sides_of(self, source: &Self, face_rows: impl Iterator<Item = usize>) -> Result<Self> {
        let Some(sides) = source.sides()? else { return Ok(self) };
        let list = host::collected(self.topology.faces.total(), face_rows.map(|face| sides.list[face]))?;
        Ok(self.with_sides(LazySides::new(list, None)))
    }

    /// Whether any map of the textures has an alpha mode that passes `test`.
    pub(crate) fn has_alpha(&self, test: fn(AlphaMode) -> bool) -> bool {
        let mut layers = self.textures.iter().flat_map(Textures::plain_layers);
        layers.any(|layer| matches!(layer, Textures::Uv(textures) if textures.maps.has_alpha(test)))
    }

    /// A copy of these meshes that holds the other kind of [`Data`]. Gradients do not flow back through it.
    pub fn convert<B: Data>(&self) -> Result<Meshes<B>> {
        self.map_data(&|data| B::from_array(&data.to_array()?))
    }

    /// The number of meshes.
    pub fn len(&self) -> usize {
        self.topology.verts.len()
    }

    /// Whether the batch has no meshes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the vertices.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns the packed vertices after checking that they and the other arrays still fit the faces, since a tch tensor
    /// can be resized while these meshes hold it.
    pub(crate) fn checked_verts(&self) -> Result<&A> {
        ensure_unresized("verts", &self.verts, &[self.topology.verts.total(), 3], &self.device)?;
        if let Some(textures) = &self.textures {
            textures.ensure_fit(&self.topology, &self.device)?;
        }
        if let Some(normals) = &self.normals {
            normals.ensure_fit(self)?;
        }
        Ok(&self.verts)
    }

    pub(crate) fn topology(&self) -> &Arc<Topology> {
        &self.topology
    }

    /// Makes meshes with the same topology, by applying `map` to each of their arrays.
    fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<Meshes<B>> {
        let textures = self.textures.as_ref().map(|textures| textures.map_data(map)).transpose()?;
        let mut meshes = Meshes::assemble(map(self.checked_verts()?)?, Arc::clone(&self.topology), textures)?;
        if let Some(normals) = &self.normals {
            meshes.normals = Some(normals.with_values(map(normals.values())?));
        }
        meshes.sides = self.sides.clone();
        Ok(meshes)
    }
}

impl<A: Data> Clone for Meshes<A> {
    fn clone(&self) -> Self {
        Self {
            verts: self.verts.share(),
            topology: Arc::clone(&self.topology),
            textures: self.textures.clone(),
            normals: self.normals.clone(),
            sides: self.sides.clone(),
            device: self.device.clone(),
        }
    }
}
