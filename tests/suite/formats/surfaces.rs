//! The normals and the opacity that OBJ and PLY files give their surfaces, and saving those.

use std::path::Path;

use ferro3d::io::{self, Format, Model};
use ferro3d::*;
use image::{GrayImage, RgbaImage};

use super::{assert_near, mesh_of, read, written};
use crate::{Outcome, harness};

const SQUARE: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n";
const X: [f32; 3] = [1.0, 0.0, 0.0];
const Y: [f32; 3] = [0.0, 1.0, 0.0];
const Z: [f32; 3] = [0.0, 0.0, 1.0];

fn corner_normals(model: &Model) -> Outcome<Vec<[f32; 3]>> {
    Ok(mesh_of(model)?.corner_normals_packed()?.to_rows()?)
}

#[apply(host_test!)]
fn obj_normals_are_read_and_written() -> Outcome {
    let cases = [
        ("f 1//1 2//1 3//2\nf 1//1 3//2 4//2", [X, X, Y, X, Y, Y]),
        ("f 1/1/1 2/2/1 3/3/1\nf 1/1/2 3/3/2 4/4/2", [X, X, X, Y, Y, Y]),
        ("f 1//-3 2//-3 3//-2 4//-2", [X, X, Y, X, Y, Y]),
        // A corner whose normal is missing or has no direction gets that of the surface.
        ("f 1//1 2//3 3//1\nf 1 3 4", [X, Z, X, Z, Z, Z]),
        ("f 1//1 2//1 3//1 4//9", [Z; 6]),
    ];
    for (faces, want) in cases {
        harness::at_case(faces);
        let model = read(format!("{SQUARE}vn 2 0 0\nvn 0 1 0\nvn -1.#IND nan 0\n{faces}\n# the end\n"))?;
        assert_near(&corner_normals(&model)?, &want, 0.0);
        assert_eq!(mesh_of(&model)?.num_verts_per_mesh(), [4]);
        assert_eq!(model.warnings.concat().contains("index 9 is out of range"), faces.contains('9'));
        for format in [Format::Obj, Format::Glb] {
            assert_near(
                &corner_normals(&read(written(&model, format, io::Encoding::Binary)?)?)?,
                &want,
                1e-6,
            );
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn normals_stay_with_their_faces_in_a_large_file() -> Outcome {
    let count = 60_000;
    for relative in [false, true] {
        let mut text = SQUARE.to_owned();
        for face in 1..=count {
            let index = if relative { -1 } else { face };
            text += &format!("vn {face} 1000 0\nf 1//{index} 2//{index} 3//{index}\n");
        }
        let want =
            (1..=count).flat_map(|face| [glam::vec3(face as f32, 1000.0, 0.0).normalize().to_array(); 3]);
        assert_near(&corner_normals(&read(text)?)?, &Vec::from_iter(want), 1e-6);
    }
    Ok(())
}

#[apply(host_test!)]
fn formats_keep_normals_or_say_that_they_do_not() -> Outcome {
    let smooth = read(format!("{SQUARE}vn 1 0 0\nf 1//1 2//1 3//1 4//1\n"))?;
    let mut ply = read(written(&smooth, Format::Ply, io::Encoding::Binary)?)?;
    assert_near(&corner_normals(&ply)?, &[X; 6], 0.0);

    // New normals replace the columns that the file had.
    let turned = mesh_of(&ply)?.with_verts_normals(&Array::from_rows(&[Y; 4], &Device::cpu())?)?;
    ply.geometry = io::Geometry::Mesh(turned);
    assert_near(&corner_normals(&read(written(&ply, Format::Ply, io::Encoding::Ascii)?)?)?, &[Y; 6], 0.0);

    let sharp = read(format!("{SQUARE}vn 1 0 0\nvn 0 1 0\nf 1//1 2//1 3//1\nf 1//2 3//2 4//2\n"))?;
    for (model, format) in [(&smooth, Format::Stl), (&smooth, Format::Off), (&sharp, Format::Ply)] {
        assert_eq!(io::write(Vec::new(), model, format)?, ["not saved: normals"]);
    }
    Ok(())
}

/// Loads two faces, of which the second has an opaque material and the first has these statements.
fn with_material(folder: &Path, statements: &str) -> Outcome<Model> {
    let faces = "usemtl own\nf 1/1 2/2 3/3\nusemtl other\nf 1/1 3/3 4/4\n";
    std::fs::write(folder.join("m.obj"), format!("mtllib m.mtl\n{SQUARE}{faces}"))?;
    std::fs::write(
        folder.join("m.mtl"),
        format!("newmtl own\nKd 1 0 0\n{statements}\nnewmtl other\nKd 0 1 0\n"),
    )?;
    Ok(io::load(folder.join("m.obj"), &Device::cpu())?)
}

/// The opacity of each texel, or nothing if all are opaque.
fn opacities(model: &Model) -> Outcome<Vec<[f32; 1]>> {
    let Some(Textures::Uv(textures)) = mesh_of(model)?.textures() else {
        return Err("it has no maps".into());
    };
    Ok(textures.opacities().map(Array::to_rows).transpose()?.unwrap_or_default())
}

#[apply(host_test!)]
fn mtl_opacity_is_read_and_written() -> Outcome {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    RgbaImage::from_fn(2, 1, |x, _| [255, 102, 0, 51 * x as u8].into()).save(folder.join("leaf.png"))?;
    GrayImage::from_fn(2, 1, |x, _| [255 - 51 * x as u8].into()).save(folder.join("grey.png"))?;

    let cases: [(&str, &[f32]); 10] = [
        ("d 0.25", &[0.25, 1.0]),
        ("d -halo 0.25\nTr 0.5", &[0.25, 1.0]),
        ("Tr 0.25", &[0.75, 1.0]),
        ("Tr 1.000000", &[]),
        ("d 1", &[]),
        ("map_Kd leaf.png", &[]),
        ("map_Kd leaf.png\nmap_d leaf.png", &[0.0, 0.2, 1.0]),
        ("map_Kd leaf.png\nmap_d grey.png\nd 0.5", &[0.5, 0.4, 1.0]),
        ("map_d grey.png", &[1.0, 0.8, 1.0]),
        ("map_d -imfchan g leaf.png", &[0.4, 0.4, 1.0]),
    ];
    for (statements, want) in cases {
        harness::at_case(statements);
        let model = with_material(folder, statements)?;
        assert_near(&opacities(&model)?, want.as_chunks().0, 1e-6);
        assert_eq!((model.textures, model.warnings.len()), (usize::from(statements.contains("map_Kd")), 0));

        for name in ["copy.obj", "copy.glb"] {
            assert!(io::save(folder.join(name), &model)?.is_empty());
            assert_near(&opacities(&io::load(folder.join(name), &Device::cpu())?)?, want.as_chunks().0, 2e-3);
        }
        let lost = io::save(folder.join("copy.ply"), &model)?;
        assert_eq!(lost.contains(&"not saved: transparency".to_owned()), !want.is_empty());
    }
    Ok(())
}

#[apply(host_test!)]
fn what_an_obj_load_drops_is_reported() -> Outcome {
    let folder = tempfile::tempdir()?;
    assert!(with_material(folder.path(), "map_Bump -bm 2 b.png")?.warnings[0].contains("map_Bump"));

    std::fs::write(folder.path().join("m.mtl"), "newmtl own\nd 0\nnewmtl other\nd 0\n")?;
    let invisible = io::load(folder.path().join("m.obj"), &Device::cpu())?;
    assert!(invisible.warnings[0].contains("d 0") && opacities(&invisible)?.is_empty());

    assert!(read(format!("{SQUARE}f 1 2 3\nf 1 4\nl 1 2 3\n"))?.warnings[0].starts_with("2 points, lines"));
    assert!(read(format!("{SQUARE}f 1 2 3\nf 1 4")).is_err());
    assert!(read("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1/1 2/2 3/3\n")?.warnings[0].contains("the file has none"));
    assert!(read(format!("{SQUARE}vt nan 0\nf 1/5 2/2 3/3\n"))?.warnings[0].contains("coordinate 5 is NaN"));
    Ok(())
}
