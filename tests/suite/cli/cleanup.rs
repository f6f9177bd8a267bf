//! The commands that inspect, clean up and fuse meshes.

use std::path::PathBuf;

use ferro3d::*;
use serde_json::{Value, json};

use super::{assert_one_line_error, assert_succeeds, json_of, run_in};
use crate::Outcome;

#[apply(host_test!)]
fn convert_cleans_up_and_info_tells() -> Outcome {
    let (folder, device) = (tempfile::tempdir()?, &Device::cpu());
    let run = |line: &str| run_in(folder.path(), line);
    let facts = |file: &str, names: &str| -> Outcome<Value> {
        let all = json_of(run(&format!("info {file} --json"))?)?;
        Ok(names.split(' ').map(|name| all[name].clone()).collect())
    };
    let crumb =
        Meshes::from_triangles([[9.0, 0.0, 0.0], [9.1, 0.0, 0.0], [9.0, 0.1, 0.0]], &[[0, 1, 2]], device)?;
    let inside_out = ico_sphere(3, device)?.scale_verts(-3.0)?;
    io::save(folder.path().join("scan.stl"), &join_meshes_as_scene(&[crumb, inside_out])?)?;
    std::fs::write(folder.path().join("cloud.xyz"), "10 0 0\n14 0 0\n")?;

    let topology = "triangles components boundary_edges watertight";
    assert_eq!(facts("scan.stl", topology)?, json!([1281, 2, 3, false]));
    assert_eq!(facts("cloud.xyz", topology)?, json!([0, null, null, null]));
    assert_succeeds(run("convert scan.stl welded.ply --weld")?);
    assert_eq!(facts("welded.ply", "vertices")?, json!([645]));

    assert_succeeds(run("convert scan.stl small.obj --largest --orient --decimate 25% --normalize cube")?);
    assert_eq!(facts("small.obj", topology)?, json!([320, 1, 0, true]));
    let small = io::load_mesh(folder.path().join("small.obj"), device)?;
    assert!((small.verts_packed().abs()?.max_axis(0)?.max_axis(0)?.item()? - 0.5).abs() < 1e-6);
    assert!(MeshIndex::new(&small)?.winding_numbers(&Array::zeros(&[3], device)?)?.item()? > 0.9);
    assert_succeeds(run("convert cloud.xyz unit.xyz --normalize ball")?);
    assert_eq!(facts("unit.xyz", "bounds")?, json!([[[-1.0, 0.0, 0.0], [1.0, 0.0, 0.0]]]));

    assert_one_line_error(&run("convert cloud.xyz out.ply --largest")?, "is a point cloud");
    assert_one_line_error(&run("convert scan.stl out.ply --decimate 0.5")?, "such as 10%");
    assert_one_line_error(&run("convert scan.stl out.ply --tolerance 100")?, "leaves no face");
    assert!(!folder.path().join("out.ply").exists());

    io::save(folder.path().join("half.stl"), &small.scale_verts(0.5)?)?;
    let iou = |files: &str| {
        json_of(run(&format!("compare {files} -n 20000 --json --device cpu"))?)
            .map(|all| all["volumetric_iou"].as_f64())
    };
    assert!(iou("half.stl small.obj")?.is_some_and(|iou| (iou - 0.125).abs() < 0.01));
    assert_eq!(iou("cloud.xyz small.obj")?, None);
    Ok(())
}

#[apply(host_test!)]
fn rendered_folders_are_fused_to_within_half_a_voxel() -> Outcome {
    const RESOLUTION: f64 = 64.0;
    let bunny =
        std::env::var_os("FERRO3D_MODELS").map(|models| PathBuf::from(models).join("obj/stanford-bunny.obj"));
    for model in [PathBuf::from("assets/pawn.obj")].into_iter().chain(bunny) {
        let folder = tempfile::tempdir()?;
        let run = |line: &str| run_in(folder.path(), line);
        std::fs::create_dir(folder.path().join("models"))?;
        std::fs::copy(&model, folder.path().join("models/a.obj"))?;
        assert_succeeds(run("render models -o views --views 50 --size 128 --device cpu")?);
        assert_succeeds(run(&format!(
            "fuse views/a.obj -o fused.ply --resolution {RESOLUTION} --truncation-in-voxels 2.5 --device cpu"
        ))?);

        let [low, high] = io::load(&model, &Device::cpu())?.geometry.bounds()?;
        let voxel = (high - low).max_element() / RESOLUTION;
        let scores = json_of(run("compare fused.ply models/a.obj -n 10000 --json --device cpu")?)?;
        assert!(
            scores["chamfer_l1"].as_f64().is_some_and(|distance| distance < 0.5 * voxel),
            "{scores} with voxels of {voxel}"
        );
        // Cameras look into the bunny through the holes in its base, so fusion rightly finds part of its inside empty.
        if json_of(run("info models/a.obj --json")?)?["watertight"] == true {
            assert!(scores["volumetric_iou"].as_f64().is_some_and(|iou| iou > 0.9), "{scores}");
        }
        assert_eq!(json_of(run("info fused.ply --json")?)?["has_colors"], true);

        assert_one_line_error(&run("fuse models -o out.ply")?, "models");
        std::fs::remove_file(folder.path().join("views/a.obj/depth_0007.npy"))?;
        assert_one_line_error(&run("fuse views/a.obj -o out.ply --device cpu")?, "depth_0007.npy");
    }
    Ok(())
}
