//! Converts between the library's models and the fields of `ferro3d.Model`.

use ferro3d::io::{self, Geometry, Property};
use ferro3d::{
    Array, Error, Meshes, PaddingMode, Pointclouds, Result, SamplingMode, Textures, TexturesUv,
    TexturesVertex,
};
use pyo3::prelude::*;

use crate::arrays::Values;

/// The properties in which a mesh's file repeats its normals.
const NORMALS: [&str; 3] = ["nx", "ny", "nz"];

/// The name of a property, and the bytes of its doubles, which no array of the library can hold.
type Column = (String, Vec<u8>);

/// A model, as the items of a dictionary with the fields of `ferro3d.Model`.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Fields {
    verts: Values,
    faces: Option<Values>,
    colors: Option<Values>,
    normals: Option<Values>,
    verts_uvs: Option<Values>,
    faces_uvs: Option<Values>,
    maps: Vec<Values>,
    face_maps: Option<Values>,
    vertex_properties: Vec<Column>,
    face_properties: Vec<Column>,
    origin: (f64, f64, f64),
    antialiased: bool,
    warnings: Vec<String>,
}

impl Fields {
    /// Its warnings gain whatever the fields have no place for.
    pub(crate) fn of_model(model: io::Model) -> Result<Self> {
        let mut fields = Self {
            verts: Values(model.geometry.points_packed().clone()),
            faces: None,
            colors: None,
            normals: None,
            verts_uvs: model.uvs.as_ref().map(|uvs| Values(uvs.verts_uvs.clone())),
            faces_uvs: model.uvs.as_ref().map(|uvs| Values(uvs.faces_uvs.clone())),
            maps: Vec::new(),
            face_maps: None,
            vertex_properties: model.vertex_properties.into_iter().map(column_of).collect(),
            face_properties: model.face_properties.into_iter().map(column_of).collect(),
            origin: model.origin.into(),
            antialiased: model.has_antialiased_gaussians,
            warnings: model.warnings,
        };
        match model.geometry {
            Geometry::Mesh(mesh) => fields.add_mesh(&mesh)?,
            other => {
                let cloud = other.into_pointcloud()?;
                fields.colors = cloud.features_packed().cloned().map(Values);
                fields.normals = cloud.normals_packed().cloned().map(Values);
            }
        }
        Ok(fields)
    }

    fn add_mesh(&mut self, mesh: &Meshes) -> Result<()> {
        self.faces = Some(Values(mesh.faces_packed()?));
        if mesh.has_normals() {
            self.normals = Some(Values(mesh.verts_normals_packed()?));
            self.vertex_properties.retain(|(name, _)| !NORMALS.contains(&&*name.to_ascii_lowercase()));
        }
        match mesh.textures() {
            Some(Textures::Vertex(textures)) => {
                self.colors = Some(Values(textures.verts_features_packed().clone()))
            }
            Some(Textures::Uv(textures)) => self.add_maps(mesh, textures)?,
            _ => {}
        }
        Ok(())
    }

    fn add_maps(&mut self, mesh: &Meshes, textures: &TexturesUv) -> Result<()> {
        let face_maps = Vec::from_iter(textures.face_maps().into_iter().map(|map| map as i32));
        self.face_maps = Some(Values(Array::from_slice(&face_maps, &[face_maps.len()], mesh.device())?));
        self.maps = textures.maps()?.into_iter().map(Values).collect();
        self.verts_uvs = Some(Values(textures.verts_uvs().clone()));
        self.faces_uvs = Some(Values(textures.faces_uvs()?));

        if textures.opacities().is_some() || textures.tints().is_some() {
            self.warnings
                .push("left out: transparency, and vertex colours that multiply textures".to_owned());
        }
        if is_changed_by_plain_sampler(textures)? {
            self.warnings.push(
                "left out: the wrap modes and filters of maps, which now repeat and are bilinear".to_owned(),
            );
        }
        Ok(())
    }

    pub(crate) fn into_model(self) -> Result<io::Model> {
        let mut model = io::Model::new(match &self.faces {
            Some(faces) => Geometry::Mesh(self.to_mesh(&faces.0)?),
            None => Geometry::Cloud(self.to_cloud()?),
        });
        if let (Some(verts_uvs), Some(faces_uvs)) = (self.verts_uvs, self.faces_uvs) {
            model.uvs = Some(io::Uvs::new(verts_uvs.0, faces_uvs.0));
        }
        model.vertex_properties = self.vertex_properties.into_iter().map(property_of).collect();
        model.face_properties = self.face_properties.into_iter().map(property_of).collect();
        model.origin = self.origin.into();
        model.has_antialiased_gaussians = self.antialiased;
        model.warnings = self.warnings;
        Ok(model)
    }

    fn to_cloud(&self) -> Result<Pointclouds> {
        let mut cloud = Pointclouds::new(&self.verts.0)?;
        if let Some(colors) = &self.colors {
            cloud = cloud.with_features(&colors.0)?;
        }
        self.normals.as_ref().map_or(Ok(cloud.clone()), |normals| cloud.with_normals(&normals.0))
    }

    fn to_mesh(&self, faces: &Array) -> Result<Meshes> {
        let mut mesh = Meshes::new(&self.verts.0, faces)?;
        if let Some(normals) = &self.normals {
            mesh = mesh.with_verts_normals(&normals.0)?;
        }
        if self.maps.is_empty() {
            let Some(colors) = &self.colors else { return Ok(mesh) };
            return mesh.with_textures(TexturesVertex::new(&colors.0)?);
        }

        let (Some(verts_uvs), Some(faces_uvs), None) = (&self.verts_uvs, &self.faces_uvs, &self.colors)
        else {
            return Err(Error::invalid("maps", "need verts_uvs and faces_uvs, and cannot go with colors"));
        };
        let face_maps = match &self.face_maps {
            Some(indices) => indices.0.values::<i32>()?.iter().map(|&map| map as usize).collect(),
            None => vec![0; faces.len() / 3],
        };
        let maps = Vec::from_iter(self.maps.iter().map(|map| map.0.clone()));
        let textures = TexturesUv::from_maps(&maps, &verts_uvs.0, &faces_uvs.0, &face_maps)?;
        mesh.with_textures(with_plain_sampler(textures))
    }
}

fn column_of(property: Property) -> Column {
    (property.name, property.values.into_iter().flat_map(f64::to_ne_bytes).collect())
}

fn property_of((name, bytes): Column) -> Property {
    Property::new(name, bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect())
}

/// The textures as every map of a `ferro3d.Model` is read.
fn with_plain_sampler(textures: TexturesUv) -> TexturesUv {
    textures.with_padding(PaddingMode::Repeat).with_sampling(SamplingMode::Bilinear).with_align_corners(false)
}

/// Whether [`with_plain_sampler`] changes how any map is read. A map of one texel is a plain colour under every sampler.
fn is_changed_by_plain_sampler(textures: &TexturesUv) -> Result<bool> {
    let samplers = textures.map_paddings().into_iter().zip(textures.map_samplings());
    Ok(textures.maps()?.iter().zip(samplers).any(|(map, (paddings, sampling))| {
        let is_plain = paddings == [PaddingMode::Repeat; 2] && sampling != SamplingMode::Nearest;
        !is_plain && map.shape()[..2] != [1, 1]
    }))
}
