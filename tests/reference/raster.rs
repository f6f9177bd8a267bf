//! Rasterizing in NDC, interpolating and compositing.

use ferro3d::*;
use serde_json::Value;

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};
use crate::structures::{clouds, meshes};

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

pub fn point_settings<A: Data>(args: &Value, radius: Param<A>) -> Outcome<PointsRasterizationSettings<A>> {
    let settings = PointsRasterizationSettings::new(args.image_size()?).with_radius(radius);
    Ok(settings.with_points_per_pixel(args.parse("points_per_pixel")?))
}

/// For each place in the result of moving axis `from` to `to`, the place it comes from.
fn moved_axis(shape: &[usize], from: usize, to: usize, device: &Device) -> Result<Array> {
    let mut axes = Vec::from_iter(
        (0..shape.len()).map(|axis| (shape[axis], shape[axis + 1..].iter().product::<usize>())),
    );
    let moved = axes.remove(from);
    axes.insert(to, moved);
    let places = axes.iter().fold(vec![0], |places, &(len, stride)| {
        places.iter().flat_map(|place| (0..len).map(move |index| place + (index * stride) as i32)).collect()
    });
    Array::from_slice(&places, &Vec::from_iter(axes.iter().map(|axis| axis.0)), device)
}

fn move_axis<A: Data>(data: &A, from: usize, to: usize, device: &Device) -> Result<A> {
    let sources = moved_axis(&data.shape(), from, to, device)?;
    data.reshape(&[sources.len()])?.gather(&A::from_array(&sources)?)
}

/// PyTorch3D's compositors have layers and channels before the pixels, and ours after.
fn composite<A: Data>(t: &Inputs<'_, A>, compositor: fn(&A, &A, &A) -> Result<A>) -> Outcome<Outputs<A>> {
    let idx = t.get("pointsidx")?.to_array()?;
    let (ids, sources) = (idx.to_vec::<i32>()?, moved_axis(idx.shape(), 1, 3, t.device)?);
    let ids = Vec::from_iter(sources.to_vec::<i32>()?.into_iter().map(|place| ids[place as usize]));
    let idx = A::from_array(&Array::from_slice(&ids, sources.shape(), t.device)?)?;
    let images = compositor(
        &idx,
        &move_axis(t.get("alphas")?, 1, 3, t.device)?,
        &move_axis(t.get("pt_clds")?, 0, 1, t.device)?,
    )?;
    Ok(vec![("images", move_axis(&images, 3, 1, t.device)?)])
}

fn points<A: Data>(t: &Inputs<'_, A>) -> Outcome<Outputs<A>> {
    let clouds = clouds(t)?;
    let radius = match t.optional("radius") {
        Some(padded) => {
            (&padded.reshape(&[padded.shape().iter().product()])?.gather(&clouds.padded_to_packed_idx()?)?)
                .into()
        }
        None => t.args.parse::<f32>("radius")?.into(),
    };
    let fragments = rasterize_points(&clouds, &point_settings(&t.args, radius)?)?;
    Ok(vec![
        ("idx", fragments.idx()?),
        ("zbuf", fragments.zbuf().share()),
        ("dists", fragments.dists().share()),
    ])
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
        "rasterize_points" => points(t)?,
        "alpha_composite" => composite(t, alpha_composite)?,
        "norm_weighted_sum" => composite(t, norm_weighted_sum)?,
        "weighted_sum" => composite(t, weighted_sum)?,
        _ => return Ok(None),
    }))
}
