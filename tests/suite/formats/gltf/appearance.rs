//! Colours, samplers, opacity and sides, as they are read and as they are written.

use std::io::Cursor;

use ferro3d::io::{self, Encoding, Format, Model};
use ferro3d::*;
use serde_json::{Value, json};

use super::{add_attribute, changed, data_uri, primitive};
use crate::checks::assert_fails;
use crate::formats::{Content, assert_near, fixture, mesh_of, read, written};
use crate::{Outcome, harness};

/// The linear values of the sRGB colour `[0.2, 0.5, 0.8]`.
const LINEAR: [f32; 3] = [0.033_104_8, 0.214_041_1, 0.603_827_3];

fn with_material(material: Value, change: impl FnOnce(&mut Value)) -> Result<Model> {
    changed(|root| {
        root["materials"] = json!([material]);
        primitive(root)["material"] = 0.into();
        change(root);
    })
}

fn json_of(model: &impl io::Savable) -> Outcome<Value> {
    Ok(serde_json::from_slice(&written(model, Format::Gltf, Encoding::Ascii)?)?)
}

/// The unlit picture of the triangle, from its front or its back.
fn picture(model: &Model, azimuth: f32) -> Outcome<Vec<[f32; 4]>> {
    let cameras = Cameras::orbit(2.5, 0.0, azimuth, &Device::cpu())?;
    Ok(MeshRenderer::new(32, HardUnlitShader::default()).render(mesh_of(model)?, &cameras)?.to_rows()?)
}

#[apply(host_test!)]
fn factors_and_vertex_colours_are_linear_in_the_file() -> Outcome {
    let [red, green, blue] = LINEAR;
    let painted = with_material(
        json!({ "pbrMetallicRoughness": { "baseColorFactor": [red, green, blue, 1] } }),
        |_| (),
    )?;
    assert_near(&Content::of(&painted)?.face_colors, &[[0.2, 0.5, 0.8]], 1e-6);
    let factor = json_of(&painted)?["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"].take();
    assert_near(&[serde_json::from_value(factor)?], &[[red, green, blue, 1.0]], 1e-6);

    let colored = changed(|root| add_attribute(root, "COLOR_0", &[LINEAR; 4]))?;
    for model in [&colored, &read(written(&colored, Format::Glb, Encoding::Binary)?)?] {
        assert_near(&Content::of(model)?.colors, &[[0.2, 0.5, 0.8]; 4], 1e-6);
    }
    Ok(())
}

#[apply(host_test!)]
fn a_saved_model_is_drawn_as_it_was() -> Outcome {
    let mut png = Cursor::new(Vec::new());
    image::RgbaImage::from_fn(3, 2, |x, y| [100 * x as u8, 200 * y as u8, 90, 60 + 90 * x as u8].into())
        .write_to(&mut png, image::ImageFormat::Png)?;
    let cases = [
        (json!({}), json!({})),
        (json!({ "doubleSided": true }), json!({ "wrapS": 33071, "wrapT": 33648 })),
        (json!({ "alphaMode": "MASK", "alphaCutoff": 0.3 }), json!({ "magFilter": 9728 })),
        (json!({ "alphaMode": "BLEND" }), json!({ "wrapT": 33071 })),
    ];

    let mut pictures = Vec::new();
    for (mut material, sampler) in cases {
        harness::at_case(format!("{material} {sampler}"));
        material["pbrMetallicRoughness"] = json!({ "baseColorTexture": { "index": 0 } });
        let is_double_sided = material["doubleSided"] == true;
        let model = with_material(material, |root| {
            add_attribute(root, "TEXCOORD_0", &[[-1f32, -1.0], [2.0, -1.0], [-1.0, 2.0], [0.0, 0.0]]);
            add_attribute(
                root,
                "COLOR_0",
                &[[1f32; 4], [0.5, 1.0, 0.2, 0.7], [1.0, 0.3, 1.0, 1.0], [1.0; 4]],
            );
            root["images"] = json!([{ "uri": data_uri(png.get_ref()) }]);
            root["samplers"] = json!([sampler]);
            root["textures"] = json!([{ "source": 0, "sampler": 0 }]);
        })?;
        assert!(io::write(Vec::new(), &model, Format::Glb)?.is_empty());

        let copy = read(written(&model, Format::Glb, Encoding::Binary)?)?;
        let front = picture(&model, 0.0)?;
        assert_near(&picture(&copy, 0.0)?, &front, 1e-5);
        assert_eq!(picture(&copy, 180.0)?.iter().any(|pixel| pixel[3] > 0.0), is_double_sided);
        assert!(!pictures.contains(&front));
        pictures.push(front);
    }
    assert_fails(with_material(json!({ "alphaMode": "DITHER" }), |_| ()), "alpha mode \"DITHER\"");
    Ok(())
}

#[apply(host_test!)]
fn a_bare_mesh_is_saved_smooth_and_matt_and_comes_back_bare() -> Outcome {
    let sphere = ico_sphere(1, &Device::cpu())?;
    let root = json_of(&sphere)?;
    assert_eq!(
        root["materials"],
        json!([{ "pbrMetallicRoughness": { "metallicFactor": 0 }, "doubleSided": true }])
    );

    let copy = read(root.to_string())?;
    let copy = mesh_of(&copy)?;
    assert!(copy.textures().is_none() && copy.has_normals());
    assert_eq!(copy.verts_packed().to_vec::<f32>()?, sphere.verts_packed().to_vec::<f32>()?);
    assert_near::<3>(
        &copy.verts_normals_packed()?.to_rows()?,
        &sphere.verts_normals_packed()?.to_rows()?,
        1e-6,
    );
    Ok(())
}

#[apply(host_test!)]
fn vertices_are_split_by_the_values_of_their_uvs() -> Outcome {
    let square =
        "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nvt -0 0\nvt 1 1\nvt 0.5 1\n";
    for (second_face, vertex_count) in [("f 1/5 3/6 4/4", 4), ("f 1/5 3/7 4/4", 5)] {
        let model = read(format!("{square}f 1/1 2/2 3/3\n{second_face}\n"))?;
        assert_eq!(
            Content::of(&read(written(&model, Format::Glb, Encoding::Binary)?)?)?.verts.len(),
            vertex_count
        );
    }
    Ok(())
}

#[apply(host_test!)]
fn files_of_the_first_release_keep_their_colours() -> Outcome {
    let released = |name: &str| io::load(format!("tests/suite/released/{name}"), &Device::cpu());
    let colored = released("colored.glb")?;
    assert_near(&Content::of(&colored)?.colors, &Content::of(&released("colored.ply")?)?.colors, 1e-6);
    assert!(Content::of(&colored)?.colors.contains(&[0.2, 0.4, 0.8]));
    for azimuth in [0.0, 180.0] {
        assert_near(&picture(&colored, azimuth)?, &picture(&released("colored.ply")?, azimuth)?, 1e-6);
    }

    assert_near(
        &Content::of(&released("painted.glb")?)?.face_colors,
        &[[0.2, 0.4, 0.8], [0.6, 0.4, 0.2]],
        1e-6,
    );
    // Saving sorted the faces by their material.
    let textured = Content::of(&fixture("two_materials/model.obj")?)?;
    let saved = Content::of(&released("textured.glb")?)?;
    let painted_faces =
        |content: &Content| Vec::from_iter(content.triangles().into_iter().zip(content.face_colors.clone()));
    assert_eq!(saved.faces.len(), textured.faces.len());
    assert!(painted_faces(&saved).iter().all(|face| painted_faces(&textured).contains(face)));
    Ok(())
}
