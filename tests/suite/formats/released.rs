//! What the first release saved must open whole. `tests/suite/released/README.md` says how the files were made.

use std::collections::BTreeMap;

use ferro3d::{Data, Device, MeshIndex, Pointclouds, io};

use super::{Content, assert_near, fixture, mesh_of};
use crate::Outcome;

const FOLDER: &str = "tests/suite/released";

/// What the first release read from one of its own files.
#[derive(serde::Deserialize)]
struct Recorded {
    #[serde(flatten)]
    content: Content,
    /// JSON has `null` in place of NaN.
    properties: BTreeMap<String, Vec<Option<f64>>>,
}

#[apply(host_test!)]
fn models_in_every_format_hold_what_they_held() -> Outcome {
    let recorded: BTreeMap<String, Recorded> =
        serde_json::from_slice(&std::fs::read(format!("{FOLDER}/contents.json"))?)?;
    assert_eq!(recorded.len(), 24);
    for (name, Recorded { content: want, properties }) in recorded {
        crate::harness::at_case(&name);
        let model = io::load(format!("{FOLDER}/models/{name}"), &Device::cpu())?;
        assert_eq!(model.warnings, [""; 0]);

        let got = Content::of(&model)?;
        assert_eq!((got.verts, got.faces, got.face_uvs), (want.verts, want.faces, want.face_uvs));
        assert_near(&got.colors, &want.colors, 1e-6);
        assert_near(&got.face_colors, &want.face_colors, 1e-6);
        assert_near(&got.normals, &want.normals, 1e-6);

        for (name, want) in properties {
            let got = model.vertex_properties.iter().find(|property| property.name == name).ok_or(name)?;
            // They were all saved as floats, which also hides the rounding of the JSON parser.
            let got = got.values.iter().map(|&value| (!value.is_nan()).then_some(value as f32));
            assert!(got.eq(want.iter().map(|value| value.map(|value| value as f32))));
        }
    }
    Ok(())
}

#[apply(host_test!)]
fn rendered_views_lead_back_to_their_model() -> Outcome {
    let cpu = Device::cpu();
    let surface = MeshIndex::new(mesh_of(&fixture("colors_0_1.obj")?)?)?;
    let capture = io::load_capture(format!("{FOLDER}/views/cameras.json"), &cpu)?;
    assert_eq!(capture.views.len(), 3);
    assert!(capture.missing.is_empty() && capture.warnings.is_empty());

    for view in &capture.views {
        assert!(view.angles.is_some() && view.mask_path.is_some());
        assert_eq!(io::load_image(&view.image_path, &cpu)?.shape()[..2], [16, 24]);

        let depths =
            io::load_npy(view.depth_path.as_ref().ok_or("no depths")?, &cpu)?.reshape(&[1, 16, 24])?;
        let seen = Pointclouds::from_depths(&depths, None, &view.camera(&cpu)?)?;
        let squared_distances = surface.closest_points(seen.points_packed())?.dists.to_vec::<f32>()?;
        assert!(squared_distances.len() > 10);
        assert!(squared_distances.iter().all(|&squared| squared < 1e-8), "{squared_distances:?}");
    }
    Ok(())
}
