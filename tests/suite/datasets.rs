//! Data sets, from small folders in their layouts.

use std::path::Path;

use ferro3d::datasets::{Dataset, ModelNet, R2n2, ShapeNetCore};
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

fn write(root: &Path, name: &str, content: impl AsRef<[u8]>) -> Outcome {
    std::fs::create_dir_all(root.join(name).parent().ok_or("no folder")?)?;
    Ok(std::fs::write(root.join(name), content)?)
}

/// It can be told by its number of faces.
fn obj(faces: usize) -> String {
    format!("v 0 0 0\nv 1 0 0\nv 0 1 0\n{}", "f 1 2 3\n".repeat(faces))
}

#[apply(host_test!)]
fn both_versions_of_shapenet_load_and_list_what_is_missing() -> Outcome {
    for file in ["model.obj", "models/model_normalized.obj"] {
        let (folder, device) = (tempfile::tempdir()?, Device::cpu());
        let root = folder.path();
        write(
            root,
            "taxonomy.json",
            r#"[{"synsetId": "01", "name": "airplane,plane"}, {"synsetId": "02", "name": "chair"}]"#,
        )?;
        for faces in 1..=9 {
            write(root, &format!("0{}/m{faces}/{file}", 1 + faces / 7), obj(faces))?;
        }
        write(root, "02/lost/readme.txt", "")?;
        let all = ShapeNetCore::open(root, &[])?;
        assert_eq!(
            (all.catalog().categories.join(" "), all.catalog().missing.len()),
            ("airplane chair".into(), 1)
        );
        let batch = all.load(&[8, 0], &device)?;
        assert_eq!((batch.meshes.num_faces_per_mesh(), batch.labels), (vec![9, 1], vec![1, 0]));

        let pass = |seed| -> Result<Vec<_>> {
            all.batches(4, Some(&mut Rng::new(seed)), &device)
                .map(|batch| Ok(batch?.meshes.num_faces_per_mesh()))
                .collect()
        };
        let mut seen = pass(1)?.concat();
        assert!(pass(1)? == pass(1)? && pass(1)? != pass(2)? && pass(1)?[2].len() == 1);
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(1..=9));

        assert_eq!(ShapeNetCore::open(root, &["Plane"])?.catalog().entries.len(), 6);
        assert_fails(ShapeNetCore::open(root, &["sofa"]), "\"sofa\" is no synset");
        assert_fails(ShapeNetCore::open(root.join("01"), &[]), "has no models");
        write(root, &format!("01/m2/{file}"), "v 0 0 0\nf 1 2 3\n")?;
        assert_fails(all.load(&[0, 1], &device), "m2");
        assert_fails(all.load(&[9], &device), "expected some below 9");
        write(root, "taxonomy.json", r#"{"01": "airplane"}"#)?;
        assert_fails(ShapeNetCore::open(root, &[]), "expected a list of synsets");
    }
    Ok(())
}

#[apply(host_test!)]
fn shapenet_needs_no_taxonomy_and_can_skip_its_textures() -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write(root, "0-notes/old/readme.txt", "")?;
    write(root, "02691156/a/model.obj", obj(1))?;
    write(
        root,
        "03001627/b/model.obj",
        "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\n",
    )?;
    write(root, "03001627/b/m.mtl", "newmtl m\nmap_Kd m.png\n")?;
    write(root, "03001627/b/m.png", std::fs::read("assets/knot.png")?)?;
    assert_eq!(ShapeNetCore::open(root, &[])?.catalog().categories, ["airplane", "chair"]);

    let chairs = ShapeNetCore::open(root, &["Chair"])?;
    assert_eq!(chairs.load(&[0], &Device::cpu())?.models[0].textures, 1);
    // No image is decoded, so no limit on pixels is too low.
    let options = io::ReadOptions::default().with_textures(false).with_max_texture_pixels(0);
    let model = chairs.with_read_options(options).load(&[0], &Device::cpu())?.models.remove(0);
    assert!(model.textures == 0 && model.warnings.is_empty() && model.uvs.is_some());
    Ok(())
}

#[apply(host_test!)]
fn modelnet_has_the_same_labels_in_each_split() -> Outcome {
    let folder = tempfile::tempdir()?;
    for name in
        ["bed/train/bed_1.off", "desk/train/desk_1.off", "desk/test/desk_2.OFF", "desk/test/._desk_2.off"]
    {
        write(folder.path(), name, "OFF3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n")?;
    }
    // These folders are no categories, and must not shift the labels.
    for name in ["__pycache__/a.pyc", "checkpoints/train/log.txt", "checkpoints/test/log.txt"] {
        write(folder.path(), name, "")?;
    }
    let test = ModelNet::open(folder.path(), "test")?;
    assert_eq!((test.catalog().entries.len(), &test.catalog().entries[0].model_id[..]), (1, "desk_2"));
    assert_eq!(test.load(&[0], &Device::cpu())?.labels, [1]);
    assert_eq!(ModelNet::open(folder.path(), "train")?.load(&[0, 1], &Device::cpu())?.labels, [0, 1]);
    assert_fails(ModelNet::open(folder.path(), "val"), "CATEGORY/val/MODEL.off");
    Ok(())
}

/// Of 2 by 2 by 2 voxels, only the one at x = 1, y = 0, z = 1.
const BINVOX: &[u8] = b"#binvox 1\ndim 2 2 2\ntranslate -1 0 1\nscale 4\ndata\n\x00\x06\x01\x01\x00\x01";

#[apply(device_test!)]
fn r2n2_gives_views_cameras_and_voxels(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write(root, "splits.json", r#"{"train": {"01": {"a": [1, 0], "b": [0], "gone": [0]}}}"#)?;
    for model in ["a", "b"] {
        let rendering = format!("r2n2/ShapeNetRendering/01/{model}/rendering");
        write(root, &format!("core/01/{model}/model.obj"), obj(1))?;
        write(root, &format!("r2n2/ShapeNetVox32/01/{model}/model.binvox"), BINVOX)?;
        write(root, &format!("{rendering}/rendering_metadata.txt"), "0 0 0 1 25\r\n40 25 0 0.8 25\r\n")?;
        for view in 0..2 {
            io::save_image(
                root.join(&rendering).join(format!("0{view}.png")),
                &Array::full(&[3, 4, 4], view as f32, device)?,
            )?;
        }
    }
    let open = |split| R2n2::open(root.join("core"), root.join("r2n2"), root.join("splits.json"), split);
    let (set, batch) = (open("train")?, open("train")?.load(&[0, 1], device)?);
    assert_eq!(
        (batch.images.shape(), &batch.num_views[..], set.catalog().missing.len()),
        (&[3, 3, 4, 3][..], &[2, 1][..], 1)
    );
    assert_close(&batch.images.reshape(&[3, 36])?.sum_axis(1)?, &[36.0, 0.0, 0.0], 0.0);
    // What PyTorch3D 0.7.4 makes of the second line.
    let camera = batch.cameras.get(0)?;
    assert_close(
        camera.rotation(),
        &[-0.6428, -0.3237, -0.6943, 0.0, 0.9063, -0.4226, 0.7660, -0.2717, -0.5826],
        1e-4,
    );
    assert_close(camera.translation(), &[0.0, 0.0, 1.4], 1e-5);
    assert_close(&camera.projection_matrix()?.reshape(&[16])?.narrow(0, 0, 1)?, &[2.1875], 1e-5);

    let centers = Array::from_rows(&[[2.0, 1.0, 4.0], [2.0, 3.0, 2.0], [0.0, 3.0, 4.0]], device)?;
    assert_close(&batch.voxels.ok_or("no voxels")?[1].sample(&centers)?.0, &[1.0, 0.0, 0.0], 1e-6);
    assert_eq!(set.with_random_views(1, &mut Rng::new(0)).load(&[0], device)?.num_views, [1]);
    assert_fails(open("val"), "has no split \"val\"");

    write(root, "v2/01/a/models/model_normalized.obj", obj(1))?;
    assert_fails(
        R2n2::open(root.join("v2"), root.join("r2n2"), root.join("splits.json"), "train"),
        "needs version 1",
    );
    Ok(())
}

#[apply(host_test!)]
fn a_damaged_binvox_file_is_an_error() -> Outcome {
    let folder = tempfile::tempdir()?;
    let load = |bytes: &[u8]| {
        write(folder.path(), "a.binvox", bytes)
            .map(|()| io::load_binvox(folder.path().join("a.binvox"), &Device::cpu()))
    };
    for len in 0..BINVOX.len() {
        assert_fails(load(&BINVOX[..len])?, "a.binvox");
    }
    assert_fails(load(b"#binvox 1\ndim 1024 1024 1024\ndata\n\x01\xff")?, "cover 255 voxels");
    assert_fails(load(b"#binvox 1\ndim 2 3 2\ndata\n")?, "line 2");
    Ok(())
}
