//! Whole images.

use ferro3d::*;

use crate::case::{Args, Inputs, Outputs};
use crate::structures::{clouds, meshes};
use crate::{Outcome, raster};

pub fn run<A: Data>(op: &str, t: &Inputs<'_, A>) -> Outcome<Option<Outputs<A>>> {
    let images = match op {
        "mesh_renderer" => MeshRenderer::new(raster::settings(&t.args["raster_settings"])?, shader(t)?)
            .render(&textured(t)?, &cameras(t)?)?,
        "points_renderer" => points_renderer(t)?.render(&clouds(t)?, &cameras(t)?)?,
        _ => return Ok(None),
    };
    Ok(Some(vec![("images", images)]))
}

fn points_renderer<A: Data>(t: &Inputs<'_, A>) -> Outcome<PointsRenderer<A>> {
    let (settings, args) = (&t.args["raster_settings"], &t.args["compositor"]);
    let compositors =
        [("AlphaCompositor", Compositor::Alpha), ("NormWeightedCompositor", Compositor::NormWeighted)];
    let settings = raster::point_settings(settings, settings.parse::<f32>("radius")?.into())?;
    let renderer = PointsRenderer::new(settings, args.choose("type", &compositors)?);
    Ok(args
        .parse::<Option<[f32; 3]>>("background_color")?
        .into_iter()
        .fold(renderer, PointsRenderer::with_background_color))
}

fn cameras<A: Data>(t: &Inputs<'_, A>) -> Outcome<Cameras<A>> {
    let args = &t.args["cameras"];
    let number = |name| args.parse::<f32>(name);
    let pairs = |name| args.parse::<Vec<[f32; 2]>>(name);
    let lens: Lens<A> = match &args.parse::<String>("type")?[..] {
        "FoVPerspectiveCameras" => FovPerspective::default()
            .with_fov(number("fov")?)
            .with_planes(number("znear")?, number("zfar")?)
            .into(),
        "FoVOrthographicCameras" => {
            FovOrthographic::default().with_planes(number("znear")?, number("zfar")?).into()
        }
        "PerspectiveCameras" => {
            Calibrated::perspective(pairs("focal_length")?, pairs("principal_point")?).into()
        }
        other => return Err(format!("unknown cameras {other}").into()),
    };
    Ok(Cameras::new(t.get("R")?, t.get("T")?, lens)?)
}

fn shader<A: Data>(t: &Inputs<'_, A>) -> Outcome<Box<dyn Shader<A>>> {
    let args = &t.args["blend_params"];
    let blend = BlendParams::default()
        .with_background_color(args.parse::<[f32; 3]>("background_color")?)
        .with_sigma(args.parse("sigma")?)
        .with_gamma(args.parse("gamma")?);
    macro_rules! lit {
        ($shader:ident) => {
            Box::new(
                $shader::default()
                    .with_lights(lights(t)?)
                    .with_materials(materials(t)?)
                    .with_blend_params(blend),
            )
        };
    }
    Ok(match &t.args.parse::<String>("shader")?[..] {
        "HardPhongShader" => lit!(HardPhongShader),
        "HardGouraudShader" => lit!(HardGouraudShader),
        "HardFlatShader" => lit!(HardFlatShader),
        "SoftPhongShader" => lit!(SoftPhongShader),
        "SoftGouraudShader" => lit!(SoftGouraudShader),
        "SoftSilhouetteShader" => Box::new(SoftSilhouetteShader::default().with_blend_params(blend)),
        "SoftDepthShader" => Box::new(SoftDepthShader::default().with_blend_params(blend)),
        "HardDepthShader" => Box::new(HardDepthShader::default()),
        other => return Err(format!("unknown shader {other}").into()),
    })
}

fn lights<A: Data>(t: &Inputs<'_, A>) -> Outcome<Lights<A>> {
    let lights = match &t.args["lights"].parse::<String>("type")?[..] {
        "AmbientLights" => return Ok(Lights::ambient().with_ambient_color(t.get("ambient_color")?)),
        "PointLights" => Lights::point(t.get("location")?),
        "DirectionalLights" => Lights::directional(t.get("direction")?),
        other => return Err(format!("unknown lights {other}").into()),
    };
    Ok(lights
        .with_ambient_color(t.get("ambient_color")?)
        .with_diffuse_color(t.get("diffuse_color")?)
        .with_specular_color(t.get("specular_color")?))
}

fn materials<A: Data>(t: &Inputs<'_, A>) -> Outcome<Materials<A>> {
    let args = &t.args["materials"];
    let color = |name| args.parse::<Vec<[f32; 3]>>(name);
    Ok(Materials::default()
        .with_ambient_color(color("ambient_color")?)
        .with_diffuse_color(color("diffuse_color")?)
        .with_specular_color(color("specular_color")?)
        .with_shininess(args.parse::<f32>("shininess")?))
}

fn textured<A: Data>(t: &Inputs<'_, A>) -> Outcome<Meshes<A>> {
    let (meshes, args) = (meshes(t)?, &t.args["textures"]);
    Ok(match args["type"].as_str() {
        None => meshes,
        Some("TexturesVertex") => meshes.with_textures(TexturesVertex::new(t.get("verts_features")?)?)?,
        Some("TexturesAtlas") => meshes.with_textures(TexturesAtlas::new(t.get("atlas")?)?)?,
        Some("TexturesUV") => {
            let uvs = t.get("verts_uvs")?;
            let uvs = (0..meshes.len()).map(|mesh| uvs.narrow(0, mesh, 1)?.reshape(&uvs.shape()[1..]));
            let textures = TexturesUv::new(
                t.get("maps")?,
                &uvs.collect::<Result<Vec<_>>>()?,
                &t.split("faces_uvs", "num_faces")?,
            )?;
            let padding = match args["padding_mode"].as_str() {
                None | Some("border") => PaddingMode::Border,
                Some("zeros") => PaddingMode::Zeros,
                Some("reflection") => PaddingMode::Reflection,
                Some(other) => return Err(format!("unknown padding {other}").into()),
            };
            let sampling = if args["sampling_mode"] == "nearest" {
                SamplingMode::Nearest
            } else {
                SamplingMode::Bilinear
            };
            meshes.with_textures(
                textures
                    .with_padding(padding)
                    .with_sampling(sampling)
                    .with_align_corners(args["align_corners"] != false),
            )?
        }
        Some(other) => return Err(format!("unknown textures {other}").into()),
    })
}
