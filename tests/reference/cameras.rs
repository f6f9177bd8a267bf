//! Poses, projections and their inverses.

use ferro3d::{
    Array, Calibrated, Cameras, Data, Fisheye, FovOrthographic, FovPerspective, ImageSize, Lens, LookAt,
    PixelCenter, look_at_view_transform,
};

use crate::Outcome;
use crate::case::{Args, Inputs, Outputs};

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    Ok(Some(match op {
        "look_at_view_transform" => {
            let view = match t.optional("eye") {
                Some(eye) => LookAt::from_eye(eye).with_up(t.get("up")?),
                None => LookAt::from_angles(t.get("dist")?, t.get("elev")?, t.get("azim")?),
            };
            let view = if t.args["degrees"] == false { view.in_radians() } else { view };
            let (rotation, translation) = look_at_view_transform(&view.with_at(t.get("at")?), t.device)?;
            vec![("R", rotation), ("T", translation)]
        }
        "camera_matrices" => {
            let cameras = cameras(t)?;
            vec![
                ("world_to_view", cameras.world_to_view_matrix()?),
                ("projection", cameras.projection_matrix()?),
                ("full_projection", cameras.full_projection_matrix()?),
                ("center", cameras.centers()?),
            ]
        }
        "transform_points" => {
            let (cameras, points) = (cameras(t)?, t.get("points")?);
            vec![
                ("view", cameras.transform_points_view(points)?),
                ("projected", cameras.transform_points(points)?),
                ("ndc", cameras.transform_points_ndc(points)?),
                ("screen", cameras.transform_points_screen(points, &[t.args.image_size()?])?),
            ]
        }
        "unproject_points" if t.args.parse("world_coordinates")? => {
            vec![("points", cameras(t)?.unproject_points(t.get("xy_depth")?)?)]
        }
        "unproject_points" => vec![("points", cameras(t)?.unproject_points_to_view(t.get("xy_depth")?)?)],
        "fisheye_transform_points" => vec![("projected", fisheye(t)?.transform_points(t.get("points")?)?)],
        "fisheye_unproject_points" => vec![("points", fisheye(t)?.unproject_points(t.get("xy_depth")?)?)],
        "cameras_from_opencv_projection" => from_opencv(t)?,
        "opencv_from_cameras_projection" => {
            let lens = Calibrated::perspective(t.get("focal_length")?, t.get("principal_point")?);
            let opencv = Cameras::new(t.get("R")?, t.get("T")?, lens)?
                .to_opencv(&image_sizes(t)?, PixelCenter::Half)?;
            vec![("R", opencv.rotation), ("tvec", opencv.tvec), ("camera_matrix", opencv.camera_matrix)]
        }
        _ => return Ok(None),
    }))
}

pub fn cameras<A: Data>(t: &Inputs<'_, A>) -> Outcome<Cameras<A>> {
    let pair = |x: &str, y: &str| -> Outcome<A> {
        let column = |name| -> Outcome<A> { Ok(t.get(name)?.reshape(&[t.get(name)?.shape()[0], 1])?) };
        Ok(A::concat(&[&column(x)?, &column(y)?], 1)?)
    };
    let lens: Lens<A> = match &t.args.parse::<String>("cameras")?[..] {
        "FoVPerspectiveCameras" => FovPerspective::default()
            .with_fov(t.get("fov")?)
            .with_aspect_ratio(t.get("aspect_ratio")?)
            .with_planes(t.get("znear")?, t.get("zfar")?)
            .into(),
        "FoVOrthographicCameras" => FovOrthographic::default()
            .with_extent(&pair("min_x", "min_y")?, &pair("max_x", "max_y")?)
            .with_scale(t.get("scale_xyz")?)
            .with_planes(t.get("znear")?, t.get("zfar")?)
            .into(),
        kind => {
            let (focal_length, principal_point) = (t.get("focal_length")?, t.get("principal_point")?);
            let lens = match kind {
                "PerspectiveCameras" => Calibrated::perspective(focal_length, principal_point),
                "OrthographicCameras" => Calibrated::orthographic(focal_length, principal_point),
                _ => return Err(format!("unknown cameras {kind}").into()),
            };
            if t.args.parse::<Option<bool>>("in_ndc")?.unwrap_or(true) {
                lens
            } else {
                lens.in_pixels(&[t.args.image_size()?])
            }
            .into()
        }
    };
    Ok(Cameras::new(t.get("R")?, t.get("T")?, lens)?)
}

/// At the origin, since these cases are in view space.
fn fisheye<A: Data>(t: &Inputs<'_, A>) -> Outcome<Cameras<A>> {
    let mut lens = Fisheye::new(t.get("focal_length")?, t.get("principal_point")?);
    if t.args.parse("use_radial")? {
        lens = lens.with_radial_params(t.get("radial_params")?);
    }
    if t.args.parse("use_tangential")? {
        lens = lens.with_tangential_params(t.get("tangential_params")?);
    }
    if t.args.parse("use_thin_prism")? {
        lens = lens.with_thin_prism_params(t.get("thin_prism_params")?);
    }
    let identity = Array::from_slice(&ferro3d::glam::Mat3::IDENTITY.to_cols_array(), &[1, 3, 3], t.device)?;
    Ok(Cameras::new(&A::from_array(&identity)?, &A::from_array(&Array::zeros(&[1, 3], t.device)?)?, lens)?)
}

fn image_sizes<A: Data>(t: &Inputs<'_, A>) -> Outcome<Vec<ImageSize>> {
    Ok(t.counts("image_size")?.chunks(2).map(|size| ImageSize { width: size[1], height: size[0] }).collect())
}

fn from_opencv<A: Data>(t: &Inputs<'_, A>) -> Outcome<Outputs<A>> {
    let sizes = image_sizes(t)?;
    let cameras = Cameras::from_opencv(
        t.get("R")?,
        t.get("tvec")?,
        t.get("camera_matrix")?,
        &sizes,
        PixelCenter::Half,
    )?;
    let Lens::Calibrated(lens) = cameras.lens() else { return Err("the lens is not calibrated".into()) };
    Ok(vec![
        ("R", cameras.rotation().share()),
        ("T", cameras.translation().share()),
        ("focal_length", lens.focal_length(t.device)?),
        ("principal_point", lens.principal_point(t.device)?),
        ("screen", cameras.transform_points_screen(t.get("points")?, &sizes)?),
    ])
}
