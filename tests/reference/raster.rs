//! Rasterizing in NDC, and interpolating.

use ferro3d::{Data, RasterizationSettings, interpolate_face_attributes, rasterize_meshes};
use serde_json::Value;

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};
use crate::structures::meshes;

pub fn settings(args: &Value) -> Outcome<RasterizationSettings> {
    let mut settings = RasterizationSettings::new(args.image_size()?);
    for (name, _) in args.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        settings = match &name[..] {
            "image_size" => settings,
            "blur_radius" => settings.with_blur_radius(args.parse(name)?),
            "faces_per_pixel" => settings.with_faces_per_pixel(args.parse(name)?),
            "perspective_correct" => settings.with_perspective_correct(args.parse(name)?),
            "clip_barycentric_coords" => settings.with_clip_barycentric_coords(args.parse(name)?),
            "cull_backfaces" => settings.with_cull_backfaces(args.parse(name)?),
            "z_clip_value" => settings.with_z_clip_value(args.parse(name)?),
            _ => return Err(format!("unknown setting {name}").into()),
        };
    }
    Ok(settings)
}

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    Ok(Some(match op {
        "rasterize_meshes" => {
            let fragments = rasterize_meshes(&meshes(t)?, &settings(&t.args)?)?;
            vec![
                ("pix_to_face", fragments.pix_to_face()?),
                ("zbuf", fragments.zbuf().share()),
                ("bary_coords", fragments.bary_coords().share()),
                ("dists", fragments.dists().share()),
            ]
        }
        "interpolate_face_attributes" => {
            let values = interpolate_face_attributes(
                t.get("pix_to_face")?,
                t.get("barycentric_coords")?,
                t.get("face_attributes")?,
            );
            vec![("values", values?)]
        }
        _ => return Ok(None),
    }))
}
