//! Model and image files. `files/` holds tiny models, each saved as some person or tool saves them.

use std::path::Path;

use ferro3d::*;
use serde_json::{Map, Value, from_value};

use crate::Outcome;
use crate::checks::*;

/// The colour of each face, whose map is one flat colour in these files.
fn face_colors(mesh: &Meshes) -> Outcome<Array> {
    let Some(Textures::Uv(textures)) = mesh.textures() else { return Err("no UV textures".into()) };
    let maps = textures.maps()?;
    let colors = textures.face_maps().into_iter().map(|map| Ok(maps[map].to_rows::<f32, 3>()?[0]));
    Ok(Array::from_rows(&colors.collect::<Result<Vec<_>>>()?, mesh.device())?)
}

fn check_file(path: &Path, expected: &Value) -> Outcome {
    let mesh = io::load_mesh(path, &Device::cpu());
    if let Some(cause) = expected["error"].as_str() {
        let message = mesh.err().ok_or("it loaded")?.to_string();
        assert!(message.contains(cause) && message.contains(&*path.to_string_lossy()), "{message}");
        return Ok(());
    }
    let (mesh, warnings) = (mesh?, io::load(path, &Device::cpu())?.warnings);
    assert_eq!(warnings.is_empty(), expected["warning"].is_null(), "{warnings:?}");
    assert!(warnings.concat().contains(expected["warning"].as_str().unwrap_or_default()));
    assert_eq!(mesh.num_faces_per_mesh()[0], expected["triangles"]);
    assert_close(&mesh.faces_areas_packed()?.sum()?, &[from_value(expected["area"].clone())?], 1e-4);
    let rows = |name: &str| from_value::<Vec<[f32; 3]>>(expected[name].clone()).ok().map(Vec::into_flattened);
    if let Some(positions) = rows("positions") {
        assert_close(mesh.verts_packed(), &positions, 0.0);
    }
    if let Ok(faces) = from_value::<Vec<[i32; 3]>>(expected["faces"].clone()) {
        assert_eq!(mesh.faces_packed()?.to_rows::<i32, 3>()?, faces);
    }
    if let Some(colors) = rows("face_colors") {
        assert_close(&face_colors(&mesh)?, &colors, 0.01);
    }
    if let Some(colors) = rows("colors") {
        let Some(Textures::Vertex(textures)) = mesh.textures() else {
            return Err("no vertex colours".into());
        };
        assert_close(textures.verts_features_packed(), &colors, 5e-4);
    }
    Ok(())
}

#[test]
fn files_load_or_say_why_not() -> Outcome {
    let folder = Path::new("tests/suite/files");
    let files: Map<String, Value> = serde_json::from_slice(&std::fs::read(folder.join("expected.json"))?)?;
    assert!(files.len() > 40);
    for (name, expected) in &files {
        println!("{name}");
        check_file(&folder.join(name), expected)?;
    }
    Ok(())
}

#[test]
fn damaged_files_never_panic() -> Outcome {
    let (rng, folder) = (&mut seeded(1), tempfile::tempdir()?);
    let mut rejected = 0;
    for name in [
        "mixed_vt.obj",
        "concave_polygon.obj",
        "colors_rgba.obj",
        "float_colors.ply",
        "double_big_endian.ply",
    ] {
        let (original, path) =
            (std::fs::read(Path::new("tests/suite/files").join(name))?, folder.path().join(name));
        for _ in 0..300 {
            let (mut bytes, at) = (original.clone(), rng.usize(..original.len()));
            match rng.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes[at] = rng.u8(..),
                2 => bytes[at] = original[rng.usize(..original.len())],
                _ => drop(bytes.splice(at..at, *b"99999999999999999999")),
            }
            std::fs::write(&path, bytes)?;
            rejected += usize::from(io::load_mesh(&path, &Device::cpu()).is_err());
        }
    }
    assert!((300..1400).contains(&rejected), "{rejected}");
    Ok(())
}

/// The unlit image, 4 pixels wide and 1 high, of a model that spans x from -4 to 4.
fn strip(obj: &str, mtl: &str, device: &Device) -> Outcome<Array> {
    let folder = tempfile::tempdir()?;
    for (name, texels) in
        [("red_green.png", [1.0, 0.0, 0.0, 0.0, 1.0, 0.0]), ("blue.png", [0.0, 0.0, 1.0, 0.0, 0.0, 1.0])]
    {
        io::save_image(folder.path().join(name), &Array::from_slice(&texels, &[1, 2, 3], device)?)?;
    }
    let verts = "v -4 -1 0\nv 0 -1 0\nv 4 -1 0\nv 4 1 0\nv 0 1 0\nv -4 1 0\n";
    std::fs::write(folder.path().join("model.obj"), format!("mtllib model.mtl\n{verts}{obj}"))?;
    std::fs::write(folder.path().join("model.mtl"), mtl)?;
    let cameras = Cameras::orbit(3.0, 0.0, 0.0, device)?.with_lens(FovOrthographic::default())?;
    let renderer = MeshRenderer::new(
        ImageSize { width: 4, height: 1 },
        HardPhongShader::default().with_lights(Lights::ambient()),
    );
    Ok(renderer
        .render(&io::load_mesh(folder.path().join("model.obj"), device)?, &cameras)?
        .narrow(3, 0, 3)?)
}

on_every_device! {
    fn two_materials_show_their_own_images(device) {
        let obj = "vt 0 0\nusemtl a\nf 1/1 2/1 5/1 6/1\nusemtl b\nf 2/1 3/1 4/1 5/1\n";
        let image = strip(obj, "newmtl b\nmap_Kd blue.png\nnewmtl a\nmap_Kd red_green.png\n", device)?;
        assert_close(&image, &[1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0], 1e-6);
    }

    fn a_lone_material_needs_no_usemtl_and_its_map_repeats(device) {
        // The pixels are at u = -0.25, 0.25, 0.75 and 1.25.
        let obj = "vt -0.5 0\nvt 1.5 0\nf 1/1 3/2 4/2 6/1\n";
        let green = |options: &str| -> Outcome<Array> { Ok(strip(obj, &format!("newmtl a\nmap_Kd {options} red_green.png\n"), device)?.narrow(3, 1, 1)?) };
        assert_close(&green("")?, &[0.75, 0.25, 0.75, 0.25], 1e-6);
        assert_close(&green("-clamp on")?, &[0.0, 0.25, 0.75, 1.0], 1e-6);
        assert_close(&green("-s 0.4 1 -o 0.3")?, &[0.2, 0.4, 0.6, 0.8], 1e-6);
    }

    fn images_round_trip_and_a_failed_save_loses_nothing(device) {
        let folder = tempfile::tempdir()?;
        let (path, image) = (folder.path().join("image.PNG"), random(&mut seeded(2), &[5, 7, 3], 0.0, 1.0, device)?);
        io::save_image(&path, &image)?;
        assert_fails(io::save_image(&path, &Array::from_slice(&[0.0, f32::NAN], &[2, 1, 1], device)?), "row 1, column 0 is NaN");
        assert_fails(io::save_image(&path, &Array::zeros(&[2, 4, 4, 3], device)?), "expected shape");
        assert_fails(io::save_image(folder.path().join("image.jpg"), &image), "must end in .png");
        assert_fails(io::save_image(folder.path().join("absent/image.png"), &image), "image.png");
        assert_close(&io::load_image(&path, device)?, &image.to_vec()?, 0.5 / 255.0);
        assert_eq!(folder.path().read_dir()?.count(), 1);
    }
}

#[test]
fn a_gif_whose_frames_fail_leaves_the_old_file() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, frame) = (folder.path().join("old.gif"), |width| Array::zeros(&[2, width, 3], &Device::cpu()));
    std::fs::write(&path, "old")?;
    assert_fails(io::save_gif(&path, [frame(2), frame(3)], 10.0), "frame 1 is 3x2, and frame 0 is 2x2");
    assert_fails(
        io::save_gif(&path, [frame(2), Err(Error::invalid("frame", "failed"))], 10.0),
        "frame: failed",
    );
    assert_fails(io::save_gif::<Array>(&path, [], 10.0), "at least one");
    assert_fails(io::save_gif(&path, [frame(2)], 0.0), "frames_per_second");
    assert_fails(io::save_gif(&path, [frame(70_000)], 10.0), "old.gif");
    assert_eq!(std::fs::read(&path)?, b"old");
    Ok(())
}
