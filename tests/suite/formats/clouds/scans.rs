//! Binary files without a signature: lidar scans, COLMAP's points, and the other things that are called `.bin`.

use ferro3d::Device;
use ferro3d::io::{self, Format, Model};

use super::{Content, property, read, read_as};
use crate::Outcome;
use crate::checks::*;

fn load_named(name: &str, bytes: &[u8]) -> Outcome<ferro3d::Result<Model>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), bytes)?;
    Ok(io::load(folder.path().join(name), &Device::cpu()))
}

fn bytes_of<const W: usize>(rows: &[[f32; W]]) -> Vec<u8> {
    rows.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Points in a room, whose coordinates are all positive. Their number suits every width of a point.
fn room() -> Vec<[f32; 3]> {
    let mut rng = seeded(4);
    (0..840).map(|_| [50.0 + 8.0 * rng.f32(), 5.0 * rng.f32(), 3.0 * rng.f32()]).collect()
}

#[apply(host_test!)]
fn lidar_scans_are_told_apart_by_their_values() -> Outcome {
    let room = room();
    let kitti = Vec::from_iter(room.iter().map(|&[x, y, z]| [x, y, z, z / 4.0]));
    let with_bytes = Vec::from_iter(room.iter().map(|&[x, y, z]| [x, y, z, (z * 80.0).round()]));
    let nuscenes = Vec::from_iter(room.iter().map(|&[x, y, z]| [x, y, z, 40.0, (y * 6.0).round()]));
    for (bytes, last_property) in
        [(bytes_of(&kitti), "intensity"), (bytes_of(&with_bytes), "intensity"), (bytes_of(&nuscenes), "ring")]
    {
        let model = load_named("scan.bin", &bytes)??;
        assert_eq!(Content::of(&model)?.verts, room);
        assert_eq!(model.vertex_properties.last().map(|property| &property.name[..]), Some(last_property));
    }
    assert_fails(load_named("scan.bin", &bytes_of(&kitti)[..1001])?, "not a whole number of floats");
    Ok(())
}

#[apply(host_test!)]
fn other_bin_files_are_not_taken_for_scans() -> Outcome {
    let room = room();
    let colored = Vec::from_iter(room.iter().map(|&[x, y, z]| [x, y, z, 200.0, 120.0, 90.0]));
    let padded = Vec::from_iter(room.iter().map(|&[x, y, z]| [x, y, z, 1.0, 0.5, 0.0, 0.0, 0.0]));
    let gltf_buffer = [bytes_of(&room[..3]), [0u32, 1, 2].map(u32::to_le_bytes).concat()].concat();
    assert_fails(load_named("room.bin", &bytes_of(&colored))?, "6 floats a point");
    assert_fails(load_named("room.bin", &bytes_of(&padded))?, "8 floats a point");
    assert_fails(load_named("room.bin", &bytes_of(&room))?, "3 floats a point");
    assert_fails(load_named("scene.bin", &gltf_buffer)?, "holds integers");
    assert_fails(load_named("images.bin", &1u64.to_le_bytes())?, "they are in points3D.bin");
    assert_fails(
        read("# Camera list with one line of data per camera:\n1 PINHOLE 4 4 1 1 2 2\n"),
        "points3D",
    );
    Ok(())
}

#[apply(host_test!)]
fn colmap_tracks_of_any_length_are_stepped_over() -> Outcome {
    let mut binary = 3u64.to_le_bytes().to_vec();
    let mut text = String::new();
    for track_length in [2u8, 0, 5] {
        let x = f64::from(track_length);
        binary.extend(77u64.to_le_bytes());
        binary.extend([x, 2.0, 3.0].map(f64::to_le_bytes).concat());
        binary.extend([1, 0, 1]);
        binary.extend(0.5f64.to_le_bytes());
        binary.extend(u64::from(track_length).to_le_bytes());
        binary.extend([9; 8].repeat(track_length.into()));
        text += &format!("77 {x} 2 3 1 0 1 0.5{}\n", " 9 9".repeat(track_length.into()));
    }
    for model in [load_named("points3D.bin", &binary)??, load_named("points3D.txt", text.as_bytes())??] {
        let content = Content::of(&model)?;
        assert_eq!(content.verts, [2.0, 0.0, 5.0].map(|x| [x, 2.0, 3.0]));
        assert_eq!(content.colors, [[1.0 / 255.0, 0.0, 1.0 / 255.0]; 3]);
        assert_eq!(property(&model, "track_length")?, [2.0, 0.0, 5.0]);
        assert_eq!(property(&model, "id")?, [77.0; 3]);
    }
    assert_fails(read_as(&binary[..binary.len() - 1], Format::Colmap), "point 2: the file is truncated");
    assert_fails(read_as(&text[..text.len() - 3], Format::Colmap), "line 3: the point's track ends in half");

    let plain_table = load_named("points3d.txt", b"# X, Y, Z\n1, 2, 3\n")??;
    assert_eq!(Content::of(&plain_table)?.verts, [[1.0, 2.0, 3.0]]);
    Ok(())
}
