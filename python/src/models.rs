//! Model files, and pictures of models.

use std::path::PathBuf;

use ferro3d::io::{self, Geometry};
use ferro3d::preview::{Background, Look, Preview, ViewOptions};
use ferro3d::{
    Array, Device, Error, ImageSize, Meshes, PaddingMode, Pointclouds, Result, Textures, TexturesUv,
    TexturesVertex, WeldOptions,
};
use pyo3::prelude::*;

use crate::arrays::Values;
use crate::devices::PyDevice;
use crate::errors::run;

crate::exports!(load; PyGeometry);

/// The arrays of a model, as the items of a dictionary with the fields of `ferro3d.Model`.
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
}

impl Fields {
    fn bare(verts: &Array) -> Self {
        let verts = Values(verts.clone());
        Self {
            verts,
            faces: None,
            colors: None,
            normals: None,
            verts_uvs: None,
            faces_uvs: None,
            maps: Vec::new(),
            face_maps: None,
        }
    }

    fn of_cloud(cloud: &Pointclouds) -> Self {
        let colors = cloud.features_packed().cloned().map(Values);
        Self {
            colors,
            normals: cloud.normals_packed().cloned().map(Values),
            ..Self::bare(cloud.points_packed())
        }
    }

    /// Adds to `warnings` whatever the fields have no place for.
    pub(crate) fn of_mesh(mesh: &Meshes, uvs: Option<&io::Uvs>, warnings: &mut Vec<String>) -> Result<Self> {
        let mut fields =
            Self { faces: Some(Values(mesh.faces_packed()?)), ..Self::bare(mesh.verts_packed()) };
        fields.normals = mesh.has_normals().then(|| mesh.verts_normals_packed().map(Values)).transpose()?;
        fields.verts_uvs = uvs.map(|uvs| Values(uvs.verts_uvs.clone()));
        fields.faces_uvs = uvs.map(|uvs| Values(uvs.faces_uvs.clone()));
        match mesh.textures() {
            Some(Textures::Vertex(textures)) => {
                fields.colors = Some(Values(textures.verts_features_packed().clone()))
            }
            Some(Textures::Uv(textures)) => {
                let face_maps = Vec::from_iter(textures.face_maps().into_iter().map(|map| map as i32));
                fields.face_maps =
                    Some(Values(Array::from_slice(&face_maps, &[face_maps.len()], mesh.device())?));
                fields.maps = textures.maps()?.into_iter().map(Values).collect();
                fields.verts_uvs = Some(Values(textures.verts_uvs().clone()));
                fields.faces_uvs = Some(Values(textures.faces_uvs()?));
                if textures.opacities().is_some() || textures.tints().is_some() {
                    warnings
                        .push("left out: transparency, and vertex colours that multiply textures".to_owned());
                }
            }
            _ => {}
        }
        Ok(fields)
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
        mesh.with_textures(textures.with_padding(PaddingMode::Repeat).with_align_corners(false))
    }
}

/// The fields of a file's model, and its warnings.
#[pyfunction]
fn load(py: Python<'_>, path: PathBuf, weld: bool) -> PyResult<(Fields, Vec<String>)> {
    let mut options = io::ReadOptions::default();
    if weld {
        options = options.with_weld(WeldOptions::default());
    }
    run(py, || {
        let io::Model { geometry, uvs, mut warnings, .. } = io::load_with(path, &options, &Device::cpu())?;
        let fields = match geometry {
            Geometry::Mesh(mesh) => Fields::of_mesh(&mesh, uvs.as_ref(), &mut warnings)?,
            other => Fields::of_cloud(&other.into_pointcloud()?),
        };
        Ok((fields, warnings))
    })
}

/// A mesh or a cloud on the CPU.
#[pyclass(name = "Geometry", module = "ferro3d._native", frozen)]
pub(crate) struct PyGeometry(pub(crate) io::Model);

#[pymethods]
impl PyGeometry {
    #[new]
    fn new(py: Python<'_>, fields: Fields) -> PyResult<Self> {
        run(py, || {
            let mut model = io::Model::new(match &fields.faces {
                Some(faces) => Geometry::Mesh(fields.to_mesh(&faces.0)?),
                None => Geometry::Cloud(fields.to_cloud()?),
            });
            if let (Some(verts_uvs), Some(faces_uvs)) = (fields.verts_uvs, fields.faces_uvs) {
                model.uvs = Some(io::Uvs::new(verts_uvs.0, faces_uvs.0));
            }
            Ok(Self(model))
        })
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, || io::load(path, &Device::cpu()).map(Self))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<String>> {
        run(py, || io::save(path, &self.0))
    }

    /// `[1, H, W, 4]` on the CPU, from this elevation and azimuth.
    fn picture(
        &self,
        py: Python<'_>,
        size: [usize; 2],
        angles: [f64; 2],
        shader: &str,
        device: &PyDevice,
    ) -> PyResult<Values> {
        let options = ViewOptions::new(ImageSize { width: size[1], height: size[0] }).with_angles([angles]);
        run(py, || {
            let preview = Preview::from_model(&self.0, &options, &device.0)?;
            let picture = preview.picture(0, look_of(shader)?, Background::Transparent)?;
            picture.to_device(&Device::cpu()).map(Values)
        })
    }
}

fn look_of(shader: &str) -> Result<Look> {
    let looks = [
        ("phong", Look::Phong),
        ("gouraud", Look::Gouraud),
        ("flat", Look::Flat),
        ("unlit", Look::Unlit),
        ("silhouette", Look::Silhouette),
        ("depth", Look::Depth),
        ("normals", Look::Normals),
    ];
    let unknown = || {
        Error::invalid(
            "shader",
            format_args!("expected one of {:?}, got {shader:?}", looks.map(|look| look.0)),
        )
    };
    looks.iter().find(|look| look.0 == shader).map(|look| look.1).ok_or_else(unknown)
}
