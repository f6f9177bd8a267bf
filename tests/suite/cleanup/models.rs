//! Cleaning up the models of files.

use std::path::PathBuf;

use ferro3d::io::{Geometry, Model, ReadOptions};
use ferro3d::*;

use super::*;

fn mesh_of(model: &Model) -> &Meshes {
    let Geometry::Mesh(mesh) = &model.geometry else { panic!("not a mesh") };
    mesh
}

#[apply(device_test!)]
fn properties_and_bare_uvs_follow_a_weld(device: &Device) -> Outcome {
    let obj = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nf 2 4 6\nf 1/1 2/2 3/3\nf 5 6 4\n";
    let mut model = io::read(obj.as_bytes(), device)?;
    model.vertex_properties.push(io::Property::new("label", vec![0.0, 1.0, 2.0, 1.0, 2.0, 3.0]));
    model.face_properties.push(io::Property::new("part", vec![7.0, 8.0, 9.0]));

    let edited = model.edited(|mesh| mesh.weld(0.0)?.then(Meshes::orient_faces))?;
    assert_eq!(faces_of(mesh_of(&edited))?, [[0, 1, 2], [3, 2, 1]]);
    assert_eq!(edited.vertex_properties[0].values, [0.0, 1.0, 2.0, 3.0]);
    assert_eq!(edited.face_properties[0].values, [8.0, 9.0]);
    assert_eq!(edited.uvs.as_ref().expect("kept").faces_uvs.to_vec::<i32>()?, [0, 1, 2, -1, -1, -1]);
    assert!(mesh_of(&edited).textures().is_none() && edited.warnings.is_empty());

    model.vertex_properties[0].values[3] = 5.0;
    assert!(model.edited(|mesh| mesh.weld(0.0))?.warnings[0].contains("differed"));
    let cloud = io::read_with("0 0 0\n0 0 0\n".as_bytes(), &ReadOptions::default().with_weld(0.0), device)?;
    assert_fails(cloud.edited(|mesh| mesh.weld(0.0)), "point cloud");
    Ok(())
}

#[apply(device_test!)]
fn properties_and_the_origin_follow_the_filters_of_a_cloud(device: &Device) -> Outcome {
    // Downsampling reorders these points and merges two of them, and the filter then drops the lone one.
    let table = "x,y,z,label\n500003.5,0.5,0.5,30\n500001.25,0.5,0.5,10\n500050.5,0.5,0.5,99\n\
                 500002.5,0.5,0.5,20\n500001.75,0.5,0.5,11\n";
    let origin = [500_000.0, 0.0, 0.0];
    let scan = io::read_with(table.as_bytes(), &ReadOptions::default().with_origin(origin), device)?;
    let filter =
        |cloud: &Pointclouds| cloud.voxel_downsample(1.0)?.then(|cloud| cloud.remove_radius_outliers(1, 1.5));

    let cleaned = scan.edited_cloud(filter)?;
    assert_eq!(cleaned.origin, origin);
    assert_close(cleaned.geometry.points_packed(), &[1.5, 0.5, 0.5, 2.5, 0.5, 0.5, 3.5, 0.5, 0.5], 1e-6);
    assert_eq!(cleaned.vertex_properties[0].values, [10.0, 20.0, 30.0]);
    assert_eq!(filter(&scan.geometry.into_pointcloud()?)?.point_map.to_vec::<i32>()?, [2, 0, -1, 1, 0]);

    assert_fails(Model::new(Geometry::Mesh(ico_sphere(0, device)?)).edited_cloud(filter), "is a mesh");
    Ok(())
}

#[apply(host_test!)]
fn welded_files_survive_smoothing() -> Outcome {
    let (folder, device) = (tempfile::tempdir()?, &Device::cpu());
    let mut paths = Vec::from(["knot.stl", "knot.glb"].map(|name| folder.path().join(name)));
    for path in &paths {
        io::save(path, &io::load("assets/knot.obj", device)?)?;
    }
    if let Some(models) = std::env::var_os("FERRO3D_MODELS").map(PathBuf::from) {
        paths.extend([models.join("stl/teapot.stl"), models.join("gltf/cow.glb")]);
    }

    for path in paths {
        crate::harness::at_case(path.display());
        let (raw, welded) =
            (io::load(&path, device)?, io::load_with(&path, &ReadOptions::default().with_weld(0.0), device)?);
        let (raw, welded) = (mesh_of(&raw), mesh_of(&welded));
        assert!(welded.num_verts_per_mesh() < raw.num_verts_per_mesh());
        let look = |mesh: &Meshes| picture(&mesh.fit_unit_ball()?.0, HardUnlitShader::default());
        assert_close(&look(welded)?, &look(raw)?.to_vec()?, 1e-5);

        let area = |mesh: &Meshes| mesh.faces_areas_packed()?.sum()?.item();
        let kept = area(&taubin_smoothing(welded)?)? / area(welded)?;
        assert!((0.8..1.05).contains(&kept), "{kept} of the area is left");
    }
    Ok(())
}
