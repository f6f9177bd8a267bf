//! Independent readers, tobj and ply-rs, find in our OBJ and PLY files what was saved.

use std::path::Path;

use ferro3d::io::{self, Encoding, WriteOptions};
use ferro3d::{Array, Device, Meshes, Pointclouds, Result, TexturesUv, TexturesVertex};
use ply_rs::ply::{DefaultElement, Ply, Property};

use crate::Outcome;
use crate::harness::at_case;

const VERTS: [[f32; 3]; 5] =
    [[0.1, -2.5, 0.0], [1e-7, 0.0, 3.0], [1234.567, 1.0, -0.3], [0.0, 1.0, 0.25], [-4.0, 0.5, 7.0]];
const FACES: [[i32; 3]; 3] = [[4, 2, 3], [0, 1, 2], [3, 1, 4]];
const COLORS: [[u8; 3]; 5] = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [51, 102, 153], [1, 128, 254]];
const UVS: [[f32; 2]; 4] = [[0.0, 0.125], [1.0, 0.25], [0.7, 0.9], [0.3, 1.0]];
const FACE_UVS: [[i32; 3]; 3] = [[0, 1, 2], [3, 2, 0], [1, 3, 2]];
/// The first two faces each have an image, which is two texels wide and one high.
const IMAGES: [[[u8; 3]; 2]; 2] = [[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [10, 20, 30]]];
/// The last face has a plain colour.
const PLAIN_COLOR: [u8; 3] = [51, 102, 204];

const PLY_ENCODINGS: [(Encoding, ply_rs::ply::Encoding); 3] = [
    (Encoding::Ascii, ply_rs::ply::Encoding::Ascii),
    (Encoding::Binary, ply_rs::ply::Encoding::BinaryLittleEndian),
    (Encoding::BinaryBigEndian, ply_rs::ply::Encoding::BinaryBigEndian),
];

fn to_floats(color: [u8; 3]) -> [f32; 3] {
    color.map(|byte| f32::from(byte) / 255.0)
}

fn bare_mesh() -> Result<Meshes> {
    let cpu = &Device::cpu();
    Meshes::new(&Array::from_rows(&VERTS, cpu)?, &Array::from_rows(&FACES, cpu)?)
}

fn colored_mesh() -> Result<Meshes> {
    let colors = Array::from_rows(&COLORS.map(to_floats), &Device::cpu())?;
    bare_mesh()?.with_textures(TexturesVertex::new(&colors)?)
}

fn textured_mesh() -> Result<Meshes> {
    let cpu = &Device::cpu();
    let image =
        |texels: [[u8; 3]; 2]| Array::from_slice(texels.map(to_floats).as_flattened(), &[1, 2, 3], cpu);
    let plain = Array::from_slice(&to_floats(PLAIN_COLOR), &[1, 1, 3], cpu)?;
    let maps = [image(IMAGES[0])?, image(IMAGES[1])?, plain];
    let uvs = Array::from_rows(&UVS, cpu)?;
    let face_uvs = Array::from_rows(&FACE_UVS, cpu)?;
    bare_mesh()?.with_textures(TexturesUv::from_maps(&maps, &uvs, &face_uvs, &[0, 1, 2])?)
}

/// The rows of `table` at the corners of one face.
fn at_corners<T: Copy>(table: &[T], face: [i32; 3]) -> Vec<T> {
    face.map(|index| table[index as usize]).to_vec()
}

/// The rows of one of tobj's flat lists at `indices`. tobj renumbers vertices, so only such rows can be compared.
fn tobj_rows<const W: usize>(values: &[f32], indices: &[u32]) -> Vec<[f32; W]> {
    indices.iter().map(|&index| values.as_chunks().0[index as usize]).collect()
}

fn image_bytes(path: &Path) -> Outcome<Vec<u8>> {
    Ok(image::open(path)?.into_rgb8().into_raw())
}

#[apply(host_test!)]
fn tobj_reads_positions_faces_and_vertex_colours() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.obj");
    io::save(&path, &colored_mesh()?)?;

    let (models, materials) = tobj::load_obj(&path, &tobj::LoadOptions::default())?;
    assert_eq!(models.len(), 1);
    assert!(materials?.is_empty());
    let mesh = &models[0].mesh;
    let positions = FACES.map(|face| at_corners(&VERTS, face)).concat();
    let colors = FACES.map(|face| at_corners(&COLORS.map(to_floats), face)).concat();
    assert_eq!(tobj_rows::<3>(&mesh.positions, &mesh.indices), positions);
    assert_eq!(tobj_rows::<3>(&mesh.vertex_color, &mesh.indices), colors);
    Ok(())
}

#[apply(host_test!)]
fn tobj_reads_uvs_materials_and_texture_names() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.obj");
    io::save(&path, &textured_mesh()?)?;

    // tobj starts a new model at each change of material, so here each face is one.
    let (models, materials) = tobj::load_obj(&path, &tobj::LoadOptions::default())?;
    let materials = materials?;
    assert_eq!(models.len(), FACES.len());
    for (face, tobj::Model { mesh, .. }) in models.iter().enumerate() {
        at_case(format_args!("face {face}"));
        assert_eq!(tobj_rows::<3>(&mesh.positions, &mesh.indices), at_corners(&VERTS, FACES[face]));
        assert_eq!(tobj_rows::<2>(&mesh.texcoords, &mesh.texcoord_indices), at_corners(&UVS, FACE_UVS[face]));

        let material = &materials[mesh.material_id.ok_or("the face has no material")?];
        assert_eq!(material.name, format!("material_{face}"));
        if let Some(texels) = IMAGES.get(face) {
            let name = format!("model.obj.{face}.png");
            assert_eq!(material.diffuse, Some([1.0; 3]));
            assert_eq!(material.diffuse_texture.as_ref(), Some(&name));
            assert_eq!(image_bytes(&folder.path().join(name))?, texels.as_flattened());
        } else {
            assert_eq!(material.diffuse, Some(to_floats(PLAIN_COLOR)));
            assert_eq!(material.diffuse_texture, None);
        }
    }
    Ok(())
}

/// Saves `model.ply` in `folder`, and reads it with ply-rs.
fn through_ply_rs(
    model: &impl io::Savable,
    encoding: Encoding,
    folder: &Path,
) -> Outcome<Ply<DefaultElement>> {
    at_case(format_args!("{encoding:?}"));
    let path = folder.join("model.ply");
    io::save_with(&path, model, &WriteOptions::default().with_encoding(encoding))?;
    Ok(ply_rs::parser::Parser::<DefaultElement>::new().read_ply(&mut std::fs::File::open(path)?)?)
}

/// The named properties of each row of an element.
fn ply_rows<const N: usize>(
    ply: &Ply<DefaultElement>,
    element: &str,
    names: [&str; N],
) -> Vec<[Property; N]> {
    ply.payload[element].iter().map(|row| names.map(|name| row[name].clone())).collect()
}

#[apply(host_test!)]
fn ply_rs_reads_positions_faces_and_vertex_colours() -> Outcome {
    for (encoding, expected_encoding) in PLY_ENCODINGS {
        let folder = tempfile::tempdir()?;
        let ply = through_ply_rs(&colored_mesh()?, encoding, folder.path())?;
        assert_eq!(ply.header.encoding, expected_encoding);
        assert_eq!(ply_rows(&ply, "vertex", ["x", "y", "z"]), VERTS.map(|row| row.map(Property::Float)));
        assert_eq!(
            ply_rows(&ply, "vertex", ["red", "green", "blue"]),
            COLORS.map(|row| row.map(Property::UChar))
        );
        assert_eq!(
            ply_rows(&ply, "face", ["vertex_indices"]),
            FACES.map(|face| [Property::ListInt(face.to_vec())])
        );
    }
    Ok(())
}

#[apply(host_test!)]
fn ply_rs_reads_uvs_texture_names_and_face_colours() -> Outcome {
    for (encoding, _) in PLY_ENCODINGS {
        let folder = tempfile::tempdir()?;
        let ply = through_ply_rs(&textured_mesh()?, encoding, folder.path())?;
        assert_eq!(ply.header.comments, ["TextureFile model.ply.0.png", "TextureFile model.ply.1.png"]);
        for (number, texels) in IMAGES.iter().enumerate() {
            assert_eq!(
                image_bytes(&folder.path().join(format!("model.ply.{number}.png")))?,
                texels.as_flattened()
            );
        }

        let uvs = FACE_UVS.map(|face| [Property::ListFloat(at_corners(&UVS, face).concat())]);
        let colors = [[255; 3], [255; 3], PLAIN_COLOR].map(|row| row.map(Property::UChar));
        assert_eq!(ply_rows(&ply, "face", ["texcoord"]), uvs);
        assert_eq!(ply_rows(&ply, "face", ["texnumber"]), [0, 1, -1].map(|number| [Property::Int(number)]));
        assert_eq!(ply_rows(&ply, "face", ["red", "green", "blue"]), colors);
    }
    Ok(())
}

#[apply(host_test!)]
fn ply_rs_reads_a_cloud_with_its_normals() -> Outcome {
    const NORMALS: [[f32; 3]; 5] =
        [[1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.6, 0.8, 0.0], [0.0, 0.6, -0.8], [0.0, 0.0, 1.0]];
    let cpu = &Device::cpu();
    let cloud =
        Pointclouds::new(&Array::from_rows(&VERTS, cpu)?)?.with_normals(&Array::from_rows(&NORMALS, cpu)?)?;
    for (encoding, _) in PLY_ENCODINGS {
        let folder = tempfile::tempdir()?;
        let ply = through_ply_rs(&cloud, encoding, folder.path())?;
        assert!(!ply.payload.contains_key("face"));
        assert_eq!(ply_rows(&ply, "vertex", ["x", "y", "z"]), VERTS.map(|row| row.map(Property::Float)));
        assert_eq!(ply_rows(&ply, "vertex", ["nx", "ny", "nz"]), NORMALS.map(|row| row.map(Property::Float)));
    }
    Ok(())
}
