//! Skins, morph targets and GPU instances, and what they do to positions and normals.

use std::f32::consts::FRAC_1_SQRT_2;

use ferro3d::Device;
use ferro3d::glam::{Mat4, Vec3};
use ferro3d::io::{self, ReadOptions};
use serde_json::{Value, json};

use super::{CORNERS, add_accessor, add_attribute, changed, document, normals_of, primitive, push};
use crate::Outcome;
use crate::checks::assert_fails;
use crate::formats::{Content, assert_near};

/// A quarter turn about x, which takes y to z.
const QUARTER_TURN: [f32; 4] = [FRAC_1_SQRT_2, 0.0, 0.0, FRAC_1_SQRT_2];
const UP: [f32; 3] = [0.0, 0.0, 1.0];

/// Skins the mesh to two joints. The first moves it by 10 along z, and the second, its child, also turns it.
fn add_skin(root: &mut Value) {
    root["nodes"] = json!([
        { "mesh": 0, "skin": 0, "translation": [100, 0, 0] },
        { "translation": [0, 0, 12], "children": [2] },
        { "rotation": QUARTER_TURN, "translation": [0, 0, -2] },
    ]);
    let inverse_binds =
        [Mat4::from_translation(-2.0 * Vec3::Z), Mat4::IDENTITY].map(|matrix| matrix.to_cols_array());
    let inverse_binds = add_accessor(root, &inverse_binds);
    root["skins"] = json!([{ "joints": [1, 2], "inverseBindMatrices": inverse_binds }]);

    // The last vertex is shared between the sets, by weights that do not sum to 1. No joint has the index 9.
    add_attribute(root, "JOINTS_0", &[[0u8, 9, 9, 9], [0; 4], [0, 1, 0, 0], [0; 4]]);
    add_attribute(root, "JOINTS_1", &[[1u8; 4]; 4]);
    let first = [1f32, 0.0, 0.0, 0.0];
    add_attribute(root, "WEIGHTS_0", &[first, first, [0.0, 1.0, 0.0, 0.0], [0.49, 0.0, 0.0, 0.0]]);
    add_attribute(root, "WEIGHTS_1", &[[0f32; 4], [0.0; 4], [0.0; 4], [0.0, 0.0, 0.0, 0.49]]);
}

#[apply(host_test!)]
fn a_skinned_mesh_follows_its_joints_and_not_its_node() -> Outcome {
    let model = changed(|root| {
        add_skin(root);
        add_attribute(root, "NORMAL", &[UP; 4]);
    })?;
    let want = [[0.0, 0.0, 10.0], [1.0, 0.0, 10.0], [0.0, 0.0, 11.0], [1.0, 0.5, 10.5]];
    assert_near(&Content::of(&model)?.verts, &want, 1e-6);
    assert_near(&normals_of(&model)?[..3], &[UP, UP, [0.0, -1.0, 0.0]], 1e-6);

    let mirrored = changed(|root| {
        add_skin(root);
        root["nodes"][1]["scale"] = json!([-1, 1, 1]);
    })?;
    assert_eq!(Content::of(&mirrored)?.faces, [[0, 2, 1]]);
    Ok(())
}

#[apply(host_test!)]
fn bad_skins_are_refused() -> Outcome {
    let cases = [
        ("/skins/0/joints", json!([1]), "joint index 1 is out of range"),
        ("/skins/0/joints", json!([1, 2, 2]), "3 joints and 2 inverse bind matrices"),
        ("/skins/0/joints", json!([1, 7]), "skin 0: node index 7 is out of range"),
        ("/nodes/2", json!({ "children": [1] }), "may be a cycle"),
        ("/accessors/3/count", json!(3), "accessor 3 has 3 rows, where 4 are needed"),
    ];
    for (place, value, cause) in cases {
        let damaged = changed(|root| {
            add_skin(root);
            *root.pointer_mut(place).expect("it is there") = value;
        });
        assert_fails(damaged, cause);
    }
    Ok(())
}

#[apply(host_test!)]
fn morph_weights_come_from_the_node_or_else_the_mesh() -> Outcome {
    let model = changed(|root| {
        add_attribute(root, "NORMAL", &[UP; 4]);
        let lift = add_accessor(root, &[UP; 4]);
        let tilt = add_accessor(root, &[[2f32, 0.0, 0.0]; 4]);
        // This target has no buffer view, and moves only vertex 2, by the last corner.
        let sparse = json!({
            "count": 1,
            "indices": { "bufferView": 1, "byteOffset": 2, "componentType": 5121 },
            "values": { "bufferView": 0, "byteOffset": 36 },
        });
        let one = push(
            root,
            "accessors",
            json!({ "componentType": 5126, "type": "VEC3", "count": 4, "sparse": sparse }),
        );
        primitive(root)["targets"] = json!([{ "POSITION": lift, "NORMAL": tilt }, { "POSITION": one }]);
        root["meshes"][0]["weights"] = json!([0.5, 0]);
        root["nodes"] = json!([{ "mesh": 0, "scale": [1, 1, 4] }, { "mesh": 0, "weights": [0, -2] }]);
        root["scenes"][0]["nodes"] = json!([0, 1]);
    })?;
    let verts = Content::of(&model)?.verts;
    assert_eq!(verts[..4], CORNERS.map(|[x, y, _]| [x, y, 2.0]));
    assert_eq!(verts[4..], [CORNERS[0], CORNERS[1], [-2.0, -1.0, 0.0], CORNERS[3]]);

    // The morphed normal is (1, 0, 1), and stretching the mesh along z shortens a normal along it.
    let tilted = Vec3::new(1.0, 0.0, 0.25).normalize().to_array();
    let normals = normals_of(&model)?;
    assert_near(&[normals[0], normals[4]], &[tilted, UP], 1e-6);
    Ok(())
}

#[apply(host_test!)]
fn a_mirror_keeps_normals_on_the_side_that_faces_show() -> Outcome {
    let model = changed(|root| {
        add_attribute(root, "NORMAL", &[[0.6f32, 0.0, 0.8]; 4]);
        root["nodes"][0]["scale"] = json!([-3, 3, 3]);
    })?;
    assert_near(&normals_of(&model)?[..1], &[[-0.6, 0.0, 0.8]], 1e-6);
    Ok(())
}

#[apply(host_test!)]
fn each_gpu_instance_is_placed_within_its_node_and_counted() -> Outcome {
    let mut root = document();
    let attributes = json!({
        "TRANSLATION": add_accessor(&mut root, &[[0f32; 3], [5.0, 0.0, 0.0]]),
        "ROTATION": add_accessor(&mut root, &[QUARTER_TURN, [0.0, 0.0, 0.0, 1.0]]),
        "SCALE": add_accessor(&mut root, &[[1f32, 3.0, 1.0], [-1.0, 1.0, 1.0]]),
    });
    let extensions = json!({ "EXT_mesh_gpu_instancing": { "attributes": attributes } });
    root["nodes"][0] = json!({ "mesh": 0, "scale": [2, 2, 2], "extensions": extensions });
    let within = |options: ReadOptions| io::read_with(root.to_string().as_bytes(), &options, &Device::cpu());

    let want =
        [[0.0; 3], [2.0, 0.0, 0.0], [0.0, 0.0, 6.0], [10.0, 0.0, 0.0], [10.0, 2.0, 0.0], [8.0, 0.0, 0.0]];
    assert_near(Content::of(&within(ReadOptions::default())?)?.triangles().as_flattened(), &want, 1e-6);
    assert_fails(within(ReadOptions::default().with_max_instances(2)), "max_instances");
    assert_fails(within(ReadOptions::default().with_max_faces(1)), "max_faces");
    Ok(())
}

#[apply(host_test!)]
fn hidden_nodes_are_left_out_with_their_children() -> Outcome {
    let model = changed(|root| {
        let hidden = json!({ "KHR_node_visibility": { "visible": false } });
        root["nodes"] =
            json!([{ "mesh": 0, "children": [1] }, { "extensions": hidden, "children": [2] }, { "mesh": 0 }]);
    })?;
    assert_eq!(Content::of(&model)?.faces.len(), 1);
    assert_eq!(model.warnings, ["left out: hidden nodes"]);
    Ok(())
}

#[apply(host_test!)]
fn the_sets_of_joints_are_limited() -> Outcome {
    let with_sets = |count: usize| {
        changed(|root| {
            add_skin(root);
            let attributes = &mut primitive(root)["attributes"];
            for set in 2..count {
                attributes[format!("JOINTS_{set}")] = attributes["JOINTS_1"].clone();
                attributes[format!("WEIGHTS_{set}")] = attributes["WEIGHTS_1"].clone();
            }
        })
    };
    with_sets(16)?;
    assert_fails(with_sets(17), "at most 16 sets of joints");
    Ok(())
}
