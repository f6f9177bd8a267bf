//! Random models read back as they were saved, as far as the format can hold them.

use fastrand::Rng;
use ferro3d::io::{self, Encoding, Format, Geometry, Model, Property, WriteOptions};
use ferro3d::{
    Array, Device, Meshes, PaddingMode, Pointclouds, Result, Textures, TexturesUv, TexturesVertex,
};

use super::{Content, assert_near, fixture, mesh_of, read, written};
use crate::Outcome;
use crate::checks::*;

const ROUNDS: usize = 12;
const BYTE: f32 = 0.5 / 255.0 + 1e-6;
const ENCODINGS: [Encoding; 3] = [Encoding::Binary, Encoding::BinaryBigEndian, Encoding::Ascii];

/// Coordinates of every size, which no decimal form may round.
fn points(rng: &mut Rng, count: usize, device: &Device) -> Result<Array> {
    let values =
        Vec::from_iter((0..3 * count).map(|_| between(rng, -1.0, 1.0) * 10f32.powi(rng.i32(-20..20))));
    Array::from_slice(&values, &[count, 3], device)
}

fn indices(rng: &mut Rng, rows: usize, below: usize, device: &Device) -> Result<Array> {
    Array::from_slice(&Vec::from_iter((0..3 * rows).map(|_| rng.i32(0..below as i32))), &[rows, 3], device)
}

/// It has unused vertices and degenerate faces.
fn mesh(rng: &mut Rng, device: &Device) -> Result<Meshes> {
    let (verts, faces) = (rng.usize(3..40), rng.usize(1..40));
    Meshes::new(&points(rng, verts, device)?, &indices(rng, faces, verts, device)?)
}

fn through(model: &Model, extension: &str, encoding: Encoding) -> Outcome<(Model, Vec<String>)> {
    crate::harness::at_case(format_args!("{extension}, {encoding:?}"));
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(format!("model.{extension}"));
    let lost = io::save_with(&path, model, &WriteOptions::default().with_encoding(encoding))?;
    let back = io::load(&path, model.geometry.points_packed().device())?;
    assert!(back.warnings.iter().all(|warning| warning.contains("could be colours")), "{:?}", back.warnings);
    Ok((back, lost))
}

#[apply(device_test!)]
fn meshes_keep_their_vertices_faces_and_colours(device: &Device) -> Outcome {
    let rng = &mut seeded(1);
    for round in 0..ROUNDS {
        let mut mesh = mesh(rng, device)?;
        if round % 2 == 0 {
            mesh = mesh.with_textures(TexturesVertex::new(&random(
                rng,
                mesh.verts_packed().shape(),
                0.0,
                1.0,
                device,
            )?)?)?;
        }
        let model = Model::new(Geometry::Mesh(mesh));
        let want = Content::of(&model)?;
        for extension in ["obj", "PLY", "off", "gltf", "Glb"] {
            let (back, lost) = through(&model, extension, ENCODINGS[round % 3])?;
            let got = Content::of(&back)?;
            assert_eq!((&got.verts, &got.faces, lost), (&want.verts, &want.faces, vec![]));
            assert_near(&got.colors, &want.colors, BYTE);
        }
        let (back, lost) = through(&model, "stl", ENCODINGS[round % 3])?;
        assert_eq!(
            (Content::of(&back)?.triangles(), lost.is_empty()),
            (want.triangles(), want.colors.is_empty())
        );
    }
    Ok(())
}

#[apply(host_test!)]
fn clouds_keep_their_points_colours_and_normals() -> Outcome {
    let (rng, cpu) = (&mut seeded(2), &Device::cpu());
    for round in 0..ROUNDS {
        let count = rng.usize(4..60);
        let mut cloud = Pointclouds::new(&points(rng, count, cpu)?)?;
        if round & 1 == 1 {
            cloud = cloud.with_features(&random(rng, &[count, 3], 0.0, 1.0, cpu)?)?;
        }
        if round & 2 == 2 {
            let normal = |_| ferro3d::glam::Vec3::from([(); 3].map(|()| between(rng, -1.0, 1.0))).normalize();
            cloud = cloud.with_normals(&Array::from_points(Vec::from_iter((0..count).map(normal)), cpu)?)?;
        }
        let model = Model::new(Geometry::Cloud(cloud));
        let want = Content::of(&model)?;
        for extension in ["ply", "xyz", "npy", "obj", "off", "glb"] {
            let (back, lost) = through(&model, extension, ENCODINGS[round % 3])?;
            let got = Content::of(&back)?;
            assert_eq!((&got.verts, got.faces.len()), (&want.verts, 0));
            assert_near(&got.colors, &want.colors, BYTE);
            assert_eq!(got.normals == want.normals, lost.is_empty());
            assert!(lost.is_empty() || ["obj", "off"].contains(&extension));
        }
    }
    Ok(())
}

/// For each face in order of position: its corners, their UVs if it has an image, and its whole map.
fn painted_faces(mesh: &Meshes) -> Outcome<Vec<[Vec<f32>; 3]>> {
    let Some(Textures::Uv(textures)) = mesh.textures() else { return Err("no UV textures".into()) };
    let (triangles, maps) =
        (Content::of(&Model::new(Geometry::Mesh(mesh.clone())))?.triangles(), textures.maps()?);
    let (uvs, faces) =
        (textures.verts_uvs().to_rows::<f32, 2>()?, textures.faces_uvs()?.to_rows::<i32, 3>()?);
    let mut all = Vec::new();
    for ((triangle, face), map) in triangles.into_iter().zip(faces).zip(textures.face_maps()) {
        let uvs =
            face.into_iter().flat_map(|index| uvs[index as usize]).filter(|_| maps[map].shape() != [1, 1, 3]);
        all.push([triangle.concat(), uvs.collect(), maps[map].to_vec()?]);
    }
    all.sort_by(|a, b| a[0].partial_cmp(&b[0]).expect("no NaN"));
    Ok(all)
}

#[apply(host_test!)]
fn several_materials_keep_their_own_images_and_colours() -> Outcome {
    let (rng, cpu) = (&mut seeded(3), &Device::cpu());
    for round in 0..ROUNDS {
        // No two faces are alike, so that they can be sorted.
        let count = rng.usize(1..30);
        let faces = Vec::from_iter((0..count as i32).map(|face| [face, rng.i32(0..30), rng.i32(0..30)]));
        let mesh = Meshes::new(&points(rng, 30, cpu)?, &Array::from_rows(&faces, cpu)?)?;
        let maps =
            [[3, 2, 3], [1, 1, 3], [2, 5, 3], [1, 1, 3]].map(|shape| random(rng, &shape, 0.0, 1.0, cpu));
        let (uvs, faces_uvs) = (random(rng, &[9, 2], -1.0, 2.0, cpu)?, indices(rng, count, 9, cpu)?);
        let face_maps = Vec::from_iter((0..count).map(|_| rng.usize(..4)));
        let textures = TexturesUv::from_maps(
            &maps.into_iter().collect::<Result<Vec<_>>>()?,
            &uvs,
            &faces_uvs,
            &face_maps,
        )?;
        let mesh =
            mesh.with_textures(textures.with_padding([PaddingMode::Repeat, PaddingMode::Border][round % 2]))?;
        for extension in ["obj", "ply", "gltf", "glb"] {
            let (back, lost) =
                through(&Model::new(Geometry::Mesh(mesh.clone())), extension, ENCODINGS[round % 3])?;
            let (got, want) = (painted_faces(mesh_of(&back)?)?, painted_faces(&mesh)?);
            let loses_padding = extension == "ply" && round % 2 == 1 && back.textures > 0;
            assert_eq!((got.len(), lost.len()), (want.len(), loses_padding.into()), "{lost:?}");
            for (got, want) in got.iter().zip(&want) {
                for (part, tolerance) in [0.0, 1e-6, BYTE].into_iter().enumerate() {
                    assert_near::<1>(got[part].as_chunks().0, want[part].as_chunks().0, tolerance);
                }
            }
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn ply_keeps_every_other_property() -> Outcome {
    let rng = &mut seeded(4);
    for encoding in ENCODINGS {
        let mesh = mesh(rng, &Device::cpu())?;
        let (verts, faces) = (mesh.num_verts_per_mesh()[0], mesh.num_faces_per_mesh()[0]);
        let mut model = Model::new(Geometry::Mesh(mesh));
        model
            .vertex_properties
            .push(Property::new("label", (0..verts).map(|_| rng.i32(..).into()).collect()));
        model.vertex_properties.push(Property::new("GpsTime", (0..verts).map(|_| 1e9 + rng.f64()).collect()));
        model.face_properties.push(Property::new("quality", (0..faces).map(|_| rng.f32().into()).collect()));
        for model in [&model, &fixture("gaussian_splat.ply")?, &fixture("scalar_fields.ply")?] {
            let listed = |model: &Model| {
                let all = model.vertex_properties.iter().chain(&model.face_properties);
                Vec::from_iter(all.map(|property| format!("{} {:?}", property.name, property.values)))
            };
            assert!(!listed(model).is_empty());
            assert_eq!(listed(&read(written(model, Format::Ply, encoding)?)?), listed(model));
        }
    }
    Ok(())
}
