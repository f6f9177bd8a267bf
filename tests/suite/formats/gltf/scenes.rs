//! Nodes, accessors, side files and their limits.

use ferro3d::Device;
use ferro3d::io::{self, ReadOptions};
use serde_json::json;

use super::{CORNERS, buffer, changed, document};
use crate::Outcome;
use crate::checks::assert_fails;
use crate::formats::{Content, assert_near};

#[apply(host_test!)]
fn nodes_place_a_mesh_as_often_as_they_name_it() -> Outcome {
    let half = std::f32::consts::FRAC_1_SQRT_2;
    let model = changed(|root| {
        root["nodes"] = json!([
            { "translation": [0, 0, 5], "children": [1, 2] },
            { "mesh": 0, "rotation": [0, 0, half, half], "scale": [2, 1, 1] },
            { "mesh": 0, "matrix": [-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 7, 0, 0, 1] },
            { "mesh": 0 },
        ]);
    })?;
    // The mirrored copy is wound the other way, so that it still faces +z.
    let want = [
        [0.0, 0.0, 5.0],
        [0.0, 2.0, 5.0],
        [-1.0, 0.0, 5.0],
        [7.0, 0.0, 5.0],
        [7.0, 1.0, 5.0],
        [6.0, 0.0, 5.0],
    ];
    assert_near(Content::of(&model)?.triangles().as_flattened(), &want, 1e-6);
    Ok(())
}

#[apply(host_test!)]
fn strips_fans_points_and_sparse_accessors_are_read() -> Outcome {
    let with_mode = |mode: u32| {
        changed(|root| {
            root["meshes"][0]["primitives"][0] = json!({ "attributes": { "POSITION": 0 }, "mode": mode })
        })
    };
    assert_eq!(Content::of(&with_mode(5)?)?.faces, [[0, 1, 2], [2, 1, 3]]);
    assert_eq!(Content::of(&with_mode(6)?)?.faces, [[0, 1, 2], [0, 2, 3]]);
    assert_eq!(Content::of(&with_mode(0)?)?, Content { verts: CORNERS.into(), ..Content::default() });
    let chosen = changed(|root| root["meshes"][0]["primitives"][0]["mode"] = 0.into())?;
    assert_eq!(Content::of(&chosen)?.verts, CORNERS[..3]);
    let lines = with_mode(1)?;
    assert_eq!(Content::of(&lines)?.verts, CORNERS);
    assert!(lines.warnings[0].contains("only lines"));
    let sparse = changed(|root| {
        root["accessors"][0]["sparse"] = json!({
            "count": 1,
            "indices": { "bufferView": 1, "byteOffset": 2, "componentType": 5121 },
            "values": { "bufferView": 0, "byteOffset": 36 },
        });
    })?;
    assert_eq!(Content::of(&sparse)?.verts, [0, 1, 3, 3].map(|corner| CORNERS[corner]));
    Ok(())
}

#[apply(host_test!)]
fn side_files_are_local_and_a_missing_texture_is_a_warning() -> Outcome {
    let (folder, mut root) = (tempfile::tempdir()?, document());
    std::fs::write(folder.path().join("my data.bin"), buffer())?;
    image::RgbImage::from_pixel(2, 2, [255, 102, 0].into()).save(folder.path().join("Skin.png"))?;
    root["buffers"][0]["uri"] = "my%20data.bin".into();
    root["meshes"][0]["primitives"][0] =
        json!({ "attributes": { "POSITION": 0, "TEXCOORD_0": 0 }, "indices": 1, "material": 0 });
    let moved = json!({ "KHR_texture_transform": { "offset": [0.5, 0], "scale": [1, 0.25] } });
    root["materials"] = json!([{ "pbrMetallicRoughness": {
        "baseColorFactor": [0.5, 1, 1, 1],
        "baseColorTexture": { "index": 0, "extensions": moved },
    } }]);
    root["textures"] = json!([{ "source": 0 }]);
    let mut with_image = |uri: &str| {
        root["images"] = json!([{ "uri": uri }]);
        io::read_with(
            root.to_string().as_bytes(),
            &ReadOptions::default().with_folder(folder.path()),
            &Device::cpu(),
        )
    };
    let content = Content::of(&with_image("textures\\skin.PNG")?)?;
    assert_eq!(content.face_uvs, [Some([[0.5, 1.0], [1.5, 1.0], [0.5, 0.75]])]);
    // The factor is linear, and half of white is 0.735 in sRGB.
    assert_near(&content.face_colors, &[[0.735_357, 0.4, 0.0]], 1e-6);
    assert!(with_image("gone.png")?.warnings[0].contains("gone.png"));
    assert!(with_image("https://example.invalid/Skin.png")?.warnings[0].contains("nothing is fetched"));
    assert_fails(
        changed(|root| root["buffers"][0]["uri"] = "https://example.invalid/a.bin".into()),
        "nothing is fetched",
    );
    assert_fails(changed(|root| root["buffers"][0]["uri"] = "gone.bin".into()), "\"gone.bin\" was not found");
    Ok(())
}

#[apply(host_test!)]
fn bad_documents_are_refused() -> Outcome {
    let cases = [
        ("/accessors/0/count", json!(2), "mesh 0: index 2 is out of range"),
        ("/accessors/0/count", json!(4_000_000_000u64), "4000000000 rows do not fit"),
        ("/accessors/0/type", json!("SCALAR"), "needs 3"),
        ("/accessors/1/count", json!(4), "do not make whole triangles"),
        ("/bufferViews/0/byteLength", json!(u64::MAX), "outside its buffer"),
        ("/nodes/0/mesh", json!(9), "node 0: mesh index 9 is out of range"),
        ("/nodes/0", json!({ "children": [0] }), "may be a cycle"),
        ("/accessors/1/count", json!(2.5), "accessors[1].count: invalid type"),
        ("/accessors/1/componentType", json!(5120), "not an unsigned integer"),
        ("/scenes/0/nodes", json!({}), "scenes[0].nodes: invalid type"),
        ("/asset/version", json!("1.0"), "only 2"),
    ];
    for (place, value, cause) in cases {
        assert_fails(changed(|root| *root.pointer_mut(place).expect("it is there") = value), cause);
    }
    assert_fails(changed(|root| root["meshes"][0]["primitives"][0]["mode"] = 7.into()), "mode 7 is unknown");
    let vector_indices = json!({ "bufferView": 0, "componentType": 5121, "type": "VEC2", "count": 3 });
    assert_fails(changed(|root| root["accessors"][1] = vector_indices), "not SCALAR");
    assert_fails(changed(|root| root["nodes"][0] = json!({})), "its scene has no vertices");
    Ok(())
}

#[apply(host_test!)]
fn deep_and_much_repeated_nodes_meet_their_limits() -> Outcome {
    let nested = |depth: usize, copies: usize, options: ReadOptions| {
        let (mut root, groups) =
            (document(), (1..depth).map(|child| json!({ "children": vec![child; copies] })));
        root["nodes"] = groups.chain([json!({ "mesh": 0 })]).collect();
        io::read_with(root.to_string().as_bytes(), &options, &Device::cpu())
    };
    let limits = ReadOptions::default;
    assert_fails(nested(20_000, 1, limits()), "max_node_depth");
    assert_eq!(Content::of(&nested(20_000, 1, limits().with_max_node_depth(20_000))?)?.faces.len(), 1);
    assert_fails(nested(60, 2, limits()), "max_instances");
    assert_fails(nested(11, 2, limits().with_max_faces(1000)), "1024 faces are over the limit");
    Ok(())
}
