//! `ferro3d info`: what a model file holds.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use ferro3d::Result;
use ferro3d::io::{Geometry, Model};
use serde_json::{Value, json};

use crate::shared::{Limits, print, shortest, warn, with_spinner};

/// Says what a model file holds, or why it cannot be read
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ferro3d info assets/knot.obj
  ferro3d info scan.ply --json")]
pub(crate) struct Args {
    /// An OBJ, PLY, OFF, STL, glTF, GLB, PCD, LAS, LAZ, PTS, XYZ, CSV, NPY, NPZ, KITTI .bin or COLMAP points3D file
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: Limits,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let model = with_spinner("reading", || args.limits.load(&args.file))?;
    let facts = facts(&model, args.file.parent().unwrap_or(Path::new("")))?;
    if args.json {
        let facts = facts.into_iter().chain([("warnings", json!(model.warnings))]);
        return print(format_args!("{:#}", Value::from_iter(facts)));
    }

    for (name, value) in facts {
        if value.is_null() || value == json!([]) {
            continue;
        }
        // A string is printed without JSON's quotes.
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        print(format_args!("{name:18}{text}"))?;
    }
    warn(&args.file, &model.warnings);
    Ok(())
}

/// The named values of the report, in order. Texture files are given relative to `folder`.
fn facts(model: &Model, folder: &Path) -> Result<Vec<(&'static str, Value)>> {
    let count = model.geometry.points_packed().shape()[0];
    let bounds = model.geometry.bounds()?.map(|corner| corner.as_vec3().to_array().map(shortest));
    let (kind, triangles, points) = match &model.geometry {
        Geometry::Mesh(mesh) => ("mesh", mesh.num_faces_per_mesh()[0], None),
        _ => ("points", 0, Some(count)),
    };

    let relative = |path: &PathBuf| {
        let inside = path.strip_prefix(folder).unwrap_or(path);
        // Slashes work on every system, so the same model gives the same report on each.
        inside.strip_prefix(".").unwrap_or(inside).display().to_string().replace(MAIN_SEPARATOR, "/")
    };
    let mut texture_files = Vec::from_iter(model.texture_files.iter().map(relative));
    texture_files.sort();

    let names = |properties: &[ferro3d::io::Property]| {
        Value::from_iter(properties.iter().map(|property| property.name.clone()))
    };
    Ok(vec![
        ("kind", kind.into()),
        ("triangles", triangles.into()),
        ("points", points.into()),
        ("vertices", count.into()),
        ("bounds", json!(bounds)),
        ("area", model.geometry.area()?.into()),
        ("has_uv", model.uvs.is_some().into()),
        ("has_colors", model.has_colors.into()),
        ("textures", model.textures.into()),
        ("texture_files", texture_files.into()),
        ("vertex_properties", names(&model.vertex_properties)),
        ("face_properties", names(&model.face_properties)),
    ])
}
