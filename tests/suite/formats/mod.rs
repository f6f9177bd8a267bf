//! Model, image and array files. `files/` holds tiny models, each saved as some person or tool saves them.

mod arrays;
mod clouds;
mod code_pages;
mod damage;
pub mod expected;
mod gltf;
mod materials;
mod other_readers;
mod released;
mod round_trips;
mod saving;
mod spellings;
mod surfaces;

use ferro3d::io::{self, Format, Geometry, Model, ReadOptions, Savable, WriteOptions};
use ferro3d::{Data, Device, Meshes, Result, Textures};

use crate::Outcome;

fn read_as(bytes: impl AsRef<[u8]>, format: Format) -> Result<Model> {
    io::read_with(bytes.as_ref(), &ReadOptions::default().with_format(format), &Device::cpu())
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Model> {
    io::read(bytes.as_ref(), &Device::cpu())
}

fn fixture(name: &str) -> Result<Model> {
    io::load(format!("tests/suite/files/{name}"), &Device::cpu())
}

fn written(model: &impl Savable, format: Format, encoding: io::Encoding) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::write_with(&mut bytes, model, format, &WriteOptions::default().with_encoding(encoding)).map(|_| bytes)
}

fn mesh_of(model: &Model) -> Outcome<&Meshes> {
    let Geometry::Mesh(mesh) = &model.geometry else { return Err("it is not a mesh".into()) };
    Ok(mesh)
}

/// What a model holds, on the host. A list is empty if the model has no such thing.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
pub struct Content {
    pub verts: Vec<[f32; 3]>,
    pub faces: Vec<[i32; 3]>,
    pub colors: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    face_uvs: Vec<Option<[[f32; 2]; 3]>>,
    /// The first texel of each face's map.
    face_colors: Vec<[f32; 3]>,
}

impl Content {
    pub fn of(model: &Model) -> Outcome<Self> {
        let cloud = model.geometry.clone().into_pointcloud()?;
        let rows = |array: Option<&ferro3d::Array>| array.map_or(Ok(Vec::new()), |array| array.to_rows());
        let (colors, normals) = (rows(cloud.features_packed())?, rows(cloud.normals_packed())?);
        let mut content =
            Self { verts: cloud.points_packed().to_rows()?, colors, normals, ..Self::default() };
        let Geometry::Mesh(mesh) = &model.geometry else { return Ok(content) };
        content.faces = mesh.faces_packed()?.to_rows()?;
        if let Some(uvs) = &model.uvs {
            let (faces, uvs) = (uvs.faces_uvs.to_rows::<i32, 3>()?, uvs.verts_uvs.to_rows()?);
            let corners = |face: [i32; 3]| (face[0] >= 0).then(|| face.map(|index| uvs[index as usize]));
            content.face_uvs = faces.into_iter().map(corners).collect();
        }
        if let Some(Textures::Uv(textures)) = mesh.textures() {
            let first = |map: ferro3d::Array| map.narrow(0, 0, 1)?.narrow(1, 0, 1)?.to_rows();
            let colors = textures.maps()?.into_iter().map(first).collect::<Result<Vec<_>>>()?;
            content.face_colors = textures.face_maps().into_iter().map(|map| colors[map][0]).collect();
        }
        Ok(content)
    }

    pub fn triangles(&self) -> Vec<[[f32; 3]; 3]> {
        self.faces.iter().map(|face| face.map(|corner| self.verts[corner as usize])).collect()
    }

    fn area(&self) -> f64 {
        let area = |triangle: [[f32; 3]; 3]| {
            let [a, b, c] = triangle.map(|corner| ferro3d::glam::Vec3::from(corner).as_dvec3());
            (b - a).cross(c - a).length() / 2.0
        };
        self.triangles().into_iter().map(area).sum()
    }
}

#[track_caller]
fn assert_near<const W: usize>(got: &[[f32; W]], want: &[[f32; W]], tolerance: f32) {
    assert_eq!(got.len(), want.len());
    for (row, (got, want)) in got.iter().zip(want).enumerate() {
        let is_near = got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance);
        assert!(is_near, "row {row} is {got:?}, not {want:?}");
    }
}
