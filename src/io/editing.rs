//! Cleaning up a model's mesh or cloud, so that its properties and texture coordinates follow.

use super::parts::is_normal;
use super::{Geometry, Model, Property, Uvs};
use crate::device::host;
use crate::error::ensure;
use crate::{
    Array, Data, EditedClouds, EditedMeshes, Error, Meshes, Pointclouds, Result, Textures, TexturesMixed,
    TexturesUv,
};

impl Model {
    /// This model after a clean-up of its mesh, such as [`Meshes::weld`] or [`Meshes::decimate`]. Its properties and
    /// texture coordinates follow, and it gains a warning if vertices in one place differed in their colours or properties.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let model = io::load("assets/pawn.obj", &Device::cpu())?;
    /// let coarse = model.edited(|mesh| mesh.clean(0.0)?.then(|mesh| mesh.decimate(500)))?;
    /// assert!(coarse.geometry.points_packed().shape()[0] < 300);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// It fails if the model is a cloud, for which there is [`edited_cloud`](Self::edited_cloud), if its properties or
    /// texture coordinates do not fit its mesh, or if `edit` fails.
    pub fn edited(&self, edit: impl FnOnce(&Meshes) -> Result<EditedMeshes>) -> Result<Self> {
        let Geometry::Mesh(mesh) = &self.geometry else {
            return Err(Error::invalid("model", "has no faces; it is a point cloud"));
        };
        super::export::ensure_lengths(&self.vertex_properties, mesh.topology().verts.total(), "vertices")?;
        super::export::ensure_lengths(&self.face_properties, mesh.topology().faces.total(), "faces")?;

        let edited = match &self.uvs {
            Some(uvs) => edit(&carrying(mesh, uvs)?)?,
            None => edit(mesh)?,
        };
        let (new_mesh, uvs) =
            if self.uvs.is_some() { unload(&edited.meshes)? } else { (edited.meshes.clone(), None) };

        let mut model = Self {
            geometry: Geometry::Mesh(new_mesh),
            uvs,
            vertex_properties: gathered(&self.vertex_properties, &edited.vertex_sources)?,
            face_properties: gathered(&self.face_properties, &edited.face_sources)?,
            ..self.clone()
        };
        // The mesh itself knows what became of its normals.
        if mesh.has_normals() {
            model.vertex_properties.retain(|property| !is_normal(&property.name));
        }
        if self.merges_unlike_vertices(mesh, &edited)? {
            model.warnings.push(
                "merged vertices that differed in colour or properties took those of the first".to_owned(),
            );
        }
        Ok(model)
    }

    /// This model after its cloud is thinned or filtered, as by [`Pointclouds::voxel_downsample`]. Its origin stays, and
    /// its properties follow. Where points are merged, the new one takes the properties of the first, as a mean of labels
    /// would make no sense.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let scan = io::read(&b"x,y,z,label\n0,0,0,7\n0.1,0,0,7\n5,0,0,8\n"[..], &Device::cpu())?;
    /// let thinned = scan.edited_cloud(|cloud| cloud.voxel_downsample(1.0))?;
    /// assert_eq!(thinned.vertex_properties[0].values, [7.0, 8.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// It fails if the model is a mesh, if its properties do not fit its cloud, or if `edit` fails.
    pub fn edited_cloud(&self, edit: impl FnOnce(&Pointclouds) -> Result<EditedClouds>) -> Result<Self> {
        let Geometry::Cloud(cloud) = &self.geometry else {
            return Err(Error::invalid("model", "is a mesh, and not a point cloud"));
        };
        super::export::ensure_lengths(&self.vertex_properties, cloud.layout().total(), "points")?;

        let edited = edit(cloud)?;
        Ok(Self {
            vertex_properties: gathered(&self.vertex_properties, &edited.point_sources)?,
            geometry: Geometry::Cloud(edited.clouds),
            ..self.clone()
        })
    }

    fn merges_unlike_vertices(&self, mesh: &Meshes, edited: &EditedMeshes) -> Result<bool> {
        let sources = edited.vertex_sources.values::<i32>()?;
        let map = edited.vertex_map.values::<i32>()?;
        let verts = mesh.verts_packed().to_rows::<f32, 3>()?;
        let merged = || {
            map.iter().enumerate().filter_map(|(old, &new)| Some([old, *sources.get(new as usize)? as usize]))
        };
        // Vertices in different places are expected to differ.
        let pairs = || merged().filter(|&[a, b]| verts[a] == verts[b]);

        let differs = |property: &Property| {
            pairs().any(|[a, b]| property.values[a].total_cmp(&property.values[b]).is_ne())
        };
        if self.vertex_properties.iter().filter(|property| !is_normal(&property.name)).any(differs) {
            return Ok(true);
        }
        let Some(textures @ Textures::Vertex(colors)) = mesh.textures() else { return Ok(false) };
        let values = colors.verts_features_packed().values::<f32>()?;
        let color = |vertex: usize| &values[vertex * textures.channels()..][..textures.channels()];
        Ok(pairs().any(|[a, b]| color(a) != color(b)))
    }
}

/// The properties of the rows that `sources` name.
fn gathered(properties: &[Property], sources: &Array) -> Result<Vec<Property>> {
    let sources = sources.values::<i32>()?;
    let gather = |Property { name, values, kind }: &Property| {
        ensure!(
            sources.iter().all(|&row| (row as usize) < values.len()),
            "edit",
            "gave the result for another model"
        );
        let values = host::generated(sources.len(), |row| values[sources[row] as usize])?;
        Ok(Property { name: name.clone(), values, kind: *kind })
    };
    properties.iter().map(gather).collect()
}

/// The mesh with one more layer of textures, last, which carries `uvs` through an edit and shows it their seams.
///
/// That layer's first coordinate is for the faces that have none, so each index is one higher than in `uvs`.
fn carrying(mesh: &Meshes, uvs: &Uvs) -> Result<Meshes> {
    let device = mesh.device();
    let coordinates = Array::concat(&[&Array::zeros(&[1, 2], device)?, &uvs.verts_uvs], 0)?;
    let rows = host::all_of(uvs.faces_uvs.values::<i32>()?.iter().map(|row| row.saturating_add(1)))?;
    let rows = Array::from_slice(&rows, uvs.faces_uvs.shape(), &crate::Device::cpu())?;
    let face_count = mesh.topology().faces.total();
    let blank = Array::zeros(&[1, 1, 1], device)?;
    let carrier = TexturesUv::from_maps(&[blank], &coordinates, &rows, &host::zeros(face_count)?)?;

    let Some(textures) = mesh.textures() else { return mesh.with_textures(carrier) };
    let owners = match textures {
        Textures::Mixed(mixed) => host::copied(mixed.owners())?,
        _ => host::zeros(face_count)?,
    };
    let layers = textures.plain_layers().iter().cloned().chain([carrier.into()]).collect();
    mesh.with_textures(TexturesMixed::assemble(layers, owners))
}

/// Takes the layer of [`carrying`] off an edited mesh, as its texture coordinates.
fn unload(mesh: &Meshes) -> Result<(Meshes, Option<Uvs>)> {
    let layers = mesh.textures().map_or(&[][..], Textures::plain_layers);
    let [own_layers @ .., Textures::Uv(carrier)] = layers else {
        return Err(Error::invalid("edit", "must keep the textures of the mesh"));
    };
    let coordinates = carrier.verts_uvs();
    let rows = carrier.faces_uvs()?;
    let lowered = host::all_of(rows.values::<i32>()?.iter().map(|row| row - 1))?;
    let uvs = Uvs::new(
        coordinates.narrow(0, 1, coordinates.shape()[0] - 1)?,
        Array::from_slice(&lowered, rows.shape(), mesh.device())?,
    );

    let unloaded = match (own_layers, mesh.textures()) {
        ([textures], _) => mesh.with_textures(textures.clone())?,
        ([_, _, ..], Some(Textures::Mixed(mixed))) => {
            mesh.with_textures(TexturesMixed::assemble(own_layers.to_vec(), host::copied(mixed.owners())?))?
        }
        _ => mesh.without_textures(),
    };
    Ok((unloaded, Some(uvs)))
}
