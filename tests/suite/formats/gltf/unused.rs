//! Parts of a file that a model has no place for are reported, and never make it fail.

use std::io::Cursor;

use ferro3d::Device;
use ferro3d::io::{self, ReadOptions};
use serde_json::{Value, json};

use super::{add_attribute, changed, data_uri, document, primitive};
use crate::Outcome;
use crate::checks::assert_fails;
use crate::formats::{Content, read};

#[apply(host_test!)]
fn json_is_read_however_it_is_spelt() -> Outcome {
    let want = Content::of(&changed(|_| ())?)?;
    let text = document().to_string();
    let spellings: [(&str, &[u8]); 6] = [
        ("\"count\":4", b"\"count\":4.0"),
        ("5126", b"5.126e3"),
        ("\"mesh\":0", b"\"mesh\":0.0,\"skin\":null"),
        ("\"mesh\":0", b"\"mesh\":7,\"mesh\":0"),
        ("\"mesh\":0", b"\"mesh\":0,\"name\":\"W\xfcrfel\""),
        ("\"scenes\":[", b"\"scenes\":[{},"),
    ];
    for (usual, other) in spellings {
        let (before, after) = text.split_once(usual).ok_or(usual)?;
        let model = read([before.as_bytes(), other, after.as_bytes()].concat())?;
        assert_eq!((Content::of(&model)?, model.warnings.len()), (want.clone(), 0));
    }
    Ok(())
}

#[apply(host_test!)]
fn one_warning_lists_what_is_left_out() -> Outcome {
    let model = changed(|root| {
        root["animations"] = json!([{ "channels": [{ "sampler": 0, "target": { "path": "pointer" } }] }]);
        root["cameras"] = json!([{ "type": "perspective", "perspective": { "yfov": 1, "znear": 1 } }]);
        root["materials"] = json!([{ "normalTexture": { "index": 0 } }, { "emissiveFactor": [1, 0, 0] }]);
        root["extensionsUsed"] = json!(["KHR_lights_punctual", "KHR_texture_transform"]);
        primitive(root)["material"] = 0.into();
        add_attribute(root, "_TEMPERATURE", &[[20f32]; 4]);
    })?;
    let want = "left out: normal maps; animations; cameras; the attributes [\"_TEMPERATURE\"]; \
                the extensions [\"KHR_lights_punctual\"]";
    assert_eq!(model.warnings, [want]);
    Ok(())
}

#[apply(host_test!)]
fn an_unknown_required_extension_is_refused_only_if_it_may_change_the_shape() -> Outcome {
    let requiring = |name: &str, place: &str| {
        changed(|root| {
            root["materials"] = json!([{}]);
            root["extensionsRequired"] = json!([name]);
            root.pointer_mut(place).expect("it is there")["extensions"] = json!({ name: {} });
        })
    };
    for (name, place) in [("ACME_toon", "/materials/0"), ("EXT_lights_ies", "/nodes/0")] {
        assert!(requiring(name, place)?.warnings[0].contains(name));
    }
    for place in ["", "/meshes/0/primitives/0", "/bufferViews/0", "/nodes/0"] {
        assert_fails(requiring("ACME_squeeze", place), "needs the extension ACME_squeeze");
    }
    Ok(())
}

#[apply(host_test!)]
fn webp_is_decoded_and_other_image_formats_are_a_warning() -> Outcome {
    let mut webp = Cursor::new(Vec::new());
    image::RgbImage::from_pixel(2, 2, [255, 102, 0].into()).write_to(&mut webp, image::ImageFormat::WebP)?;
    let with_texture = |texture: Value| {
        changed(|root| {
            add_attribute(root, "TEXCOORD_0", &[[0.5f32; 2]; 4]);
            primitive(root)["material"] = 0.into();
            root["materials"] = json!([{ "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } } }]);
            root["images"] =
                json!([{ "uri": data_uri(webp.get_ref()) }, { "uri": data_uri(b"\xabKTX 20\xbb") }]);
            root["extensionsRequired"] = Vec::from_iter(
                texture["extensions"].as_object().into_iter().flatten().map(|entry| entry.0.clone()),
            )
            .into();
            root["textures"] = json!([texture]);
        })
    };

    let own = json!({ "extensions": { "EXT_texture_webp": { "source": 0 } } });
    let fallback = json!({ "source": 0, "extensions": { "KHR_texture_basisu": { "source": 1 } } });
    for texture in [own, fallback] {
        assert_eq!(Content::of(&with_texture(texture)?)?.face_colors, [[1.0, 0.4, 0.0]]);
    }
    for (extension, cause) in [("KHR_texture_basisu", "KTX2"), ("EXT_texture_avif", "EXT_texture_avif")] {
        let model = with_texture(json!({ "extensions": { extension: { "source": 1 } } }))?;
        assert_eq!((Content::of(&model)?.faces.len(), model.textures), (1, 0));
        assert!(model.warnings[0].contains(cause), "{:?}", model.warnings);
    }
    Ok(())
}

/// A document whose triangle has this image, at the coordinates `TEXCOORD_0`.
fn with_image(image: &[u8]) -> Value {
    let mut root = super::document();
    add_attribute(&mut root, "TEXCOORD_0", &[[0.5f32; 2]; 4]);
    primitive(&mut root)["material"] = 0.into();
    root["materials"] = json!([{ "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } } }]);
    root["textures"] = json!([{ "source": 0 }]);
    root["images"] = json!([{ "uri": data_uri(image) }]);
    root
}

#[apply(host_test!)]
fn a_texture_without_its_coordinates_is_a_warning() -> Outcome {
    let mut root = with_image(b"unread");
    root["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["texCoord"] = 1.into();
    let warnings = super::read(root.to_string())?.warnings;
    assert!(warnings.iter().any(|warning| warning.contains("have no TEXCOORD_1")), "{warnings:?}");
    Ok(())
}

#[apply(host_test!)]
fn a_gif_frame_far_over_the_limit_on_pixels_is_not_decoded() -> Outcome {
    // The canvas has one pixel, and the frame claims 8,192 by 8,192.
    let gif = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\0\x20\0\x20\0\x02\x02\x44\x01\0;";
    let options = ReadOptions::default().with_max_texture_pixels(100);
    let warnings = io::read_with(with_image(gif).to_string().as_bytes(), &options, &Device::cpu())?.warnings;
    assert!(warnings.iter().any(|warning| warning.contains("Memory limit")), "{warnings:?}");
    Ok(())
}
