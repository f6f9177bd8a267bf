//! Draco and meshopt. `files/gltf/README.md` says how the files were made.

use ferro3d::Device;
use ferro3d::glam::Vec3;
use ferro3d::io::{self, Model, ReadOptions};
use serde_json::{Value, json};

use super::{changed, data_uri, normals_of};
use crate::Outcome;
use crate::checks::{assert_fails, seeded};
use crate::formats::{Content, assert_near, fixture, read};

const DRACO: [&str; 2] = ["sheets_draco_edgebreaker", "sheets_draco_sequential"];
const MESHOPT: [&str; 2] = ["sheets_meshopt_ext", "sheets_meshopt_khr"];
const POINTS: &str = "sheet_draco_points";

fn load(name: &str) -> ferro3d::Result<Model> {
    fixture(&format!("gltf/{name}.glb"))
}

/// The JSON of one of the files, and its binary chunk.
fn chunks(name: &str) -> Outcome<(Value, Vec<u8>)> {
    let file = std::fs::read(format!("tests/suite/files/gltf/{name}.glb"))?;
    let json_len = u32::from_le_bytes(file[12..16].try_into()?) as usize;
    let (json, rest) = file[20..].split_at(json_len);
    Ok((serde_json::from_slice(json)?, rest[8..].to_vec()))
}

fn read_chunks(mut root: Value, binary: &[u8]) -> ferro3d::Result<Model> {
    root["buffers"][0]["uri"] = data_uri(binary).into();
    read(root.to_string())
}

/// For each of `verts`, the index of the nearest of `originals`. Compression reorders them.
fn nearest(verts: &[[f32; 3]], originals: &[[f32; 3]]) -> Vec<usize> {
    let nearest_to = |vertex: &[f32; 3]| {
        let distance = |at: &usize| Vec3::from(originals[*at]).distance(Vec3::from(*vertex));
        (0..originals.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).expect("there are vertices")
    };
    verts.iter().map(nearest_to).collect()
}

fn picked<T: Copy>(values: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| values[index]).collect()
}

/// The faces with each vertex renamed, in an order that depends neither on theirs nor on their first corners.
fn sorted_faces(content: &Content, names: &[usize]) -> Vec<[usize; 3]> {
    let turned = |face: &[i32; 3]| {
        let [a, b, c] = face.map(|corner| names[corner as usize]);
        [a, b, c].min([b, c, a]).min([c, a, b])
    };
    let mut faces = Vec::from_iter(content.faces.iter().map(turned));
    faces.sort_unstable();
    faces
}

#[apply(host_test!)]
fn compressed_meshes_match_their_original() -> Outcome {
    let original = load("sheets")?;
    let want = Content::of(&original)?;
    let uvs_of = |model: &Model| model.uvs.as_ref().expect("it has UVs").verts_uvs.to_rows::<f32, 2>();

    for name in DRACO.into_iter().chain(MESHOPT) {
        let model = load(name)?;
        let got = Content::of(&model)?;
        let order = nearest(&got.verts, &want.verts);
        assert_eq!(sorted_faces(&got, &order), sorted_faces(&want, &Vec::from_iter(0..72)), "{name}");
        // The tolerances are those of the quantization, which is coarsest in rotations and normals.
        assert_near(&got.verts, &picked(&want.verts, &order), 1e-3);
        assert_near(&got.colors, &picked(&want.colors, &order), 4e-3);
        assert_near(&uvs_of(&model)?, &picked(&uvs_of(&original)?, &order), 1e-3);
        assert_near(&normals_of(&model)?, &picked(&normals_of(&original)?, &order), 1e-2);
        assert_eq!(model.warnings, [""; 0]);
    }
    Ok(())
}

#[apply(host_test!)]
fn draco_points_make_a_cloud() -> Outcome {
    let want = Content::of(&load("sheets")?)?;
    let got = Content::of(&load(POINTS)?)?;
    let mut order = nearest(&got.verts, &want.verts);
    assert_near(&got.verts, &picked(&want.verts, &order), 1e-4);
    assert_eq!((got.colors, got.faces.len()), (picked(&want.colors, &order), 0));
    order.sort_unstable();
    assert_eq!(order, Vec::from_iter(0..36));
    Ok(())
}

#[apply(host_test!)]
fn meshopt_index_sequences_are_read_and_fallback_buffers_are_not() -> Outcome {
    // After the header, each byte is a difference from the last index: 4 * n for n above it, and 4 * n - 2 below.
    let stream = [0xd1, 12, 6, 4, 0, 0, 0, 0];
    for (stride, component_type) in [(2, 5123), (4, 5125)] {
        let model = changed(|root| {
            let compressed =
                json!({ "buffer": 1, "byteLength": 8, "byteStride": stride, "count": 3, "mode": "INDICES" });
            let extensions = json!({ "EXT_meshopt_compression": compressed });
            root["bufferViews"][1] =
                json!({ "buffer": 2, "byteLength": 3 * stride, "extensions": extensions });
            root["accessors"][1]["componentType"] = component_type.into();
            let fallback = json!({ "EXT_meshopt_compression": { "fallback": true } });
            root["buffers"] = json!([
                root["buffers"][0],
                { "byteLength": 8, "uri": data_uri(&stream) },
                { "byteLength": 12, "uri": "absent.bin", "extensions": fallback },
            ]);
        })?;
        assert_eq!((Content::of(&model)?.faces, model.warnings.len()), (vec![[3, 1, 2]], 0));
    }
    Ok(())
}

#[apply(host_test!)]
fn limits_hold_for_compressed_data() -> Outcome {
    let limits = ReadOptions::default;
    for name in DRACO.into_iter().chain(MESHOPT) {
        let path = format!("tests/suite/files/gltf/{name}.glb");
        let within = |options: ReadOptions| io::load_with(&path, &options, &Device::cpu());
        within(limits().with_max_vertices(72).with_max_faces(100))?;
        assert_fails(within(limits().with_max_vertices(71)), "max_vertices");
        assert_fails(within(limits().with_max_faces(99)), "max_faces");
    }

    // Accessors that understate what Draco data holds do not get it past the limits.
    let understated = |count: usize, options: ReadOptions| -> Outcome<_> {
        let (mut root, binary) = chunks(DRACO[0])?;
        root["accessors"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(|accessor| accessor["count"] = count.into());
        root["buffers"][0]["uri"] = data_uri(&binary).into();
        Ok(io::read_with(root.to_string().as_bytes(), &options, &Device::cpu()))
    };
    assert_eq!(Content::of(&understated(30, limits())??)?.faces.len(), 100);
    assert_fails(understated(30, limits().with_max_faces(99))?, "max_faces");
    assert_fails(understated(3, limits())?, "more than its accessors declare");

    // A view may be larger than the accessors that use it, but not without bound.
    let (mut root, mut binary) = chunks(MESHOPT[0])?;
    binary.resize(4096, 0);
    root["buffers"][0]["uri"] = data_uri(&binary).into();
    let view = &mut root["bufferViews"][0]["extensions"]["EXT_meshopt_compression"];
    view["byteLength"] = 4096.into();
    view["count"] = 100_000.into();
    let options = limits().with_max_vertices(72).with_max_faces(100);
    assert_fails(
        io::read_with(root.to_string().as_bytes(), &options, &Device::cpu()),
        "decompresses to 800000 bytes",
    );
    Ok(())
}

#[apply(host_test!)]
fn bad_descriptions_of_compressed_data_are_refused() -> Outcome {
    let meshopt = "/bufferViews/3/extensions/EXT_meshopt_compression";
    let draco = "/meshes/0/primitives/0/extensions/KHR_draco_mesh_compression";
    let cases = [
        (MESHOPT[0], format!("{meshopt}/count"), json!(4_000_000_000u64), "cannot hold 4000000000 elements"),
        (MESHOPT[0], format!("{meshopt}/count"), json!(35), "36 rows do not fit"),
        (MESHOPT[0], format!("{meshopt}/byteStride"), json!(10), "36 elements of 10 bytes"),
        (MESHOPT[0], format!("{meshopt}/filter"), json!("SIEVE"), "the filter \"SIEVE\""),
        (
            MESHOPT[0],
            format!("{meshopt}/byteLength"),
            json!(100),
            "buffer view 3: its meshopt data is damaged",
        ),
        (MESHOPT[0], format!("{meshopt}/buffer"), json!(1), "only a fallback"),
        (DRACO[0], format!("{draco}/attributes/NORMAL"), json!(9), "no attribute 9"),
        (DRACO[0], "/bufferViews/0/byteLength".to_owned(), json!(100), "Draco data is damaged"),
        (DRACO[0], "/accessors/0/count".to_owned(), json!(u64::MAX), "max_faces"),
    ];
    for (name, place, value, cause) in cases {
        let (mut root, binary) = chunks(name)?;
        *root.pointer_mut(&place).expect("it is there") = value;
        assert_fails(read_chunks(root, &binary), cause);
    }
    Ok(())
}

#[apply(host_test!)]
fn damaged_streams_never_panic() -> Outcome {
    let rng = &mut seeded(1);
    for name in DRACO.into_iter().chain(MESHOPT).chain([POINTS]) {
        let (root, original) = chunks(name)?;
        let mut refused = 0;
        for _ in 0..400 {
            let mut binary = original.clone();
            for _ in 0..rng.usize(1..4) {
                binary[rng.usize(..original.len())] = rng.u8(..);
            }
            refused += usize::from(read_chunks(root.clone(), &binary).is_err());
        }
        assert!((20..400).contains(&refused), "{name}: {refused}");
    }
    Ok(())
}
