//! What a model file holds.

use std::path::PathBuf;

use glam::{DVec3, Vec3};

use super::columns::Scalar;
use super::vectors;
use crate::{Array, MeshReport, Meshes, Pointclouds, Result, Textures, WeldOptions};

/// The shape in a model file, as a batch of one.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(
    clippy::large_enum_variant,
    reason = "there is one for each file, and boxing a variant would break programs"
)]
pub enum Geometry {
    /// The file has faces.
    Mesh(Meshes),
    /// The file has only points. Their colours, if they have any, are the features.
    Cloud(Pointclouds),
}

impl Geometry {
    /// `[P, 3]`: the vertices or the points.
    pub fn points_packed(&self) -> &Array {
        match self {
            Self::Mesh(mesh) => mesh.verts_packed(),
            Self::Cloud(cloud) => cloud.points_packed(),
        }
    }

    /// The least and the greatest corner of the box around the vertices or the points. As those are, it is measured
    /// from the model's [origin](Model::origin).
    ///
    /// # Errors
    ///
    /// It fails only if the positions cannot be read back from their device.
    pub fn bounds(&self) -> Result<[DVec3; 2]> {
        let values = self.points_packed().values::<f32>()?;
        let points = values.as_chunks().0.iter().map(|&point| Vec3::from_array(point).as_dvec3());
        Ok(vectors::bounds(points))
    }

    /// The area of the surface, summed in doubles. That of a cloud is 0.
    ///
    /// # Errors
    ///
    /// It fails only if the mesh cannot be read back from its device.
    pub fn area(&self) -> Result<f64> {
        let Self::Mesh(mesh) = self else { return Ok(0.0) };
        let verts = mesh.verts_packed().values::<f32>()?;
        let position = |vertex: i32| Vec3::from(verts.as_chunks().0[vertex as usize]).as_dvec3();
        let face_area = |face: &[i32; 3]| {
            let [a, b, c] = face.map(position);
            (b - a).cross(c - a).length() / 2.0
        };
        Ok(mesh.faces_packed()?.values::<i32>()?.as_chunks().0.iter().map(face_area).sum())
    }

    /// The [report](Meshes::report) of a mesh, or `None` for a cloud. This is what `ferro3d info` prints.
    ///
    /// Many formats store a surface in separate pieces. So if the mesh has a boundary, the report is of the mesh after a
    /// default [weld](Meshes::weld), and its indices are those of the welded mesh.
    ///
    /// # Errors
    ///
    /// It fails if a vertex is not finite, or if memory runs out.
    pub fn report(&self) -> Result<Option<MeshReport>> {
        let Self::Mesh(mesh) = self else { return Ok(None) };
        let own = mesh.report()?.pop();
        if own.as_ref().is_some_and(|own| own.boundary_edges.is_empty()) {
            return Ok(own);
        }
        let welded = mesh
            .without_textures()
            .without_normals()
            .without_single_sided_faces()
            .weld(WeldOptions::default())?
            .meshes;
        if welded.num_verts_per_mesh() == mesh.num_verts_per_mesh() {
            Ok(own)
        } else {
            Ok(welded.report()?.pop())
        }
    }

    /// Returns the cloud itself, or a cloud of a mesh's vertices with their colours if they have any.
    pub fn into_pointcloud(self) -> Result<Pointclouds> {
        let mesh = match self {
            Self::Cloud(cloud) => return Ok(cloud),
            Self::Mesh(mesh) => mesh,
        };
        let cloud = Pointclouds::new(mesh.verts_packed())?;
        match mesh.textures() {
            Some(Textures::Vertex(colors)) => cloud.with_features(colors.verts_features_packed()),
            _ => Ok(cloud),
        }
    }
}

/// A mesh or a cloud, with what its file holds besides. Saving it keeps all that the format can.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Model {
    /// The mesh or the cloud. A mesh has the file's images as its textures, or else its vertex colours, or
    /// else the plain colours of its faces as maps of one texel.
    ///
    /// Properties belong to vertices by their order. So change which vertices there are through [`Self::edited`] or
    /// [`Self::edited_cloud`], and not by replacing this.
    pub geometry: Geometry,
    /// The point of the file from which the geometry's positions are measured. Saving adds it back. It is zero
    /// unless [`ReadOptions`](super::ReadOptions::with_origin) asked for another.
    pub origin: [f64; 3],
    /// The texture coordinates, which a file may have without any image.
    pub uvs: Option<Uvs>,
    /// Other values of each vertex or point, such as labels or intensities. A PLY or OFF mesh also has its normals
    /// here, as the file gives them.
    pub vertex_properties: Vec<Property>,
    /// Other values of each triangle.
    pub face_properties: Vec<Property>,
    /// Whether the file gives its vertices colours.
    pub has_colors: bool,
    /// Whether the file says that its [Gaussian splats](Self::gaussians) were trained in the antialiased mode.
    pub has_antialiased_gaussians: bool,
    /// The number of distinct images that faces use and that could be read.
    pub textures: usize,
    /// Those of the images that are files of their own.
    pub texture_files: Vec<PathBuf>,
    /// Every other file that was found for it: material libraries, buffers and images.
    pub side_files: Vec<PathBuf>,
    /// What was wrong with the file without stopping it from loading, with one line for each.
    pub warnings: Vec<String>,
}

impl Model {
    /// Makes a model that has only geometry. Properties can then be added to it.
    ///
    /// ```
    /// use ferro3d::io::{Geometry, Model, Property};
    /// use ferro3d::prelude::*;
    ///
    /// let mut model = Model::new(Geometry::Mesh(ico_sphere(0, &Device::cpu())?));
    /// model.vertex_properties.push(Property::new("label", vec![7.0; 12]));
    ///
    /// let mut ply = Vec::new();
    /// io::write(&mut ply, &model, io::Format::Ply)?;
    /// assert_eq!(io::read(&ply[..], &Device::cpu())?.vertex_properties, model.vertex_properties);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    pub fn new(geometry: Geometry) -> Self {
        Self {
            geometry,
            origin: [0.0; 3],
            uvs: None,
            vertex_properties: Vec::new(),
            face_properties: Vec::new(),
            has_colors: false,
            has_antialiased_gaussians: false,
            textures: 0,
            texture_files: Vec::new(),
            side_files: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// Texture coordinates, with (0, 0) at the bottom left of an image.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Uvs {
    /// `[U, 2]`: the coordinates.
    pub verts_uvs: Array,
    /// `[F, 3]`: the row of `verts_uvs` for each corner, or -1 in a face that has none.
    pub faces_uvs: Array,
}

impl Uvs {
    /// Pairs texture coordinates with the indices of each face's corners. They are checked when a model is saved.
    pub fn new(verts_uvs: Array, faces_uvs: Array) -> Self {
        Self { verts_uvs, faces_uvs }
    }
}

/// A named value for each vertex or for each face.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Property {
    /// The name, as the file spells it.
    pub name: String,
    /// The values as doubles, which hold every type of a PLY file exactly.
    pub values: Vec<f64>,
    /// The type that the property is saved as, if that holds all its values.
    pub(super) kind: Scalar,
}

impl Property {
    /// A property that is saved as the first of integers, floats and doubles that holds its values exactly.
    pub fn new(name: impl Into<String>, values: Vec<f64>) -> Self {
        Self { name: name.into(), values, kind: Scalar::I32 }
    }
}
